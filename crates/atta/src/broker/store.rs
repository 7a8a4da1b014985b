//! Replaces the folder with a broker's data, so that a failure or a crash leaves either the old data or the new.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use atta_sandbox::durable;
use atta_sandbox::files::remove;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// The old store waits here between two renames. It is beside its own place, where nothing else deletes it.
fn aside(own: &Path) -> PathBuf {
    own.with_extension("replaced")
}

fn sync_name(store: &Path) -> io::Result<()> {
    durable::sync(store.parent().unwrap_or(store))
}

pub fn replace(own: &Path, new: &Path) -> io::Result<()> {
    durable::sync_tree(new)?;
    recover(own)?;
    fs::create_dir_all(own)?;
    match renameat_with(CWD, new, CWD, own, RenameFlags::EXCHANGE) {
        // Some network file systems cannot exchange two names.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => replace_in_two_steps(own, new),
        exchanged => exchanged.map_err(io::Error::from).and_then(|()| sync_name(own)),
    }
}

fn replace_in_two_steps(own: &Path, new: &Path) -> io::Result<()> {
    fs::rename(own, aside(own))?;
    let replaced = fs::rename(new, own);
    recover(own).and(replaced)
}

/// Ends a replacement in two steps: it puts the old store back, unless the new one has arrived. Call this before a
/// server opens the store, because the server would create an empty one.
pub fn recover(own: &Path) -> io::Result<()> {
    match (aside(own).try_exists()?, own.try_exists()?) {
        (false, _) => Ok(()),
        (true, false) => fs::rename(aside(own), own).and_then(|()| sync_name(own)),
        (true, true) => sync_name(own).and_then(|()| remove(&aside(own))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_that_fails_or_is_cut_keeps_the_old_store() {
        let folder = tempfile::tempdir().unwrap();
        let [own, new] = ["own", "new"].map(|name| folder.path().join(name));
        let fill = |store: &Path, text: &str| fs::create_dir(store).and_then(|()| fs::write(store.join("runs"), text));
        let state = || (fs::read_to_string(own.join("runs")).unwrap(), aside(&own).exists());
        fill(&own, "old").unwrap();
        // The second rename fails, because there is no new store.
        assert!(replace_in_two_steps(&own, &new).is_err());
        assert_eq!(state(), ("old".to_owned(), false));

        fs::rename(&own, aside(&own)).unwrap();
        recover(&own).unwrap();
        assert_eq!(state(), ("old".to_owned(), false));

        fill(&new, "new").unwrap();
        replace_in_two_steps(&own, &new).unwrap();
        assert_eq!(state(), ("new".to_owned(), false));
    }
}
