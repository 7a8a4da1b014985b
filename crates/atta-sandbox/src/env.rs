//! Builds the environment of agents and checks from an allow-list.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

pub type Env = BTreeMap<OsString, OsString>;

/// Shells and tools need these variables. A trailing `*` matches any suffix.
const COMMON: &[&str] = &[
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "TZ",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "CARGO_HOME",
    "RUSTUP_TOOLCHAIN",
    "GOPATH",
    "GOCACHE",
    "GOMODCACHE",
    "GOFLAGS",
    "PYENV_VERSION",
    "PNPM_HOME",
];

/// These variables are passed on like `COMMON`. The sandbox also allows reading the paths in them.
const TOOLCHAINS: &[&str] = &[
    "PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "LD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "RUSTUP_HOME",
    "GOROOT",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYENV_ROOT",
    "NVM_DIR",
    "VOLTA_HOME",
    "JAVA_HOME",
    "GEM_HOME",
    "GEM_PATH",
    "RBENV_ROOT",
    "ASDF_DIR",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "SDKROOT",
    "DEVELOPER_DIR",
];

/// Returns true if a pattern matches the name. A pattern is a whole name, or a prefix followed by `*`.
pub fn matches<'a>(name: &OsStr, patterns: impl IntoIterator<Item = &'a str>) -> bool {
    let name = name.to_string_lossy();
    patterns
        .into_iter()
        .any(|pattern| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start)))
}

pub(crate) fn names_toolchain(name: &OsStr) -> bool {
    matches(name, TOOLCHAINS.iter().copied())
}

/// Returns this process's variables that match one of the patterns.
pub fn named<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Env {
    let patterns: Vec<&str> = patterns.into_iter().collect();
    std::env::vars_os().filter(|(name, _)| matches(name, patterns.iter().copied())).collect()
}

/// Returns the variables that every agent and check gets.
pub fn common() -> Env {
    named(COMMON.iter().chain(TOOLCHAINS).copied())
}

pub fn user_home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/nonexistent".into())
}

/// Expands a leading `~/` in a path that a user wrote.
pub fn expand(path: &str) -> PathBuf {
    path.strip_prefix("~/").map_or_else(|| path.into(), |rest| user_home().join(rest))
}
