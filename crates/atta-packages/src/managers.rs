//! What atta knows about each package manager: its default registry, and where its settings are.

use Format::{Gradle as Script, Json, Lines, Text, Toml, Xml, Yaml};
use Manager::{Bun, Bundler, Cargo, Composer, Conda, Corepack, Go, Gradle, Maven, Npm, NuGet, Pip, Poetry, Uv, Yarn};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Manager {
    /// pnpm, Bun and Yarn 1 read these settings too.
    Npm,
    Yarn,
    Bun,
    Corepack,
    Pip,
    Uv,
    Poetry,
    Cargo,
    Go,
    Maven,
    Gradle,
    Bundler,
    Composer,
    NuGet,
    Conda,
}

/// Each field is a list with spaces between its items.
pub(crate) struct DefaultRegistry {
    pub manager: Manager,
    pub addresses: &'static str,
    /// The row counts if one of these programs is on the `PATH`, or if the base has one of these files.
    pub signs: &'static str,
    /// It does not count if one of these settings names something else.
    pub replaced_by: &'static str,
}

const fn row(
    manager: Manager,
    addresses: &'static str,
    signs: &'static str,
    replaced_by: &'static str,
) -> DefaultRegistry {
    DefaultRegistry { manager, addresses, signs, replaced_by }
}

const PYPI: &str = "pypi.org/simple files.pythonhosted.org";

/// These are the only hosts that atta knows by itself. Each is built into the package manager.
pub(crate) const DEFAULTS: &[DefaultRegistry] = &[
    row(Npm, "registry.npmjs.org", "npm pnpm bun package.json", "REGISTRY"),
    row(Npm, "registry.yarnpkg.com", "yarn yarn.lock", "REGISTRY"),
    row(Yarn, "registry.yarnpkg.com", ".yarnrc.yml", "NPMREGISTRYSERVER NPM_REGISTRY_SERVER"),
    row(Corepack, "registry.npmjs.org repo.yarnpkg.com", "pnpm-lock.yaml yarn.lock", "NPM_REGISTRY"),
    row(Pip, PYPI, "pip pip3 python3", "INDEX_URL NO_INDEX"),
    row(Uv, PYPI, "uv uv.lock", "DEFAULT_INDEX INDEX_URL PIP_INDEX_URL NO_INDEX"),
    row(Poetry, PYPI, "poetry poetry.lock", "DEFAULT_INDEX"),
    row(Cargo, "index.crates.io static.crates.io", "cargo Cargo.toml", "SOURCE_CRATES_IO_REPLACE_WITH"),
    row(Go, "proxy.golang.org", "go go.mod", "GOPROXY"),
    row(Go, "sum.golang.org", "go go.mod", "GOSUMDB"),
    row(Maven, "repo.maven.apache.org/maven2", "mvn pom.xml", "DEFAULT_INDEX"),
    row(Gradle, "repo.maven.apache.org/maven2 plugins.gradle.org", "gradle gradlew", ""),
    row(Bundler, "rubygems.org index.rubygems.org", "bundle Gemfile", "MIRROR_ALL MIRROR_HTTPS_RUBYGEMS_ORG"),
    row(Composer, "repo.packagist.org", "composer composer.json", "REPOSITORIES_PACKAGIST_ORG"),
    row(NuGet, "api.nuget.org", "dotnet nuget", "PACKAGESOURCES_CLEAR"),
    row(Conda, "conda.anaconda.org repo.anaconda.com", "conda mamba micromamba pixi", "CHANNEL_ALIAS"),
];

/// A variable with one of these prefixes, in any letter case, is a setting. The rest of its name is the key.
pub(crate) const PREFIXES: &[(Manager, &str)] = &[
    (Npm, "NPM_CONFIG_"),
    (Npm, "PNPM_CONFIG_"),
    (Yarn, "YARN_"),
    (Bun, "BUN_CONFIG_"),
    (Corepack, "COREPACK_"),
    (Pip, "PIP_"),
    (Uv, "UV_"),
    (Poetry, "POETRY_"),
    (Cargo, "CARGO_"),
    (Maven, "MVNW_"),
    (Bundler, "BUNDLE_"),
    (Conda, "CONDA_"),
];

