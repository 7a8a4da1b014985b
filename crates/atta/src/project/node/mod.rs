//! Proposes checks for JavaScript and TypeScript projects.

mod calls;
mod manager;
mod runner;
mod scripts;

use atta_text::english;
pub use calls::called_script;
pub use manager::Manager;
pub use scripts::members;
use scripts::{LINT, TYPES, Workspace, is_lint};

use super::folder::{Folder, entries, strings};
use super::proposal::{Check, Proposal};
use super::shell::{Command, split};
use super::suite::{self, Step, StepKind};
use super::usage::Usage;

const TEST_FILES: &[&str] = &["**/*.{test,spec}.*", "**/{test,tests,__tests__,__snapshots__,__mocks__}/**"];
const TESTS: &[&str] = &["test", "test:ci", "test:unit"];
const FORMAT: &[&str] = &["format", "fmt", "format:write", "format:fix", "fix:format", "prettier", "prettier:write"];

/// Each linter has its command, its package, and the prefixes of its settings files. A linter is proposed only if no
/// other proposed script runs it.
const LINTERS: [(&str, &str, &[&str]); 6] = [
    ("tsc --noEmit", "typescript", &["tsconfig.json"]),
    ("eslint .", "eslint", &["eslint.config.", ".eslintrc"]),
    ("biome lint", "@biomejs/biome", &["biome.json"]),
    ("oxlint", "oxlint", &[".oxlintrc"]),
    ("stylelint '**/*.css'", "stylelint", &[".stylelintrc", "stylelint.config."]),
    ("knip", "knip", &["knip.", ".knip."]),
];
const FORMATTERS: [(&str, &str, &[&str]); 2] = [
    ("prettier --write .", "prettier", &[".prettierrc", "prettier.config."]),
    ("biome format --write", "@biomejs/biome", &["biome.json"]),
];

pub fn propose(folder: &Folder, _: &Usage) -> Option<Proposal> {
    let workspace = folder.has_any(&["package.json", "pnpm-workspace.yaml"]).then(|| Workspace::read(folder))?;
    let kind = if workspace.members.is_empty() { "package" } else { "workspace" };
    let mut proposal = Proposal::of(format!("a JavaScript {kind} ({})", workspace.manager.kind.name()), TEST_FILES);
    proposal.setup.push(workspace.manager.install());
    let project = Project { folder, workspace };
    project.add_tests(&mut proposal);
    project.add_linters(&mut proposal);
    proposal.checks.extend(project.formatter());
    // Hooks and Makefiles may also need the installed packages.
    let is_needed =
        folder.has_prefix(&[".husky/", "lefthook.", "Makefile"]) || project.workspace.root.uses("lint-staged");
    Some(proposal).filter(|proposal| is_needed || !proposal.checks.is_empty())
}

struct Project<'a> {
    folder: &'a Folder<'a>,
    workspace: Workspace,
}

