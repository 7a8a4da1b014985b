//! Follows a package's test script down to its runners.
//!
//! A script is called by its name wherever a runner's flags can be added to its end. Otherwise its commands are
//! written out, so that each runner gets its flags and none is skipped after another has failed.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

use super::calls::{Spread, called_script, listed_scripts, spread};
use super::manager::{Brand, Manager};
use super::runner::{Runner, is_unreported};
use crate::project::folder::Folder;
use crate::project::shell::{Command, split};
use crate::project::suite::{Does, Step};

pub struct Package {
    /// From the workspace's root, for which it is empty.
    pub dir: String,
    pub manifest: Value,
}

pub struct Workspace {
    pub manager: Manager,
    pub root: Package,
    pub members: Vec<Package>,
    /// The scripts that are being followed, since they may call each other in a circle.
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
            members: super::members(folder).into_iter().map(member).collect(),
            open: RefCell::default(),
        }
    }

    pub fn members_have(&self, script: &str) -> bool {
        self.members.iter().any(|member| member.script(script).is_some())
    }

    fn runner(&self, package: &Package, command: &Command) -> Option<Runner> {
        Runner::of(command, &|name| package.uses(name) || self.root.uses(name))
    }

    /// The steps that the package manager takes before or after a script.
    fn beside(&self, package: &Package, when: &str, name: &str) -> Vec<Step> {
        let name = format!("{when}{name}");
        let runs = self.manager.runs_pre_and_post_scripts() && package.script(&name).is_some();
        if runs { self.steps(package, &name) } else { Vec::new() }
    }

    /// Gives `None` for a script that is being followed already.
    fn enter<T>(&self, package: &Package, name: &str, follow: impl FnOnce(Vec<Command>) -> Option<T>) -> Option<T> {
        let (key, commands) = ((package.dir.clone(), name.to_owned()), split(package.script(name)?)?);
        self.open.borrow_mut().insert(key.clone()).then_some(())?;
        let result = follow(commands);
        self.open.borrow_mut().remove(&key);
        result
    }

    /// The script's only runner, if flags at the script's end reach it and clash with none of its own.
    fn direct(&self, package: &Package, name: &str) -> Option<Runner> {
        self.enter(package, name, |commands| {
            let (last, earlier) = commands.split_last()?;
            let runner = self.runner(package, last).filter(|runner| runner.command == *last)?;
            let mut others: Vec<Step> = earlier.iter().flat_map(|command| self.command(package, command)).collect();
            others.extend(["pre", "post"].iter().flat_map(|when| self.beside(package, when, name)));
            (!has_tests(&others) && !earlier.iter().any(|command| command.program() == "cd")).then_some(runner)
        })
    }

    pub fn steps(&self, package: &Package, name: &str) -> Vec<Step> {
        if let Some(runner) = self.direct(package, name) {
            return vec![Step(Does::Reports, runner.with_variables(&self.manager.run(name, &runner.flags)))];
        }
        let written_out = self.enter(package, name, |commands| {
            let own = commands.iter().flat_map(|command| self.command(package, command)).collect();
            let steps = [self.beside(package, "pre", name), own, self.beside(package, "post", name)].concat();
            (steps.iter().any(Step::reports) && !commands.iter().any(Command::is_stateful)).then_some(steps)
        });
        let does = if name.starts_with("test") && !super::is_lint(name) { Does::Tests } else { Does::Other };
        written_out.unwrap_or_else(|| vec![Step(does, self.manager.run(name, ""))])
    }

    pub fn command(&self, package: &Package, command: &Command) -> Vec<Step> {
        let scripts = &package.manifest["scripts"];
        let exec = |runner: &Runner, mut command: Command, does| {
            command.0.extend((!runner.flags.is_empty()).then(|| runner.flags.clone()));
            vec![Step(does, runner.with_variables(&self.manager.exec(&command)))]
        };
        let spreads =
            if package.dir.is_empty() { spread(command, &|name| self.members_have(name)) } else { Vec::new() };
        let found = if let Some(name) = called_script(command, scripts) {
            let is_bare = command.0.len() <= 3 && command.0.last().is_some_and(|last| last.contains(name));
            match self.direct(package, name) {
                _ if is_bare && command.parts().0.is_empty() => return self.steps(package, name),
                Some(runner) => {
                    let mut call = command.clone();
                    call.0.extend((call.find("npm").is_some() && !call.has("--")).then(|| "--".to_owned()));
                    exec(&runner, call, Does::Reports)
                }
                None if has_tests(&self.steps(package, name)) => vec![Step(Does::Tests, self.manager.exec(command))],
                None => Vec::new(),
            }
        } else if let Some(names) = listed_scripts(command, scripts) {
            names.into_iter().flat_map(|name| self.steps(package, name)).collect()
        } else if !spreads.is_empty() {
            let each = |Spread { script, complete }| match complete.zip(self.common_runner(&script)) {
                Some((command, runner)) => exec(&runner, command, Does::ReportsBelow),
                None => self.in_each_member(&script),
            };
            spreads.into_iter().flat_map(each).collect()
        } else {
            let runner = self.runner(package, command);
            runner.map(|runner| exec(&runner, runner.command.clone(), Does::Reports)).unwrap_or_default()
        };
        let does = if is_unreported(command) { Does::Tests } else { Does::Other };
        if has_tests(&found) { found } else { vec![Step(does, self.manager.exec(command))] }
    }

    fn having(&self, script: &str) -> impl Iterator<Item = &Package> {
        self.members.iter().filter(move |member| member.script(script).is_some())
    }

    /// The runner of all members, if the same flags suit them all.
    fn common_runner(&self, script: &str) -> Option<Runner> {
        let mut runners = self.having(script).map(|member| self.direct(member, script));
        let first = runners.next()??;
        runners.all(|runner| runner.is_some_and(|runner| runner.is_set_up_like(&first))).then_some(first)
    }

    fn in_each_member(&self, script: &str) -> Vec<Step> {
        let own = |member: &Package| {
            let mut steps = self.steps(member, script);
            // A member's commands also find the programs of the root's packages.
            if matches!(self.manager.brand, Brand::Npm | Brand::Bun) {
                let both = "$PWD/node_modules/.bin:$OLDPWD/node_modules/.bin";
                steps.iter_mut().for_each(|step| step.1 = step.1.replace("$PWD/node_modules/.bin", both));
            }
            steps.into_iter().map(|step| step.within(&member.dir)).collect::<Vec<_>>()
        };
        self.having(script).flat_map(own).collect()
    }

    /// The text of a root script and of all that it calls, each with `&&` on both sides.
    pub fn reach(&self, name: &str) -> String {
        let (scripts, mut seen) = (&self.root.manifest["scripts"], BTreeSet::new());
        let mut open = vec![name.to_owned()];
        while let Some(name) = open.pop() {
            let Some(script) = self.root.script(&name).filter(|_| seen.insert(name.clone())) else { continue };
            for command in split(script).unwrap_or_default() {
                let called =
                    listed_scripts(&command, scripts).into_iter().flatten().chain(called_script(&command, scripts));
                open.extend(called.map(str::to_owned));
            }
            let beside = ["pre", "post"].iter().filter(|_| self.manager.runs_pre_and_post_scripts());
            open.extend(beside.map(|when| format!("{when}{name}")));
        }
        seen.iter().filter_map(|name| self.root.script(name)).map(|script| format!("&& {} &&", script.trim())).collect()
    }
}
