//! A step's own part of `/dev/shm`. Mounting a private folder there would need privileges.
//!
//! Landlock closes `/dev/shm`, and the reaper keeps the step's files in the store, where their names are private. Only
//! the reaper adds entries there, and only plain files, so it can never be led elsewhere.
//!
//! Plain reads and `stat` do not go to the reaper, because that would slow down every build. For them, each file also
//! gets a *signpost* in `/dev/shm` if its name is free. A Landlock rule follows its file or folder wherever that moves,
//! so the step is granted some spare ones before it starts. A signpost is a hard link to a spare file, or else a
//! symbolic link. A new folder is a spare folder that is moved into `/dev/shm`.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{CWD, Mode, OFlags, RenameFlags, renameat_with};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::files;

pub(crate) static SHM: LazyLock<PathBuf> =
    LazyLock::new(|| Path::new("/dev/shm").canonicalize().unwrap_or_else(|_| "/dev/shm".into()));

/// A spare folder is used again after its removal. A spare file is not, because it may still be mapped.
const SPARE_FOLDERS: usize = 32;
const SPARE_FILES: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ShmFolder {
    pub files: PathBuf,
    /// This has a symbolic link for each of the step's folders in `/dev/shm`. Its target is the folder's inode number.
    folders: PathBuf,
    spare_files: PathBuf,
    spare_folders: PathBuf,
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn inode(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|found| found.ino())
}

fn move_to_free_name(from: &Path, to: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)?)
}

impl ShmFolder {
    pub fn at(store: &Path) -> Self {
        let [files, folders, spare_files, spare_folders] =
            ["files", "folders", "spare_files", "spare_folders"].map(|name| store.join(name));
        Self { files, folders, spare_files, spare_folders }
    }

    pub fn create(&self) -> io::Result<()> {
        [&self.files, &self.folders, &self.spare_files, &self.spare_folders]
            .into_iter()
            .try_for_each(fs::create_dir)?;
        (0..SPARE_FILES).try_for_each(|number| File::create(self.spare_files.join(number.to_string())).map(drop))?;
        (0..SPARE_FOLDERS).try_for_each(|number| fs::create_dir(self.spare_folders.join(format!("new-{number}"))))
    }

    /// Returns the files and folders that a command needs a rule for, including those that a service already uses.
    pub fn grants(&self) -> impl Iterator<Item = PathBuf> {
        let linked = entries(&self.files).filter(|file| self.has_hard_signpost(&file.file_name()));
        let spares = entries(&self.spare_files).chain(entries(&self.spare_folders));
        spares.chain(linked).map(|entry| entry.path()).chain(self.folders())
    }