impl Project<'_> {
    /// Returns the first of these scripts that the root package has, or else the first that a member has.
    fn script<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        let at_root = names.iter().find(|name| self.workspace.root.script(name).is_some());
        at_root.or_else(|| names.iter().find(|name| self.workspace.members_have(name))).copied()
    }

    /// Returns the command that runs a script in the root package, or else in each member.
    fn run(&self, name: &str) -> String {
        let manager = &self.workspace.manager;
        match self.workspace.root.script(name) {
            Some(_) => manager.run(name, ""),
            None => manager.exec(&self.in_workspace(name)),
        }
    }

    fn in_workspace(&self, script: &str) -> Command {
        let tool = match () {
            () if self.folder.text("turbo.json").contains(&format!("\"{script}\"")) => "turbo run",
            () if self.folder.has("nx.json") => "nx run-many -t",
            () => return self.workspace.manager.in_workspace(script),
        };
        Command(tool.split(' ').chain([script]).map(str::to_owned).collect())
    }

    /// Returns the build script. Install scripts that build the sources also count, because their output is out of date
    /// after a change.
    fn build(&self) -> Option<&'static str> {
        let builds = |name: &&str| {
            let hooks = ["husky", "simple-git-hooks", "lefthook", "patch-package", "playwright", "git config"];
            let Some(script) = self.workspace.root.script(name) else { return self.workspace.members_have(name) };
            script.split("&&").any(|command| !hooks.iter().any(|hook| command.contains(hook)))
        };
        self.script(&["build", "compile"]).or_else(|| ["prepare", "postinstall"].into_iter().find(builds))
    }

    /// Returns the build command, unless the script `name` already runs the build.
    fn build_before(&self, name: &str) -> Option<String> {
        let (build, reachable_text) = (self.build()?, self.workspace.reachable_text(name));
        let own = self.workspace.root.script(build);
        (!own.is_some_and(|own| reachable_text.contains(&format!("&& {} &&", own.trim())))).then(|| self.run(build))
    }

    fn add_tests(&self, proposal: &mut Proposal) {
        let (workspace, Some(name)) = (&self.workspace, self.script(TESTS)) else { return };
        let steps = match workspace.root.script(name) {
            Some(_) => workspace.steps(&workspace.root, name),
            None => workspace.command(&workspace.root, &self.in_workspace(name)),
        };
        let turbo = self.folder.data("turbo.json");
        let mut needs = ["tasks", "pipeline"].into_iter().flat_map(|key| strings(&turbo[key][name]["dependsOn"]));
        let turbo_builds = needs.any(|task| task == "build") && steps.iter().any(|step| step.1.contains("turbo "));
        let build: Vec<Step> = self
            .build_before(name)
            .filter(|_| !turbo_builds)
            .map(|run| Step(StepKind::Other, run))
            .into_iter()
            .collect();
        let check = |steps: &[&[Step]]| {
            let check = suite::check(self.folder, &steps.concat());
            let setup = runner::setup_for(&check.run);
            check.with_setup(setup)
        };
        let plain = [Step(StepKind::Tests, self.run(name))];
        proposal.checks.push(check(&[&build, &steps]).or(check(&[&steps])).or(check(&[&build, &plain])));
        let reachable_text = workspace.reachable_text(name);
        for (other, script) in entries(&workspace.root.manifest["scripts"]) {
            let is_mode = ["watch", "cov", "debug", "update", ":ui", ":ci"].iter().any(|mode| other.contains(mode));
            if other.starts_with("test:")
                && !is_mode
                && !is_lint(other)
                && !reachable_text.contains(script.as_str().unwrap_or_default().trim())
            {
                proposal.leave_out(&Check::lint(other, self.run(other)), english!("init.not_in_script", name));
            }
        }
        for step in steps.iter().filter(|step| step.0 == StepKind::Tests) {
            proposal.warnings.push(english!("init.unknown_runner", step = step.1));
        }
    }

    /// Returns a tool's command if the project depends on the tool and has settings for it.
    fn configured(&self, (command, package, settings): &(&str, &str, &[&str])) -> Option<Command> {
        let (root, command) = (&self.workspace.root, split(command)?.pop()?);
        let inline = [command.program().to_owned(), format!("{package}Config")];
        let has_settings = self.folder.has_prefix(settings) || inline.iter().any(|key| !root.manifest[key].is_null());
        (root.uses(package) && has_settings).then_some(command)
    }

    fn add_linters(&self, proposal: &mut Proposal) {
        let workspace = &self.workspace;
        // In a workspace, a package's types come from its build.
        let after_build = |script: &str, check: Check| match self.build_before(script) {
            Some(build) if !workspace.members.is_empty() => {
                check.with_command(format!("{build} && {}", check.run)).or(check)
            }
            _ => check,
        };
        let mut reachable_text = self.script(TESTS).map(|name| workspace.reachable_text(name)).unwrap_or_default();
        for (check, names) in [("lint", LINT), ("types", TYPES), ("check", &["check"])] {
            let Some(name) = self.script(names) else { continue };
            reachable_text += &workspace.members.iter().filter_map(|member| member.script(name)).collect::<String>();
            if check != "check" || !workspace.reachable_text(name).contains(" test") {
                reachable_text += &workspace.reachable_text(name);
                let own = Check::lint(check, self.run(name));
                proposal.checks.push(if check == "lint" { own } else { after_build(name, own) });
            }
        }
        for command in LINTERS.iter().filter_map(|linter| self.configured(linter)) {
            let program = command.program();
            let is_only = |script: &str| {
                let is_check = |own: &Command| own.find(program).is_some() && !own.has("--watch -w --fix --write");
                split(script).is_some_and(|all| all.len() == 1 && is_check(&all[0])) && program != "tsc"
            };
            let mut scripts = entries(&workspace.root.manifest["scripts"]);
            let script = scripts.find(|(_, script)| script.as_str().is_some_and(is_only)).map(|(name, _)| name);
            if !reachable_text.contains(program) {
                let run = script.map_or_else(|| workspace.manager.exec(&command), |name| self.run(name));
                let own = Check::lint(program, run);
                proposal.checks.push(if program == "tsc" { after_build("", own) } else { own });
            }
        }
    }

    fn formatter(&self) -> Option<Check> {
        let only_checks = |name: &&str| {
            let text = self.workspace.reachable_text(name);
            !text.contains("--write") && ["--check", "--list-different", " -c "].iter().any(|flag| text.contains(flag))
        };
        let names: Vec<&str> = FORMAT.iter().copied().filter(|name| !only_checks(name)).collect();
        let direct_runner = FORMATTERS.iter().find_map(|formatter| self.configured(formatter));
        let direct_runner = direct_runner.map(|command| Check::format(self.workspace.manager.exec(&command)));
        self.script(&names).map(|name| Check::format(self.run(name))).into_iter().chain(direct_runner).reduce(Check::or)
    }
}
