//! Writes that survive a power cut.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Replaces a file in one step. Only its owner can read the new one.
pub fn write_private(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    replace(path, content.as_ref(), |path| File::options().write(true).create_new(true).mode(0o600).open(path))
}

/// Replaces one of the user's files in one step. It keeps its permissions, and a new one gets the usual ones.
pub fn write_shared(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, |new| {
        let file = File::create_new(new)?;
        path.metadata().map_or(Ok(()), |old| file.set_permissions(old.permissions())).map(|()| file)
    })
}

fn replace(path: &Path, content: &[u8], create: impl FnMut(&Path) -> io::Result<File>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new().make_in(folder, create)?;
    file.write_all(content).and_then(|()| file.as_file().sync_all())?;
    file.persist(path)?;
    sync(folder)
}

/// Puts a file's content, or a folder's list of names, on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Syncs a folder and everything in it.
pub fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    sync(path)
}