    /// Returns the step's folders in `/dev/shm`.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let names = entries(&self.folders).map(|record| record.file_name());
        names.filter(|name| self.has_folder(name)).map(|name| SHM.join(name))
    }

    /// Returns true if the step may use a path that has no symbolic links.
    pub fn covers(&self, path: &Path) -> bool {
        let is_own = |name: &OsStr| self.has_folder(name) || self.has_hard_signpost(name);
        path.starts_with(&self.files)
            || path.strip_prefix(&*SHM).is_ok_and(|below| below.iter().next().is_none_or(is_own))
    }

    pub fn has_file(&self, name: &OsStr) -> bool {
        inode(&self.files.join(name)).is_some()
    }

    pub fn has_folder(&self, name: &OsStr) -> bool {
        let recorded = self.folders.join(name).read_link().ok().and_then(|number| number.to_str()?.parse().ok());
        recorded.is_some() && recorded == inode(&SHM.join(name))
    }

    fn has_hard_signpost(&self, name: &OsStr) -> bool {
        inode(&self.files.join(name)).is_some_and(|own| inode(&SHM.join(name)) == Some(own))
    }

    /// A signpost never replaces an entry of another program or step.
    fn put_signpost(&self, name: &OsStr, is_hard: bool) {
        let (file, signpost) = (self.files.join(name), SHM.join(name));
        let _ = if is_hard { fs::hard_link(file, signpost) } else { symlink(file, signpost) };
    }

    fn remove_signpost(&self, name: &OsStr) {
        let signpost = SHM.join(name);
        if self.has_hard_signpost(name) || signpost.read_link().is_ok_and(|target| target == self.files.join(name)) {
            let _ = fs::remove_file(signpost);
        }
    }

    pub fn open(&self, name: &OsStr, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
        let (path, is_new) = (self.files.join(name), flags.contains(OFlags::CREATE) && !self.has_file(name));
        // Tools such as `mv` treat a symbolic link differently. They rarely meet the files of `shm_open` and `sem_open`.
        let is_plain = !flags.contains(OFlags::NOFOLLOW) && !name.as_encoded_bytes().starts_with(b"sem.");
        let is_spare = is_new
            && is_plain
            && entries(&self.spare_files).any(|spare| move_to_free_name(&spare.path(), &path).is_ok());
        let flags = if is_spare { flags - OFlags::EXCL } else { flags };
        let file = rustix::fs::open(&path, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NOCTTY, mode)?;
        if is_new {
            // The reaper's own umask must not apply.
            rustix::fs::fchmod(&file, mode)?;
            self.put_signpost(name, is_spare);
        }
        Ok(file)
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        self.remove_signpost(name);
        fs::remove_file(self.files.join(name))
    }

    pub fn link(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        fs::hard_link(self.files.join(from), self.files.join(to))?;
        self.put_signpost(to, self.has_hard_signpost(from));
        Ok(())
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr, replaces: bool) -> io::Result<()> {
        match () {
            () if self.has_folder(from) && from != to => {
                if replaces && self.has_folder(to) {
                    self.remove_folder(to)?;
                }
                self.place_folder(&SHM.join(from), to)?;
                fs::remove_file(self.folders.join(from))
            }
            () if !self.has_file(from) && !self.has_folder(from) => Err(Errno::NOENT.into()),
            () if !replaces && (self.has_file(to) || self.has_folder(to)) => Err(Errno::EXIST.into()),
            () if from == to => Ok(()),
            () if self.has_folder(to) => Err(Errno::ISDIR.into()),
            () => {
                let is_hard = self.has_hard_signpost(from);
                [from, to].into_iter().for_each(|name| self.remove_signpost(name));
                fs::rename(self.files.join(from), self.files.join(to))?;
                self.put_signpost(to, is_hard);
                Ok(())
            }
        }
    }

    pub fn create_folder(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        let spare = entries(&self.spare_folders).next().ok_or(Errno::NOSPC)?.path();
        fs::set_permissions(&spare, Permissions::from_mode(mode | 0o700))?;
        self.place_folder(&spare, name)
    }

    /// The record comes first, so that the folder is removed even if this reaper is killed.
    fn place_folder(&self, folder: &Path, name: &OsStr) -> io::Result<()> {
        if self.has_file(name) || inode(&SHM.join(name)).is_some() {
            return Err(Errno::EXIST.into());
        }
        let record = self.folders.join(name);
        let _ = fs::remove_file(&record);
        symlink(inode(folder).ok_or(Errno::NOENT)?.to_string(), record)?;
        move_to_free_name(folder, &SHM.join(name))
    }

    pub fn remove_folder(&self, name: &OsStr) -> io::Result<()> {
        let (folder, record) = (SHM.join(name), self.folders.join(name));
        if fs::read_dir(&folder)?.next().is_some() {
            return Err(Errno::NOTEMPTY.into());
        }
        move_to_free_name(&folder, &self.spare_folders.join(record.read_link()?))?;
        fs::remove_file(record)
    }

    /// Removes the step's signposts and folders from `/dev/shm`.
    pub fn withdraw_all(&self) {
        [&self.files, &self.folders].into_iter().for_each(|folder| files::unlock_folder(folder));
        entries(&self.files).for_each(|file| self.remove_signpost(&file.file_name()));
        self.folders().for_each(|folder| drop(files::remove(&folder)));
    }
}
