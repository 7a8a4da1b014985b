//! File operations for folders that an agent could write. They never follow symbolic links.

use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, process};

/// A device and an inode.
pub(crate) type FileId = (u64, u64);

pub(crate) fn id_of(file: &fs::Metadata) -> FileId {
    (file.dev(), file.ino())
}

/// Identifies the folder that contains `path`.
pub(crate) fn folder_of(path: &Path) -> Option<FileId> {
    path.parent()?.metadata().ok().as_ref().map(id_of)
}

/// Makes one of atta's own folders usable again. Landlock lets a command change the permissions of any folder.
pub(crate) fn unlock_folder(folder: &Path) {
    let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
}

/// Removes whatever is at `path`.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if !metadata.is_dir() => fs::remove_file(path),
        Ok(_) if fs::remove_dir_all(path).is_err() => {
            // Go and other tools create read-only folders.
            process::Command::new("chmod").args(["-R", "u+rwX"]).arg(path).output()?;
            fs::remove_dir_all(path)
        }
        _ => Ok(()),
    }
}

/// Returns the path of `name` under `root`, or `None` if one of its parents is not a real folder.
pub fn inside(root: &Path, name: &str) -> Option<PathBuf> {
    let mut folders = Path::new(name).ancestors().skip(1);
    folders
        .all(|folder| root.join(folder).symlink_metadata().is_ok_and(|metadata| metadata.is_dir()))
        .then(|| root.join(name))
}

/// Prepares the path for a new file. It removes what is there, and makes each parent a real folder.
pub fn make_way(root: &Path, name: &str) -> io::Result<PathBuf> {
    let mut path = root.to_owned();
    for part in Path::new(name) {
        if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            remove(&path)?;
            fs::create_dir(&path)?;
        }
        path.push(part);
    }
    remove(&path).map(|()| path)
}

pub fn open(root: &Path, name: &str, limit: usize) -> io::Result<fs::File> {
    let path = inside(root, name).ok_or(ErrorKind::NotFound)?;
    match path.symlink_metadata()? {
        metadata if metadata.is_file() && metadata.len() <= limit as u64 => fs::File::open(path),
        _ => Err(io::Error::other(format!("it is not a plain file of at most {} MiB", limit >> 20))),
    }
}

pub fn read(root: &Path, name: &str, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(root, name, limit)?.read_to_end(&mut bytes).map(|_| bytes)
}

/// Removes named pipes, and unblocks any process that waits on one. A pipe named `.gitignore` would block git forever.
pub fn remove_pipes(dir: &Path) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => remove_pipes(&entry.path()),
            Ok(kind) if std::os::unix::fs::FileTypeExt::is_fifo(&kind) => {
                let _other_end = fs::File::options().read(true).write(true).open(entry.path());
                let _ = fs::remove_file(entry.path());
            }
            _ => {}
        }
    }
}
