//! Follows a package's test script to the runners that it starts.
//!
//! A script is called by name if a runner's flags can be appended to it. Otherwise its commands are inlined, so that
//! each runner gets its flags and still runs after another one has failed.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

use super::calls::{WorkspaceCall, called_script, listed_scripts, workspace_calls};
use super::manager::{LOCAL_PROGRAMS, Manager, ManagerKind};
use super::runner::{Runner, is_unreported};
use crate::project::folder::{Folder, strings, workspace_folders};
use crate::project::shell::{Command, split};
use crate::project::suite::{Step, StepKind};

pub const TYPES: &[&str] = &[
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
pub const LINT: &[&str] = &["lint", "lint:check", "check:lint", "test:lint"];

pub fn is_lint(script: &str) -> bool {
    TYPES.contains(&script) || LINT.contains(&script)
}

/// Returns the folders of the workspace's packages.
pub fn members<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    let (manifest, pnpm, lerna) =
        (folder.data("package.json"), folder.data("pnpm-workspace.yaml"), folder.data("lerna.json"));
    let lists = [&pnpm["packages"], &manifest["workspaces"], &manifest["workspaces"]["packages"], &lerna["packages"]];
    workspace_folders(folder.folders_containing("package.json"), lists.into_iter().flat_map(strings))
}

pub struct Package {
    /// The path is relative to the workspace's root. It is empty for the root itself.
    pub dir: String,
    pub manifest: Value,
}

pub struct Workspace {
    pub manager: Manager,
    pub root: Package,
    pub members: Vec<Package>,
    /// These scripts are being followed now. Scripts may call each other in a cycle.
    open: RefCell<BTreeSet<(String, String)>>,
}

impl Package {
    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str().filter(|script| !script.contains("no test specified"))
    }

    pub fn uses(&self, package: &str) -> bool {
        ["devDependencies", "dependencies"].iter().any(|kind| self.manifest[kind].get(package).is_some())
    }
}

fn has_tests(steps: &[Step]) -> bool {
    steps.iter().any(Step::is_test)
}

impl Workspace {
    pub fn read(folder: &Folder) -> Self {
        let member = |dir: &str| Package { dir: dir.to_owned(), manifest: folder.at(dir).data("package.json") };
        Self {
            manager: Manager::of(folder),
            root: Package { dir: String::new(), manifest: folder.data("package.json") },
            members: members(folder).into_iter().map(member).collect(),
            open: RefCell::default(),
        }
    }

    pub fn members_have(&self, script: &str) -> bool {
        self.members.iter().any(|member| member.script(script).is_some())
    }

    fn runner(&self, package: &Package, command: &Command) -> Option<Runner> {
        Runner::of(command, &|name| package.uses(name) || self.root.uses(name))
    }

    /// Returns the steps that the package manager runs before or after a script.
    fn pre_or_post_steps(&self, package: &Package, when: &str, name: &str) -> Vec<Step> {
        let name = format!("{when}{name}");
        let runs = self.manager.runs_pre_and_post_scripts() && package.script(&name).is_some();
        if runs { self.steps(package, &name) } else { Vec::new() }
    }

    /// Calls `follow` with the script's commands. Returns `None` if the script is already being followed.
    fn enter<T>(&self, package: &Package, name: &str, follow: impl FnOnce(Vec<Command>) -> Option<T>) -> Option<T> {
        let (key, commands) = ((package.dir.clone(), name.to_owned()), split(package.script(name)?)?);
        self.open.borrow_mut().insert(key.clone()).then_some(())?;
        let result = follow(commands);
        self.open.borrow_mut().remove(&key);
        result
    }

    /// Returns the script's only runner, if appended flags reach it and do not conflict with its own flags.
    fn direct_runner(&self, package: &Package, name: &str) -> Option<Runner> {
        self.enter(package, name, |commands| {
            let (last, earlier) = commands.split_last()?;
            let runner = self.runner(package, last).filter(|runner| runner.command == *last)?;
            let mut others: Vec<Step> = earlier.iter().flat_map(|command| self.command(package, command)).collect();
            others.extend(["pre", "post"].iter().flat_map(|when| self.pre_or_post_steps(package, when, name)));
            (!has_tests(&others) && !earlier.iter().any(|command| command.program() == "cd")).then_some(runner)
        })
    }

    pub fn steps(&self, package: &Package, name: &str) -> Vec<Step> {
        if let Some(runner) = self.direct_runner(package, name) {
            return vec![Step(StepKind::Reports, runner.with_variables(&self.manager.run(name, &runner.flags)))];
        }
        let written_out = self.enter(package, name, |commands| {
            let own = commands.iter().flat_map(|command| self.command(package, command)).collect();
            let steps =
                [self.pre_or_post_steps(package, "pre", name), own, self.pre_or_post_steps(package, "post", name)]
                    .concat();
            (steps.iter().any(Step::reports) && !commands.iter().any(Command::is_stateful)).then_some(steps)
        });
        let kind = if name.starts_with("test") && !is_lint(name) { StepKind::Tests } else { StepKind::Other };
        written_out.unwrap_or_else(|| vec![Step(kind, self.manager.run(name, ""))])
    }

