//! Stands between atta and a server, so that a test can act just before or just after each write.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::{World, kill};

pub struct Proxy {
    pub url: String,
    pub down: Arc<AtomicBool>,
    pub kills: Arc<AtomicUsize>,
}

fn is_write(request: &[u8]) -> bool {
    let line =
        String::from_utf8_lossy(&request[..request.len().min(200)]).lines().next().unwrap_or_default().to_owned();
    ["POST ", "PATCH ", "PUT ", "DELETE "].iter().any(|method| line.starts_with(method))
        // An upload to Redmine changes nothing until a later write names it.
&& !["git-upload-pack", "/uploads.json"].iter().any(|path| line.contains(path))
}

impl Proxy {
    /// With `deadly`, the world's workers are killed twice for each write: once before it arrives, and once after.
    pub fn to(server: &str, world: &World, deadly: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            down: Arc::default(),
            kills: Arc::default(),
        };
        let (server, colonies) = (server.trim_start_matches("http://").to_owned(), world.path("atta/colonies"));
        let (down, kills) = (proxy.down.clone(), proxy.kills.clone());
        let count = kills.clone();
        let strike = Arc::new(move || {
            count.fetch_add(1, Ordering::SeqCst);
            let workers = std::fs::read_dir(&colonies)
                .unwrap()
                .flatten()
                .flat_map(|colony| std::fs::read_dir(colony.path().join("workers")).unwrap());
            workers
                .flatten()
                .filter(|file| atta_sandbox::Lock::is_held(&file.path()))
                .for_each(|file| kill(file.file_name().display()));
        });
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(upstream) = TcpStream::connect(&server) else { return };
                let (armed, down, kills) = (Arc::new(AtomicBool::new(false)), down.clone(), kills.clone());
                let (before, after, answered) = (strike.clone(), strike.clone(), armed.clone());
                pipe(&client, &upstream, move |request| {
                    let strikes_now = deadly && is_write(request) && kills.load(Ordering::SeqCst) % 2 == 0;
                    armed.fetch_or(deadly && is_write(request) && !strikes_now, Ordering::SeqCst);
                    strikes_now.then(&*before).is_none() && !down.load(Ordering::SeqCst)
                });
                pipe(&upstream, &client, move |_| answered.swap(false, Ordering::SeqCst).then(&*after).is_none());
            }
        });
        proxy
    }
}

fn pipe(from: &TcpStream, to: &TcpStream, lets_through: impl Fn(&[u8]) -> bool + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    std::thread::spawn(move || {
        let mut chunk = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut chunk)
            && lets_through(&chunk[..count])
            && to.write_all(&chunk[..count]).is_ok()
        {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}
