//! Uses inotify to record which files of a commit a command opens, and whether it writes at all.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::disk::{self, Name, TREE};
use super::item::Item;
use super::listing::Listing;

const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// Returns the queue of events, and the folder of each watch.
fn watch_folders(dir: &Path, listing: &Listing, events: WatchFlags) -> std::io::Result<(OwnedFd, HashMap<i32, Name>)> {
    let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    let tracked = listing.items.iter().filter(|(_, item)| matches!(item, Item::Folder { .. }));
    let mut folders = HashMap::new();
    for folder in tracked.map(|(name, _)| &name[..]).chain([TREE]) {
        folders.insert(inotify::add_watch(&queue, disk::path(dir, folder), events)?, folder.to_vec());
    }
    Ok((queue, folders))
}

/// Returns a function that says whether anything has been written in the commit's folders since.
pub(super) fn writes(dir: &Path, listing: &Listing) -> std::io::Result<impl FnOnce() -> bool + use<>> {
    let events = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ATTRIB;
    let (queue, _) = watch_folders(dir, listing, events | WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE)?;
    Ok(move || {
        let has_events = poll(&mut [PollFd::new(&queue, PollFlags::IN)], Some(&Timespec::default())) != Ok(0);
        // The kernel takes milliseconds to close a queue.
        tokio::task::spawn_blocking(|| drop(queue));
        has_events
    })
}

pub(super) struct Watcher {
    over: Arc<AtomicBool>,
    /// The thread returns `None` if the kernel dropped events.
    thread: Option<JoinHandle<Option<BTreeSet<Name>>>>,
}

impl Watcher {
    /// Starts watching. This fails if the user's inotify limits are reached.
    pub fn start(dir: &Path, listing: &Listing) -> std::io::Result<Self> {
        let (queue, folders) = watch_folders(dir, listing, WatchFlags::OPEN)?;
        let over = Arc::new(AtomicBool::new(false));
        let is_over = over.clone();
        let listen = move || {
            let (mut opened, mut buffer) = (BTreeSet::new(), vec![MaybeUninit::uninit(); 64 << 10]);
            let mut reader = inotify::Reader::new(&queue, &mut buffer);
            loop {
                let is_last = is_over.load(Ordering::Relaxed);
                while let Ok(event) = reader.next() {
                    if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                        return None;
                    }
                    let file = folders.get(&event.wd()).zip(event.file_name());
                    opened.extend(file.map(|(folder, name)| [folder, &b"/"[..], name.to_bytes()].concat()));
                }
                if is_last {
                    return Some(opened);
                }
                let _ = poll(&mut [PollFd::new(&queue, PollFlags::IN)], Some(&POLL_INTERVAL));
            }
        };
        Ok(Self { over, thread: Some(std::thread::Builder::new().spawn(listen)?) })
    }

    /// Returns the files that were opened. If events were dropped, it returns all files.
    pub fn finish(mut self, listing: &Listing) -> Vec<String> {
        self.over.store(true, Ordering::Relaxed);
        let opened = self.thread.take().and_then(|thread| thread.join().ok()?);
        let was_opened =
            |path: &str| opened.as_ref().is_none_or(|opened| opened.contains(&[TREE, b"/", path.as_bytes()].concat()));
        listing.files().filter(|(path, _)| was_opened(path)).map(|(path, _)| path.into_owned()).collect()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.over.store(true, Ordering::Relaxed);
    }
}