    pub fn command(&self, package: &Package, command: &Command) -> Vec<Step> {
        let scripts = &package.manifest["scripts"];
        let exec = |runner: &Runner, mut command: Command, kind| {
            command.0.extend((!runner.flags.is_empty()).then(|| runner.flags.clone()));
            vec![Step(kind, runner.with_variables(&self.manager.exec(&command)))]
        };
        let calls =
            if package.dir.is_empty() { workspace_calls(command, &|name| self.members_have(name)) } else { Vec::new() };
        let found = if let Some(name) = called_script(command, scripts) {
            let is_bare = command.0.len() <= 3 && command.0.last().is_some_and(|last| last.contains(name));
            match self.direct_runner(package, name) {
                _ if is_bare && command.parts().0.is_empty() => return self.steps(package, name),
                Some(runner) => {
                    let mut call = command.clone();
                    call.0.extend((call.find("npm").is_some() && !call.has("--")).then(|| "--".to_owned()));
                    exec(&runner, call, StepKind::Reports)
                }
                None if has_tests(&self.steps(package, name)) => {
                    vec![Step(StepKind::Tests, self.manager.exec(command))]
                }
                None => Vec::new(),
            }
        } else if let Some(names) = listed_scripts(command, scripts) {
            names.into_iter().flat_map(|name| self.steps(package, name)).collect()
        } else if !calls.is_empty() {
            let each = |WorkspaceCall { script, complete }| match complete.zip(self.common_runner(&script)) {
                Some((command, runner)) => exec(&runner, command, StepKind::ReportsBelow),
                None => self.in_each_member(&script),
            };
            calls.into_iter().flat_map(each).collect()
        } else {
            let runner = self.runner(package, command);
            runner.map(|runner| exec(&runner, runner.command.clone(), StepKind::Reports)).unwrap_or_default()
        };
        let kind = if is_unreported(command) { StepKind::Tests } else { StepKind::Other };
        if has_tests(&found) { found } else { vec![Step(kind, self.manager.exec(command))] }
    }

    fn members_with(&self, script: &str) -> impl Iterator<Item = &Package> {
        self.members.iter().filter(move |member| member.script(script).is_some())
    }

    /// Returns the runner that all members use, if the same flags work for all of them.
    fn common_runner(&self, script: &str) -> Option<Runner> {
        let mut runners = self.members_with(script).map(|member| self.direct_runner(member, script));
        let first = runners.next()??;
        runners.all(|runner| runner.is_some_and(|runner| runner.has_same_options(&first))).then_some(first)
    }

    fn in_each_member(&self, script: &str) -> Vec<Step> {
        let own = |member: &Package| {
            let mut steps = self.steps(member, script);
            // A member's commands must also find the programs of the root's packages.
            match self.manager.kind {
                ManagerKind::Npm | ManagerKind::Bun => {
                    let both = format!("{LOCAL_PROGRAMS}:$OLDPWD/node_modules/.bin");
                    steps.iter_mut().for_each(|step| step.1 = step.1.replace(LOCAL_PROGRAMS, &both));
                }
                ManagerKind::Pnpm | ManagerKind::Yarn | ManagerKind::Berry => {}
            }
            steps.into_iter().map(|step| step.within(&member.dir)).collect::<Vec<_>>()
        };
        self.members_with(script).flat_map(own).collect()
    }

    /// Returns the text of a root script and of all scripts that it calls. Each has `&&` on both sides.
    pub fn reachable_text(&self, name: &str) -> String {
        let (scripts, mut seen) = (&self.root.manifest["scripts"], BTreeSet::new());
        let mut open = vec![name.to_owned()];
        while let Some(name) = open.pop() {
            let Some(script) = self.root.script(&name).filter(|_| seen.insert(name.clone())) else { continue };
            for command in split(script).unwrap_or_default() {
                let called =
                    listed_scripts(&command, scripts).into_iter().flatten().chain(called_script(&command, scripts));
                open.extend(called.map(str::to_owned));
            }
            let pre_or_post_steps = ["pre", "post"].iter().filter(|_| self.manager.runs_pre_and_post_scripts());
            open.extend(pre_or_post_steps.map(|when| format!("{when}{name}")));
        }
        seen.iter().filter_map(|name| self.root.script(name)).map(|script| format!("&& {} &&", script.trim())).collect()
    }
}
