//! The surroundings of one step's commands: what they may touch, and a home and a temporary folder of their own.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::env::Env;
use crate::files::{self, make_way, remove};
use crate::{Input, Launch, Policy, settings, toolchains};

/// A socket's path may have only about a hundred bytes, and test runners use most of them.
const LONGEST_TMP: usize = 32;

pub struct Plan<'a> {
    /// False when the user has switched the sandbox off.
    pub confined: bool,
    /// It stands in for the user's home, and so holds the caches.
    pub home: &'a Path,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Closed even beneath a folder that is open.
    pub hidden: Vec<PathBuf>,
    /// The user's own, which is hidden too.
    pub checkout: Option<&'a Path>,
}

pub struct Cell {
    policy: Option<Policy>,
    home: PathBuf,
    user_home: PathBuf,
    tmp: TempDir,
    /// Commands may read these settings in the folders above their checkout.
    above: Vec<PathBuf>,
}

impl Cell {
    pub fn new(plan: Plan) -> io::Result<Self> {
        let (usual, make) = (std::env::temp_dir(), |at: &Path| tempfile::Builder::new().prefix("atta-").tempdir_in(at));
        let tmp = match usual.as_os_str().len() > LONGEST_TMP {
            true => make(Path::new("/tmp")).or_else(|_| make(&usual))?,
            false => make(&usual)?,
        };
        let above = if plan.confined { settings::above(plan.home) } else { Vec::new() };
        let mut cell =
            Self { policy: None, home: plan.home.to_owned(), user_home: crate::env::user_home(), tmp, above };
        std::fs::create_dir_all(plan.home)?;
        if plan.confined {
            let mut policy = toolchains::baseline(&cell.user_home);
            plan.hidden.iter().map(PathBuf::as_path).chain(plan.checkout).for_each(|path| policy.hide(path));
            policy.checkout = plan.checkout.and_then(|path| path.canonicalize().ok());
            cell.above.iter().for_each(|path| policy.offer_read(path));
            plan.read.iter().for_each(|path| policy.allow_read(path));
            plan.write
                .iter()
                .map(PathBuf::as_path)
                .chain([plan.home, cell.tmp.path()])
                .for_each(|path| policy.allow_write(path));
            cell.policy = Some(policy);
        }
        Ok(cell)
    }

    /// Puts at `name` what the private home normally has there: nothing, or the user's settings less their credentials.
    pub fn restore(&self, name: &str) -> io::Result<()> {
        let original = self.user_home.join(name);
        match std::fs::read_to_string(&original) {
            // Cargo would merge a copy with the original that it finds above the checkout, and so repeat each list.
            Ok(text) if settings::IN_HOME.contains(&name) && !self.above.contains(&original) => {
                std::fs::write(make_way(&self.home, name)?, settings::without_credentials(&text))
            }
            _ => files::inside(&self.home, name).map_or(Ok(()), |path| remove(&path)),
        }
    }

    pub fn is_confined(&self) -> bool {
        self.policy.is_some()
    }

    pub fn tmp(&self) -> &Path {
        self.tmp.path()
    }

    /// Empties the temporary folder, and puts the user's settings in the private home.
    pub fn reset(&self) -> io::Result<()> {
        std::fs::set_permissions(self.tmp(), std::fs::Permissions::from_mode(0o700))?;
        std::fs::read_dir(self.tmp())?.try_for_each(|entry| remove(&entry?.path()))?;
        settings::IN_HOME.iter().filter(|_| self.is_confined()).try_for_each(|name| self.restore(name))
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Makes one of the user's files appear at `name` under the private home, for this launch.
    pub fn lend(&self, launch: &mut Launch, name: &str, file: &Path, writable: bool) -> io::Result<()> {
        match &mut launch.policy {
            Some(policy) if writable => policy.allow_write(file),
            Some(policy) => policy.allow_read(file),
            None => {}
        }
        let place = make_way(&self.home, name)?;
        if file.exists() { std::os::unix::fs::symlink(file, place) } else { Ok(()) }
    }

    /// Ends a loan. Gives what a command has put in the link's place instead of writing through it.
    pub fn take_back(&self, name: &str) -> Option<Vec<u8>> {
        let content = files::read(&self.home, name, 1 << 20);
        remove(&files::inside(&self.home, name)?).and(content).ok()
    }

    /// Files that the command names by their full paths are opened to it.
    pub fn launch(&self, command: Vec<String>, dir: &Path, mut env: Env) -> Launch {
        let mut policy = self.policy.clone();
        if let Some(policy) = &mut policy {
            toolchains::admit(policy, &mut env, &self.user_home);
            for file in command
                .iter()
                .map(Path::new)
                .filter(|path| path.is_absolute() && path.is_file() && !path.starts_with(dir))
            {
                toolchains::admit_file(policy, file, &self.user_home);
            }
            toolchains::redirect_java(&mut env, &self.home, self.tmp());
            env.insert("HOME".into(), self.home.clone().into());
        }
        env.insert("TMPDIR".into(), self.tmp().into());
        Launch { command, dir: dir.to_owned(), env, input: Input::Nothing, policy, gentle: false, watched: false }
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        let _ = remove(self.tmp.path());
    }
}
