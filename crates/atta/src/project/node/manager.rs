//! The package managers of JavaScript, and how each installs packages and runs scripts.

use crate::project::folder::Folder;
use crate::project::shell::{Command, quote, words};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Brand {
    Npm,
    Pnpm,
    Yarn,
    /// Yarn 2 and later.
    Berry,
    Bun,
}

const LOCKS: [(&str, Brand); 6] = [
    ("pnpm-lock.yaml", Brand::Pnpm),
    ("yarn.lock", Brand::Yarn),
    ("bun.lock", Brand::Bun),
    ("bun.lockb", Brand::Bun),
    ("package-lock.json", Brand::Npm),
    ("npm-shrinkwrap.json", Brand::Npm),
];

pub struct Manager {
    pub brand: Brand,
    /// How it is started. One that is not installed is fetched by `npx`.
    program: String,
    locked: bool,
}

impl Brand {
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
        let locks = || LOCKS.iter().filter(|(lock, _)| folder.has(lock)).map(|(_, brand)| *brand);
        let named = LOCKS.iter().map(|(_, brand)| *brand).find(|brand| brand.name() == name);
        let usual = if folder.has("pnpm-workspace.yaml") { Brand::Pnpm } else { Brand::Npm };
        let brand = named.or_else(|| locks().next()).unwrap_or(usual);
        let locked = locks().any(|own| own == brand);
        let is_berry = match version {
            "" => folder.has(".yarnrc.yml") || folder.text("yarn.lock").contains("__metadata:"),
            _ => !version.starts_with("1."),
        };
        let brand = if brand == Brand::Yarn && is_berry { Brand::Berry } else { brand };
        let package = if brand == Brand::Berry { "@yarnpkg/cli-dist" } else { brand.name() };
        let package = if version.is_empty() { package.to_owned() } else { format!("{package}@{version}") };
        let program = match brand == Brand::Npm || folder.installed(brand.name()) {
            true => brand.name().to_owned(),
            false => format!("npx --yes --package {} {}", quote(&package), brand.name()),
        };
        Self { brand, program, locked }
    }

    pub fn install(&self) -> String {
        let arguments = match (self.brand, self.locked) {
            (Brand::Npm, true) => "ci",
            (Brand::Berry, true) => "install --immutable",
            (_, true) => "install --frozen-lockfile",
            // In CI, these two refuse to make a lock file unless they are told to.
            (Brand::Pnpm, false) => "install --no-frozen-lockfile",
            (Brand::Berry, false) => "install --no-immutable",
            (_, false) => "install",
        };
        format!("{} {arguments}", self.program)
    }

    /// Runs a script, with `flags` added to its end.
    pub fn run(&self, script: &str, flags: &str) -> String {
        // `bun test` is Bun's own runner, and not the script.
        let verb = if script == "test" && self.brand != Brand::Bun { "" } else { "run" };
        let divider = if self.brand == Brand::Npm && !flags.is_empty() { "--" } else { "" };

        words([self.program.as_str(), verb, &quote(script), divider, flags])
    }

    /// Runs a command as a script would, with the programs of the project's packages at hand.
    pub fn exec(&self, command: &Command) -> String {
        if command.program() == self.brand.name() {
            let (variables, rest) = command.parts();
            return words([variables.join(" ").as_str(), &self.program, &rest[1..].join(" ")]);
        }
        match self.brand {
            Brand::Npm | Brand::Bun => command.through(r#"PATH="$PWD/node_modules/.bin:$PATH""#),
            Brand::Yarn => command.through(&format!("{} exec --", self.program)),
            Brand::Pnpm | Brand::Berry => command.through(&format!("{} exec", self.program)),
        }
    }

    /// The command that runs a script in each package of a workspace.
    pub fn in_workspace(&self, script: &str) -> Command {
        let start = match self.brand {
            Brand::Npm => "npm run --workspaces --if-present",
            Brand::Pnpm => "pnpm -r run",
            Brand::Yarn => "yarn workspaces run",
            Brand::Berry => "yarn workspaces foreach -At run",
            Brand::Bun => "bun run --filter '*'",
        };
        Command(start.split(' ').chain([script]).map(str::to_owned).collect())
    }

    pub fn runs_pre_and_post_scripts(&self) -> bool {
        self.brand != Brand::Berry
    }
}
