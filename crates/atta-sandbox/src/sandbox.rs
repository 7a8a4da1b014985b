//! The sandbox for one step's commands: the paths that they may access, a private home and a temporary folder.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::env::Env;
use crate::files::{self, make_way, remove};
use crate::limits::{Excess, Folders, Meter, WantedLimits};
use crate::policy::resolved;
use crate::settings::{Above, HomeFile};
use crate::{Input, Launch, Network, Policy, Step, toolchains};

/// A socket's path is limited to about a hundred bytes, and test runners use most of them.
const MAX_TMP_PATH_BYTES: usize = 32;

pub struct SandboxSpec<'a> {
    /// This is false if the user has switched the sandbox off.
    pub confined: bool,
    /// Commands use this folder instead of the user's home, so it contains the caches.
    pub home: &'a Path,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// These paths are denied even if they are below an allowed folder.
    pub hidden: Vec<PathBuf>,
    /// This is the user's own checkout, which is also hidden.
    pub checkout: Option<&'a Path>,
    /// This is the step's own checkout, which nothing else writes.
    pub work: &'a Path,
    pub limits: WantedLimits,
    pub home_files: &'a [HomeFile],
    /// Commands may read a settings file above their checkout only if this finds no secret in it.
    pub has_secret: fn(&[u8]) -> bool,
}

pub struct Sandbox {
    policy: Option<Policy>,
    home: PathBuf,
    user_home: PathBuf,
    tmp: TempDir,
    home_files: Vec<HomeFile>,
    /// Commands may not read these settings files in the folders above their checkout.
    closed_above: Vec<PathBuf>,
    /// What commands may reach, with the variables that lead them to the proxy. With `None`, the network is open.
    network: Option<(Network, Env)>,
    step: Step,
    meter: Arc<Meter>,
}

impl Sandbox {
    pub fn new(spec: SandboxSpec) -> io::Result<Self> {
        let (usual, make) = (std::env::temp_dir(), |at: &Path| tempfile::Builder::new().prefix("atta-").tempdir_in(at));
        let tmp = match usual.as_os_str().len() > MAX_TMP_PATH_BYTES {
            true => make(Path::new("/tmp")).or_else(|_| make(&usual))?,
            false => make(&usual)?,
        };
        std::fs::create_dir_all(spec.home)?;
        let folders = Folders::new(&[spec.home, spec.work, tmp.path()], &spec.write);
        let mut sandbox = Self {
            policy: None,
            home: spec.home.to_owned(),
            user_home: crate::env::user_home(),
            tmp,
            home_files: Vec::new(),
            closed_above: Vec::new(),
            network: None,
            step: Step::default(),
            meter: Arc::new(Meter::new(spec.limits, folders)),
        };
        if spec.confined {
            let mut policy = toolchains::default_policy(&sandbox.user_home);
            spec.hidden.iter().map(PathBuf::as_path).chain(spec.checkout).for_each(|path| policy.hide(path));
            policy.checkout = spec.checkout.and_then(|path| path.canonicalize().ok());
            let above = Above::find(spec.home, spec.has_secret);
            above.harmless.iter().for_each(|path| policy.allow_read_unless_hidden(path));
            spec.read.iter().for_each(|path| policy.allow_read(path));
            spec.write
                .iter()
                .map(PathBuf::as_path)
                .chain([spec.home, sandbox.tmp.path()])
                .for_each(|path| policy.allow_write(path));
            let (open, closed): (Vec<_>, Vec<_>) =
                above.harmless.into_iter().chain(above.with_secrets).partition(|path| policy.may_read(&resolved(path)));
            // Cargo would merge a copy with the original that it finds above the checkout, and would duplicate each
            // list.
            let is_found = |file: &HomeFile| {
                file.name.starts_with(".cargo/") && open.contains(&file.original) && !toolchains::stops_cargo(&closed)
            };
            sandbox.home_files = spec.home_files.iter().filter(|file| !is_found(file)).cloned().collect();
            sandbox.closed_above = closed;
            sandbox.policy = Some(policy);
        }
        Ok(sandbox)
    }

