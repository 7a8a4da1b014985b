//! The environment of agents and checks is an allow-list.

use std::collections::BTreeMap;
use std::ffi::OsString;

pub type Env = BTreeMap<OsString, OsString>;

/// What shells and toolchains need. A trailing `*` matches any ending.
const COMMON: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "TZ",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "LD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "GOPATH",
    "GOROOT",
    "GOCACHE",
    "GOMODCACHE",
    "GOFLAGS",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "NVM_DIR",
    "VOLTA_HOME",
    "PNPM_HOME",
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

/// This process's variables that are common or match one of `more`.
pub fn allowed<'a>(more: impl IntoIterator<Item = &'a str>) -> Env {
    let patterns: Vec<&str> = COMMON.iter().copied().chain(more).collect();
    let matches = |name: &str| {
        patterns
            .iter()
            .any(|pattern| pattern.strip_suffix('*').map_or(name == *pattern, |start| name.starts_with(start)))
    };
    let mut env: Env = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(matches)).collect();
    // Python trusts bytecode whose source has the same size and second, which a quick edit can have.
    env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
    env
}
