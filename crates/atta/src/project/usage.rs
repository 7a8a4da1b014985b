//! Collects the commands in the project's task runners and CI. They show which tools it uses, and with which flags.

use serde_json::Value;

use super::folder::{Folder, entries, items, strings};
use super::recipes::{self, Recipes};
use super::shell::{Command, split};
use super::suite::Step;

const CI_FILES: [&str; 6] =
    [".github/workflows/", ".gitea/workflows/", ".forgejo/workflows/", ".gitlab-ci.yml", ".circleci/", ".travis.yml"];
const OTHER_FILES: [&str; 2] = [".pre-commit-config.yaml", "lefthook.yml"];

pub struct Usage {
    pub recipes: Vec<Recipes>,
    commands: Vec<Command>,
    text: String,
}

impl Usage {
    pub fn read(folder: &Folder) -> Self {
        let (root, recipes) = (folder.root(), recipes::read(folder));
        let (mut commands, mut scripts) = (Vec::from_iter(recipes.iter().flat_map(Recipes::commands)), Vec::new());
        let files = CI_FILES.iter().flat_map(|start| root.paths_with_prefix(start));
        files.for_each(|file| collect(&root.data(file), &mut scripts));
        let text = scripts.join("\n").replace("\\\n", " ");
        // A line with a variable is skipped, because it would mean something else outside CI.
        commands.extend(text.lines().filter(|line| !line.contains('$')).filter_map(split).flatten());
        let others = OTHER_FILES.into_iter().chain(recipes.iter().map(|own| own.file)).map(|name| folder.text(name));
        Self { text: others.fold(text, |all, more| all + "\n" + &more), recipes, commands }
    }

    /// Returns the steps of the first test target that calls a runner known to `recognise`.
    pub fn test_steps(&self, launcher: &str, recognise: &dyn Fn(&Command) -> Option<Step>) -> Option<Vec<Step>> {
        self.recipes.iter().find_map(|recipes| recipes.test_steps(launcher, recognise))
    }

    /// Returns the arguments of each use of a command such as `cargo clippy`.
    pub fn uses(&self, call: &str) -> impl Iterator<Item = Command> {
        self.commands.iter().filter_map(move |command| command.arguments_of(call))
    }

    pub fn mentions(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.text.contains(text))
    }
}

fn collect(value: &Value, scripts: &mut Vec<String>) {
    for (key, inner) in entries(value) {
        if ["run", "script", "command", "uses"].contains(&key) {
            scripts.extend(inner.as_str().into_iter().chain(strings(inner)).map(str::to_owned));
        }
        collect(inner, scripts);
    }
    items(value).for_each(|item| collect(item, scripts));
}
