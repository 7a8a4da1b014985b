//! Lists the paths that ordinary projects need to read, and the credentials among them that must stay hidden.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::Policy;
use crate::env::Env;
use crate::policy::resolved;

const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/etc/resolv.conf",
    "/opt",
    "/nix",
    "/snap",
    "/sys",
    "/proc",
    "/home/linuxbrew",
    "/var/lib/ca-certificates",
    "/var/cache/fontconfig",
    "/var/lib/sss/mc",
    "/dev/random",
    "/dev/urandom",
    "/System",
    "/Library",
    "/Applications",
    "/private/var/db",
    "/private/var/select",
];
/// On Linux, `/dev/tty` is never the user's terminal, because the reaper detaches from it. On macOS the reaper does not
/// detach, so `/dev/tty` is denied.
const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/ptmx",
    #[cfg(target_os = "linux")]
    "/dev/tty",
    #[cfg(target_os = "macos")]
    "/dev/fd",
];

/// The C library asks these services about users who are not in the password file.
const NAME_SERVICES: &[&str] = &["/var/lib/sss/pipes/nss", "/run/nscd/socket"];

const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/kubernetes",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/Library/Keychains",
];
const HOME_SECRETS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".gitconfig",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".config/gh",
    ".config/glab-cli",
    ".config/tea",
    ".config/gcloud",
    ".config/git",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".local/share/keyrings",
];

/// These toolchains are in the home folder. Each has the variable that locates it when `HOME` is changed.
const HOME_TOOLS: &[(&str, &str)] = &[
    (".rustup", "RUSTUP_HOME"),
    (".pyenv", "PYENV_ROOT"),
    (".rbenv", "RBENV_ROOT"),
    (".nodenv", "NODENV_ROOT"),
    (".goenv", "GOENV_ROOT"),
    (".nvm", "NVM_DIR"),
    (".volta", "VOLTA_HOME"),
    (".asdf", "ASDF_DATA_DIR"),
    (".local/share/mise", "MISE_DATA_DIR"),
    (".config/mise", "MISE_CONFIG_DIR"),
    (".sdkman", ""),
    (".local/lib", ""),
    (".local/pipx", ""),
    (".local/share/pipx", ""),
    (".local/share/uv/python", ""),
    (".local/share/uv/tools", ""),
    (".local/share/pypoetry", ""),
    (".local/share/fnm", ""),
    ("sdk", ""),
];

/// These entries identify a virtual environment, a conda environment, Go, a JDK and a version manager.
const INSTALLATION_MARKS: &[&str] = &["pyvenv.cfg", "conda-meta", "pkg/tool", "jmods", "shims"];
const INSTALLATION_PARTS: &[&str] = &["lib", "lib64", "libexec", "share", "include", "conf/security", "codex-path"];