    /// Resets `name` in the private home. It becomes a copy of the user's settings without credentials, or is removed.
    pub fn reset_home_file(&self, name: &str) -> io::Result<()> {
        match self.home_files.iter().find(|file| file.name == name) {
            Some(file) => std::fs::write(make_way(&self.home, name)?, &file.text),
            None => files::inside(&self.home, name).map_or(Ok(()), |path| remove(&path)),
        }
    }

    /// Closes the network of all later launches.
    pub fn close_network(&mut self, network: Network, variables: Env) {
        self.policy.iter_mut().for_each(Policy::close_resolver);
        self.network = Some((network, variables));
    }

    pub fn step(&self) -> Step {
        self.step.clone()
    }

    /// Returns the variables that lead a command to the proxy. Nothing may replace them in a confined launch.
    pub fn network_variables(&self) -> Env {
        self.network.as_ref().map(|(_, variables)| variables.clone()).unwrap_or_default()
    }

    /// Returns the limit that the latest commands have passed.
    pub fn excess(&self) -> Option<Excess> {
        self.meter.excess()
    }

    pub fn is_confined(&self) -> bool {
        self.policy.is_some()
    }

    pub fn tmp(&self) -> &Path {
        self.tmp.path()
    }

    /// Empties the temporary folder, and copies the user's settings into the private home.
    pub fn reset(&self) -> io::Result<()> {
        std::fs::set_permissions(self.tmp(), std::fs::Permissions::from_mode(0o700))?;
        std::fs::read_dir(self.tmp())?.try_for_each(|entry| remove(&entry?.path()))?;
        self.home_files.iter().try_for_each(|file| self.reset_home_file(&file.name))
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Links one of the user's files at `name` in the private home, and lets this launch read it.
    pub fn link_into_home(&self, launch: &mut Launch, name: &str, file: &Path) -> io::Result<()> {
        launch.policy.iter_mut().for_each(|policy| policy.allow_read(file));
        let place = make_way(&self.home, name)?;
        if file.exists() { std::os::unix::fs::symlink(file, place) } else { Ok(()) }
    }

    /// Lets a launch also read the files that `words` name by absolute path, as if they were its own arguments.
    pub fn allow_files(&self, launch: &mut Launch, words: &[String]) {
        launch.policy.iter_mut().for_each(|policy| self.allow_named(policy, words, &launch.dir));
    }

    fn allow_named(&self, policy: &mut Policy, words: &[String], dir: &Path) {
        let is_outside = |path: &&Path| path.is_absolute() && path.is_file() && !path.starts_with(dir);
        for file in words.iter().map(Path::new).filter(is_outside) {
            toolchains::allow_file(policy, file, &self.user_home);
        }
    }

    /// Prepares a command to run in the sandbox. It may read the files that its arguments name by absolute path.
    pub fn launch(&self, command: Vec<String>, dir: &Path, mut env: Env) -> Launch {
        let mut policy = self.policy.clone();
        if let Some(policy) = &mut policy {
            toolchains::allow_toolchains(policy, &mut env, &self.user_home);
            self.allow_named(policy, &command, dir);
            toolchains::redirect_java(&mut env, &self.home, self.tmp());
            toolchains::end_cargo_search(&mut env, &self.home, &self.closed_above);
            env.insert("HOME".into(), self.home.clone().into());
        }
        toolchains::add_variables(&mut env, self.network_variables());
        let network = self.network.as_ref().map(|(network, _)| network.clone());
        env.insert("TMPDIR".into(), self.tmp().into());
        Launch {
            command,
            dir: dir.to_owned(),
            env,
            input: Input::Nothing,
            policy,
            network,
            step: self.step(),
            meter: self.meter.clone(),
            ports: Vec::new(),
            graceful: false,
            watched: false,
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = remove(self.tmp.path());
    }
}
