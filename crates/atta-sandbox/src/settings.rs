//! Finds the user's settings files that tools need, and keeps credentials out of them.

use std::path::{Path, PathBuf};

/// Tools look for these settings, such as mirrors and versions, under the private home.
pub(crate) const IN_HOME: &[&str] = &[
    ".cargo/config.toml",
    ".tool-versions",
    ".config/go/env",
    ".npmrc",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
];

/// Tools look for these files in each folder above their project. Many tools fail if they may not read one.
const ABOVE_A_PROJECT: &str = ".browserslistrc .cargo/config .cargo/config.toml .clippy.toml .editorconfig .eslintrc \
    .eslintrc.json .golangci.yaml .golangci.yml .node-version .nvmrc .prettierrc .prettierrc.json .python-version \
    .rubocop.yml .ruby-version .ruff.toml .rustfmt.toml .tool-versions .yarnrc .yarnrc.yml clippy.toml package.json \
    pyproject.toml ruff.toml rust-toolchain rust-toolchain.toml rustfmt.toml setup.cfg tox.ini tsconfig.json";

/// Returns true if a setting, or a URL, may contain a credential.
pub(crate) fn has_credential(text: &str) -> bool {
    let text = text.to_lowercase();
    let key = text.split('=').next().filter(|_| text.contains('=')).unwrap_or_default();
    let mut authorities = text.split("://").skip(1).filter_map(|rest| rest.split('/').next());
    ["auth", "token", "password", "secret", "key"].iter().any(|word| key.contains(word))
        || authorities.any(|host| host.contains('@'))
}

pub(crate) fn without_credentials(settings: &str) -> String {
    settings.lines().filter(|line| !has_credential(line)).flat_map(|line| [line, "\n"]).collect()
}

/// Returns the settings files above `folder` that contain no credential. Checkouts are usually below the user's home.
pub(crate) fn above(folder: &Path) -> Vec<PathBuf> {
    // The whole line is searched for a secret's name, because JSON and YAML may have several keys on one line.
    let is_private = |line: &str| has_credential(&format!("{}=", line.replace('=', " ")));
    let files = folder.ancestors().skip(1).flat_map(|above| ABOVE_A_PROJECT.split(' ').map(|name| above.join(name)));
    let is_harmless = |file: &PathBuf| std::fs::read_to_string(file).is_ok_and(|text| !text.lines().any(is_private));
    files.filter(|file| file.is_file()).filter(is_harmless).collect()
}