/// These variables name folders that tools write to. Without them, tools write in the private home.
const CACHE_VARIABLES: &[&str] = &[
    "CARGO_HOME",
    "GOPATH",
    "GOCACHE",
    "GOMODCACHE",
    "GRADLE_USER_HOME",
    "PNPM_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];

pub(crate) fn default_policy(user_home: &Path) -> Policy {
    let mut policy = Policy::default();
    SYSTEM_SECRETS.iter().for_each(|path| policy.hide(path));
    HOME_SECRETS.iter().for_each(|path| policy.hide(user_home.join(path)));
    SYSTEM.iter().for_each(|path| policy.allow_read(path));
    DEVICES.iter().chain(NAME_SERVICES).for_each(|path| policy.allow_write(path));
    policy
}

/// Allows reading the toolchains that the environment refers to, and keeps them working with a private home.
pub(crate) fn allow_toolchains(policy: &mut Policy, env: &mut Env, user_home: &Path) {
    for (folder, variable) in HOME_TOOLS
        .iter()
        .map(|(folder, variable)| (user_home.join(folder), variable))
        .filter(|(folder, _)| folder.exists())
    {
        policy.allow_read_unless_hidden(&folder);
        if !variable.is_empty() {
            env.entry(variable.into()).or_insert_with(|| folder.into());
        }
    }
    if user_home.join(".local/lib").exists() {
        env.insert("PYTHONUSERBASE".into(), user_home.join(".local").into());
    }
    env.retain(|name, _| !CACHE_VARIABLES.iter().any(|cache| name == cache));
    let named = env
        .iter()
        .filter(|(name, _)| crate::env::names_toolchain(name))
        .flat_map(|(_, value)| std::env::split_paths(value));
    for path in named.filter(|path| path.is_absolute()).collect::<Vec<_>>() {
        allow_folder(policy, &path, user_home);
        allow_installation(policy, &path, user_home);
    }
}

/// Java ignores `HOME` and `TMPDIR`, and the sandbox denies its default folders.
pub(crate) fn redirect_java(env: &mut Env, home: &Path, tmp: &Path) {
    let options = env.entry(JAVA_OPTIONS.into()).or_default();
    let own = format!(r#"-Duser.home="{}" -Djava.io.tmpdir="{}" "#, home.display(), tmp.display());
    *options = [own.into(), std::mem::take(options)].into_iter().collect();
    // This still holds if a build replaces Java's options.
    env.insert("GRADLE_USER_HOME".into(), home.join(".gradle").into());
}

/// Sets the variables. Java's options are a list, so they are added at its end, where they win.
pub(crate) fn add_variables(env: &mut Env, mut variables: Env) {
    if let Some(added) = variables.remove(OsStr::new(JAVA_OPTIONS)) {
        env.entry(JAVA_OPTIONS.into()).or_default().extend([OsStr::new(" "), &added]);
    }
    env.extend(variables);
}

/// Returns true if Cargo would fail on one of these files, which it may not read.
pub(crate) fn stops_cargo(closed: &[PathBuf]) -> bool {
    closed.iter().any(|file| file.parent().is_some_and(|folder| folder.ends_with(".cargo")))
}

/// Ends Cargo's search for settings below the files that it may not read. Cargo has no documented setting for that.
pub(crate) fn end_cargo_search(env: &mut Env, home: &Path, closed: &[PathBuf]) {
    if let Some(folder) = home.parent().filter(|_| stops_cargo(closed)) {
        env.insert("__CARGO_TEST_ROOT".into(), resolved(folder).into());
    }
}

/// Allows reading a program or a script, and the package or folder that contains it.
pub(crate) fn allow_file(policy: &mut Policy, file: &Path, user_home: &Path) {
    let file = resolved(file);
    policy.allow_read_unless_hidden(&file);
    let packages = file.ancestors().filter(|dir| dir.ends_with("node_modules")).last();
    if let Some(folder) = packages.or(file.parent()) {
        allow_folder(policy, folder, user_home);
        allow_installation(policy, folder, user_home);
    }
}

/// Allows reading the libraries next to a folder of programs. The rest of the parent folder is not allowed by default,
/// because folders such as `~/.fly` contain credentials.
fn allow_installation(policy: &mut Policy, programs: &Path, user_home: &Path) {
    // npm's programs are links into their packages.
    if let Some(packages) = programs.parent().filter(|_| programs.ends_with("node_modules/.bin")) {
        return allow_folder(policy, packages, user_home);
    }
    let Some(root) = programs
        .parent()
        .filter(|_| (programs.ends_with("bin") || programs.ends_with("shims")) && !programs.ends_with(".local/bin"))
    else {
        return;
    };
    // A virtual environment's interpreter is installed elsewhere.
    if let Some(python) = programs
        .join("python")
        .canonicalize()
        .ok()
        .filter(|python| root.join("pyvenv.cfg").exists() && !python.starts_with(root))
    {
        allow_file(policy, &python, user_home);
    }
    if INSTALLATION_MARKS.iter().any(|mark| root.join(mark).exists()) {
        allow_folder(policy, root, user_home);
    } else if root != user_home {
        INSTALLATION_PARTS.iter().for_each(|part| policy.allow_read_unless_hidden(root.join(part)));
    }
}

/// Allows reading a folder, unless it contains the user's home or the temporary folder.
fn allow_folder(policy: &mut Policy, folder: &Path, user_home: &Path) {
    let (folder, wide): (_, [PathBuf; 3]) =
        (resolved(folder), [user_home.to_owned(), std::env::temp_dir(), "/tmp".into()]);
    if !wide.iter().any(|own| resolved(own).starts_with(&folder)) && !policy.may_read(&folder) {
        policy.allow_read_unless_hidden(folder);
    }
}
