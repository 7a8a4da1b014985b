//! The package managers of JavaScript, and how each installs packages and runs scripts.

use crate::project::folder::Folder;
use crate::project::shell::{Command, quote, words};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ManagerKind {
    Npm,
    Pnpm,
    Yarn,
    /// This is Yarn 2 and later.
    Berry,
    Bun,
}

/// npm and Bun install the programs of a package's dependencies here.
pub const LOCAL_PROGRAMS: &str = "$PWD/node_modules/.bin";

const LOCKS: [(&str, ManagerKind); 6] = [
    ("pnpm-lock.yaml", ManagerKind::Pnpm),
    ("yarn.lock", ManagerKind::Yarn),
    ("bun.lock", ManagerKind::Bun),
    ("bun.lockb", ManagerKind::Bun),
    ("package-lock.json", ManagerKind::Npm),
    ("npm-shrinkwrap.json", ManagerKind::Npm),
];

pub struct Manager {
    pub kind: ManagerKind,
    /// This command starts the package manager. If it is not installed, `npx` downloads it.
    program: String,
    locked: bool,
}

impl ManagerKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn | Self::Berry => "yarn",
            Self::Bun => "bun",
        }
    }
}

impl Manager {
    pub fn of(folder: &Folder) -> Self {
        let manifest = folder.data("package.json");
        let field = manifest["packageManager"].as_str().unwrap_or_default();
        let (name, version) = field.split('+').next().and_then(|pin| pin.split_once('@')).unwrap_or_default();
        let locks = || LOCKS.iter().filter(|(lock, _)| folder.has(lock)).map(|(_, kind)| *kind);
        let named = LOCKS.iter().map(|(_, kind)| *kind).find(|kind| kind.name() == name);
        let usual = if folder.has("pnpm-workspace.yaml") { ManagerKind::Pnpm } else { ManagerKind::Npm };
        let kind = named.or_else(|| locks().next()).unwrap_or(usual);
        let locked = locks().any(|own| own == kind);
        let is_berry = match version {
            "" => folder.has(".yarnrc.yml") || folder.text("yarn.lock").contains("__metadata:"),
            _ => !version.starts_with("1."),
        };
        let kind = if kind == ManagerKind::Yarn && is_berry { ManagerKind::Berry } else { kind };
        let package = if kind == ManagerKind::Berry { "@yarnpkg/cli-dist" } else { kind.name() };
        let package = if version.is_empty() { package.to_owned() } else { format!("{package}@{version}") };
        let program = match kind == ManagerKind::Npm || folder.installed(kind.name()) {
            true => kind.name().to_owned(),
            false => format!("npx --yes --package {} {}", quote(&package), kind.name()),
        };
        Self { kind, program, locked }
    }

    pub fn install(&self) -> String {
        let arguments = match (self.kind, self.locked) {
            (ManagerKind::Npm, true) => "ci",
            (ManagerKind::Berry, true) => "install --immutable",
            (ManagerKind::Pnpm | ManagerKind::Yarn | ManagerKind::Bun, true) => "install --frozen-lockfile",
            // In CI, these two do not create a lock file unless a flag tells them to.
            (ManagerKind::Pnpm, false) => "install --no-frozen-lockfile",
            (ManagerKind::Berry, false) => "install --no-immutable",
            (ManagerKind::Npm | ManagerKind::Yarn | ManagerKind::Bun, false) => "install",
        };
        format!("{} {arguments}", self.program)
    }

    /// Returns the command that runs a script with `flags` appended.
    pub fn run(&self, script: &str, flags: &str) -> String {
        // `bun test` starts Bun's own runner instead of the script.
        let verb = if script == "test" && self.kind != ManagerKind::Bun { "" } else { "run" };
        let divider = if self.kind == ManagerKind::Npm && !flags.is_empty() { "--" } else { "" };

        words([self.program.as_str(), verb, &quote(script), divider, flags])
    }

    /// Returns the command in a form that finds the programs of the project's packages, as a script does.
    pub fn exec(&self, command: &Command) -> String {
        if command.program() == self.kind.name() {
            let (variables, rest) = command.parts();
            return words([variables.join(" ").as_str(), &self.program, &rest[1..].join(" ")]);
        }
        match self.kind {
            ManagerKind::Npm | ManagerKind::Bun => command.with_launcher(&format!(r#"PATH="{LOCAL_PROGRAMS}:$PATH""#)),
            ManagerKind::Yarn => command.with_launcher(&format!("{} exec --", self.program)),
            ManagerKind::Pnpm | ManagerKind::Berry => command.with_launcher(&format!("{} exec", self.program)),
        }
    }

    /// Returns the command that runs a script in each package of a workspace.
    pub fn in_workspace(&self, script: &str) -> Command {
        let start = match self.kind {
            ManagerKind::Npm => "npm run --workspaces --if-present",
            ManagerKind::Pnpm => "pnpm -r run",
            ManagerKind::Yarn => "yarn workspaces run",
            ManagerKind::Berry => "yarn workspaces foreach -At run",
            ManagerKind::Bun => "bun run --filter '*'",
        };
        Command(start.split(' ').chain([script]).map(str::to_owned).collect())
    }

    pub fn runs_pre_and_post_scripts(&self) -> bool {
        self.kind != ManagerKind::Berry
    }
}