pub(crate) const GO_VARIABLES: &str = "GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOINSECURE";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Format {
    /// Each line has a key and a value, as in `.npmrc` and `pip.conf`.
    Lines,
    Toml,
    Yaml,
    Json,
    Xml,
    Gradle,
    /// The text has options such as `--index-url`, as a requirements file or a command has.
    Text,
}

/// A file of the user's. Commands get a copy without secrets under the same name in their private home.
pub(crate) struct UserFile {
    pub manager: Manager,
    pub format: Format,
    pub name: &'static str,
    /// A variable that names the file, or `VARIABLE/path` for one that names a folder above it.
    pub moved_by: &'static str,
}

const fn user(manager: Manager, format: Format, name: &'static str, moved_by: &'static str) -> UserFile {
    UserFile { manager, format, name, moved_by }
}

pub(crate) const USER_FILES: &[UserFile] = &[
    user(Npm, Lines, ".npmrc", "NPM_CONFIG_USERCONFIG"),
    user(Npm, Lines, ".config/pnpm/rc", "XDG_CONFIG_HOME/pnpm/rc"),
    user(Npm, Lines, ".config/pnpm/auth.ini", "XDG_CONFIG_HOME/pnpm/auth.ini"),
    user(Npm, Lines, "Library/Preferences/pnpm/rc", ""),
    user(Npm, Lines, ".yarnrc", ""),
    user(Yarn, Yaml, ".yarnrc.yml", ""),
    user(Bun, Toml, ".bunfig.toml", "XDG_CONFIG_HOME/.bunfig.toml"),
    user(Pip, Lines, ".pip/pip.conf", ""),
    user(Pip, Lines, "Library/Application Support/pip/pip.conf", ""),
    user(Pip, Lines, ".config/pip/pip.conf", "PIP_CONFIG_FILE XDG_CONFIG_HOME/pip/pip.conf"),
    user(Uv, Toml, ".config/uv/uv.toml", "UV_CONFIG_FILE XDG_CONFIG_HOME/uv/uv.toml"),
    user(Poetry, Toml, ".config/pypoetry/auth.toml", "POETRY_CONFIG_DIR/auth.toml XDG_CONFIG_HOME/pypoetry/auth.toml"),
    user(Poetry, Toml, "Library/Application Support/pypoetry/auth.toml", ""),
    user(Cargo, Toml, ".cargo/config", "CARGO_HOME/config"),
    user(Cargo, Toml, ".cargo/config.toml", "CARGO_HOME/config.toml"),
    user(Cargo, Toml, ".cargo/credentials", "CARGO_HOME/credentials"),
    user(Cargo, Toml, ".cargo/credentials.toml", "CARGO_HOME/credentials.toml"),
    user(Go, Lines, ".config/go/env", "GOENV XDG_CONFIG_HOME/go/env"),
    user(Go, Lines, "Library/Application Support/go/env", ""),
    user(Maven, Xml, ".m2/settings.xml", ""),
    user(Gradle, Script, ".gradle/init.gradle", "GRADLE_USER_HOME/init.gradle"),
    user(Gradle, Script, ".gradle/init.gradle.kts", "GRADLE_USER_HOME/init.gradle.kts"),
    user(Gradle, Script, ".gradle/init.d/", "GRADLE_USER_HOME/init.d"),
    user(Bundler, Yaml, ".bundle/config", "BUNDLE_USER_CONFIG"),
    user(Composer, Json, ".config/composer/config.json", "COMPOSER_HOME/config.json"),
    user(Composer, Json, ".config/composer/auth.json", "COMPOSER_HOME/auth.json"),
    user(NuGet, Xml, ".nuget/NuGet/NuGet.Config", ""),
    user(Conda, Yaml, ".condarc", "CONDARC"),
];

