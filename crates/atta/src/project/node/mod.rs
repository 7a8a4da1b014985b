//! JavaScript and TypeScript.

mod calls;
mod manager;
mod runner;
mod scripts;

pub use calls::called_script;
pub use manager::Manager;
use scripts::Workspace;

use super::folder::{Folder, entries, strings};
use super::habits::Habits;
use super::proposal::{Check, Proposal};
use super::shell::{Command, split};
use super::suite::{self, Does, Step};

const TEST_FILES: &[&str] = &["**/*.{test,spec}.*", "**/{test,tests,__tests__,__snapshots__,__mocks__}/**"];
const TESTS: &[&str] = &["test", "test:ci", "test:unit"];
const TYPES: &[&str] = &[
    "typecheck",
    "type-check",
    "types",
    "check-types",
    "check:types",
    "types:check",
    "test:types",
    "lint:types",
    "tsc",
];
const LINT: &[&str] = &["lint", "lint:check", "check:lint", "test:lint"];
const FORMAT: &[&str] = &["format", "fmt", "format:write", "format:fix", "fix:format", "prettier", "prettier:write"];

/// Each has its command, its package, and the starts of the names of its settings. They count where no script is named for them.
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

fn is_lint(script: &str) -> bool {
    TYPES.contains(&script) || LINT.contains(&script)
}

/// The folders of the workspace's packages.
pub fn members<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    let (manifest, pnpm, lerna) =
        (folder.data("package.json"), folder.data("pnpm-workspace.yaml"), folder.data("lerna.json"));
    let lists = [&pnpm["packages"], &manifest["workspaces"], &manifest["workspaces"]["packages"], &lerna["packages"]];
    super::matching(folder.holding("package.json"), lists.into_iter().flat_map(strings))
}

pub fn propose(folder: &Folder, _: &Habits) -> Option<Proposal> {
    let workspace = folder.has_any(&["package.json", "pnpm-workspace.yaml"]).then(|| Workspace::read(folder))?;
    let kind = if workspace.members.is_empty() { "package" } else { "workspace" };
    let mut proposal = Proposal::of(format!("a JavaScript {kind} ({})", workspace.manager.brand.name()), TEST_FILES);
    proposal.setup.push(workspace.manager.install());
    let project = Project { folder, workspace };
    project.add_tests(&mut proposal);
    project.add_linters(&mut proposal);
    proposal.checks.extend(project.formatter());
    // Hooks and Makefiles may need the packages too.
    let is_needed =
        folder.has_starting(&[".husky/", "lefthook.", "Makefile"]) || project.workspace.root.uses("lint-staged");
    Some(proposal).filter(|proposal| is_needed || !proposal.checks.is_empty())
}

struct Project<'a> {
    folder: &'a Folder<'a>,
    workspace: Workspace,
}

impl Project<'_> {
    /// The first of these scripts that the root has, or else a member.
    fn script<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        let at_root = names.iter().find(|name| self.workspace.root.script(name).is_some());
        at_root.or_else(|| names.iter().find(|name| self.workspace.members_have(name))).copied()
    }

    /// Runs a script of the root, or else of each member.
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

    /// The script that builds. What installing builds from the sources is out of date after a change, so that counts too.
    fn build(&self) -> Option<&'static str> {
        let builds = |name: &&str| {
            let hooks = ["husky", "simple-git-hooks", "lefthook", "patch-package", "playwright", "git config"];
            let Some(script) = self.workspace.root.script(name) else { return self.workspace.members_have(name) };
            script.split("&&").any(|command| !hooks.iter().any(|hook| command.contains(hook)))
        };
        self.script(&["build", "compile"]).or_else(|| ["prepare", "postinstall"].into_iter().find(builds))
    }

    /// The build, unless the script `name` makes it by itself.
    fn build_before(&self, name: &str) -> Option<String> {
        let (build, reach) = (self.build()?, self.workspace.reach(name));
        let own = self.workspace.root.script(build);
        (!own.is_some_and(|own| reach.contains(&format!("&& {} &&", own.trim())))).then(|| self.run(build))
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
        let build: Vec<Step> =
            self.build_before(name).filter(|_| !turbo_builds).map(|run| Step(Does::Other, run)).into_iter().collect();
        let check = |steps: &[&[Step]]| {
            let check = suite::check(self.folder, &steps.concat());
            let fetches = check.run.contains("/jest/node_modules/jest-junit");
            check.needing(fetches.then(runner::install_jest_junit))
        };
        let plain = [Step(Does::Tests, self.run(name))];
        proposal.checks.push(check(&[&build, &steps]).or(check(&[&steps])).or(check(&[&build, &plain])));
        let reach = workspace.reach(name);
        for (other, script) in entries(&workspace.root.manifest["scripts"]) {
            let is_mode = ["watch", "cov", "debug", "update", ":ui", ":ci"].iter().any(|mode| other.contains(mode));
            if other.starts_with("test:")
                && !is_mode
                && !is_lint(other)
                && !reach.contains(script.as_str().unwrap_or_default().trim())
            {
                proposal
                    .leave_out(&Check::lint(other, self.run(other)), format!("the script `{name}` does not run it"));
            }
        }
        for step in steps.iter().filter(|step| step.0 == Does::Tests) {
            proposal.warnings.push(format!(
                "`{}` is not known to write a JUnit report. Install your runner's JUnit reporter, and name its file as `junit` in atta.toml.",
                step.1
            ));
        }
    }

    /// The command of a tool that the project depends on and has settings for.
    fn configured(&self, (command, package, settings): &(&str, &str, &[&str])) -> Option<Command> {
        let (root, command) = (&self.workspace.root, split(command)?.pop()?);
        let inline = [command.program().to_owned(), format!("{package}Config")];
        let has_settings = self.folder.has_starting(settings) || inline.iter().any(|key| !root.manifest[key].is_null());
        (root.uses(package) && has_settings).then_some(command)
    }

    fn add_linters(&self, proposal: &mut Proposal) {
        let workspace = &self.workspace;
        // The types of one package of a workspace come from its build.
        let after_build = |script: &str, check: Check| match self.build_before(script) {
            Some(build) if !workspace.members.is_empty() => {
                check.running(format!("{build} && {}", check.run)).or(check)
            }
            _ => check,
        };
        let mut reach = self.script(TESTS).map(|name| workspace.reach(name)).unwrap_or_default();
        for (check, names) in [("lint", LINT), ("types", TYPES), ("check", &["check"])] {
            let Some(name) = self.script(names) else { continue };
            reach += &workspace.members.iter().filter_map(|member| member.script(name)).collect::<String>();
            if check != "check" || !workspace.reach(name).contains(" test") {
                reach += &workspace.reach(name);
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
            if !reach.contains(program) {
                let run = script.map_or_else(|| workspace.manager.exec(&command), |name| self.run(name));
                let own = Check::lint(program, run);
                proposal.checks.push(if program == "tsc" { after_build("", own) } else { own });
            }
        }
    }

    fn formatter(&self) -> Option<Check> {
        let only_checks = |name: &&str| {
            let text = self.workspace.reach(name);
            !text.contains("--write") && ["--check", "--list-different", " -c "].iter().any(|flag| text.contains(flag))
        };
        let names: Vec<&str> = FORMAT.iter().copied().filter(|name| !only_checks(name)).collect();
        let direct = FORMATTERS.iter().find_map(|formatter| self.configured(formatter));
        let direct = direct.map(|command| Check::format(self.workspace.manager.exec(&command)));
        self.script(&names).map(|name| Check::format(self.run(name))).into_iter().chain(direct).reduce(Check::or)
    }
}
