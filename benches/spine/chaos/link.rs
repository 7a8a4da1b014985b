//! A network link between two processes, which the test can cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;

/// Every conditional write that atta makes has this header.
const FENCE: &[u8] = b"Nats-Expected-Last-Subject-Sequence";

pub type Cut = Arc<AtomicBool>;

/// Gives a port that forwards to `port`. While one of `ends` is cut, no data passes and no connection closes.
/// `unfenced` misspells the header that makes a write conditional, so that the broker takes them all.
pub fn link(port: u16, ends: Vec<Cut>, unfenced: bool) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let own = listener.local_addr()?.port();
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { continue };
            let (near, far) = (Arc::new(near), Arc::new(far));
            for (from, to, ends) in [(near.clone(), far.clone(), ends.clone()), (far, near, ends.clone())] {
                std::thread::spawn(move || pass(&from, &to, &ends, unfenced));
            }
        }
    });
    Ok(own)
}

fn pass(mut from: &TcpStream, mut to: &TcpStream, ends: &[Cut], unfenced: bool) {
    let (mut chunk, _) = (vec![0; 1 << 16], to.set_nodelay(true));
    while let Ok(count @ 1..) = from.read(&mut chunk) {
        while ends.iter().any(|cut| cut.load(Ordering::SeqCst)) {
            std::thread::sleep(Duration::from_millis(50));
        }
        while let Some(at) =
            unfenced.then(|| chunk[..count].windows(FENCE.len()).position(|bytes| bytes == FENCE)).flatten()
        {
            chunk[at] = b'X';
        }
        if to.write_all(&chunk[..count]).is_err() {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