/// A path that starts with `@PROGRAM` is in the folder where that program is installed.
pub(crate) const SYSTEM_FILES: &[(Manager, Format, &str)] = &[
    (Npm, Lines, "/etc/npmrc"),
    (Npm, Lines, "@node/etc/npmrc"),
    (Npm, Lines, "NPM_CONFIG_GLOBALCONFIG"),
    (Pip, Lines, "/etc/xdg/pip/pip.conf"),
    (Pip, Lines, "/etc/pip.conf"),
    (Pip, Lines, "/Library/Application Support/pip/pip.conf"),
    (Uv, Toml, "/etc/uv/uv.toml"),
    (Maven, Xml, "@mvn/conf/settings.xml"),
    (Conda, Yaml, "/etc/conda/.condarc"),
];

/// A file of the base, in any folder. A manifest also has addresses that are no registries, such as its home page.
pub(crate) struct ProjectFile {
    pub manager: Manager,
    pub format: Format,
    /// The end of the file's path. It may have one `*`.
    pub name: &'static str,
    /// Only the keys that start with this are settings, and it is removed from them.
    pub under: &'static str,
}

const fn project(manager: Manager, format: Format, name: &'static str, under: &'static str) -> ProjectFile {
    ProjectFile { manager, format, name, under }
}

pub(crate) const PROJECT_FILES: &[ProjectFile] = &[
    project(Npm, Lines, ".npmrc", ""),
    project(Npm, Lines, ".yarnrc", ""),
    project(Npm, Yaml, "pnpm-workspace.yaml", ""),
    project(Yarn, Yaml, ".yarnrc.yml", ""),
    project(Bun, Toml, "bunfig.toml", ""),
    project(Pip, Text, "requirements*.txt", ""),
    project(Pip, Text, "requirements/*.txt", ""),
    project(Pip, Toml, "Pipfile", "SOURCE_"),
    project(Uv, Toml, "uv.toml", ""),
    project(Uv, Toml, "pyproject.toml", "TOOL_UV_"),
    project(Poetry, Toml, "pyproject.toml", "TOOL_POETRY_SOURCE_"),
    project(Pip, Toml, "pyproject.toml", "TOOL_PDM_SOURCE_"),
    project(Cargo, Toml, ".cargo/config", ""),
    project(Cargo, Toml, ".cargo/config.toml", ""),
    project(Maven, Xml, "pom.xml", "REPOSITORIES_"),
    project(Maven, Xml, "pom.xml", "PLUGINREPOSITORIES_"),
    project(Maven, Xml, ".mvn/*settings.xml", ""),
    project(Maven, Lines, "maven-wrapper.properties", ""),
    project(Gradle, Script, "*.gradle", ""),
    project(Gradle, Script, "*.gradle.kts", ""),
    project(Gradle, Lines, "gradle-wrapper.properties", ""),
    project(Bundler, Text, "Gemfile", ""),
    project(Composer, Json, "composer.json", "REPOSITORIES_"),
    project(NuGet, Xml, "nuget.config", ""),
    project(Conda, Yaml, "environment.yml", "CHANNELS"),
];

impl ProjectFile {
    pub fn matches(&self, path: &str) -> bool {
        let mut parts = path.rsplit('/');
        self.name.rsplit('/').all(|wanted| {
            parts.next().is_some_and(|part| match wanted.split_once('*') {
                Some((start, end)) => part.starts_with(start) && part.ends_with(end),
                None => part.eq_ignore_ascii_case(wanted),
            })
        })
    }

    pub fn is_at_root(&self, path: &str) -> bool {
        path.matches('/').count() == self.name.matches('/').count()
    }
}

impl Manager {
    pub fn is_for_node(self) -> bool {
        [Npm, Yarn, Bun, Corepack].contains(&self)
    }

    pub fn is_for_python(self) -> bool {
        [Pip, Uv, Poetry].contains(&self)
    }
}

pub(crate) fn is_default_host(host: &str) -> bool {
    DEFAULTS.iter().flat_map(|row| row.addresses.split(' ')).any(|address| address.split('/').next() == Some(host))
}
