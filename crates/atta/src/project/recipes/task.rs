//! Reads a Taskfile.

use atta_text::is_one_of;
use serde_json::Value;

use super::targets::{Recipes, Target, with_variables};
use crate::project::folder::{entries, items};
use crate::project::shell::{quote, words};

/// These keys do not change what a task runs.
const NEUTRAL: &str = "aliases cmd cmds deps desc env generates internal label method silent sources summary";

pub fn read(data: &Value) -> Recipes {
    let mut file = Recipes::of("task");
    let value = |value: &Value| value.as_str().map(|text| with_variables(text, |_| None));
    file.variables.extend(entries(&data["vars"]).map(|(name, own)| (format!(".{name}"), value(own))));
    file.variables.extend([(".CLI_ARGS", ""), (".ROOT_DIR", "$$PWD")].map(|(k, v)| (k.to_owned(), Some(v.to_owned()))));
    file.targets.extend(entries(&data["tasks"]).map(|(name, task)| (name.to_owned(), target(task))));
    file
}

fn target(task: &Value) -> Target {
    // A task may be one command, a list of commands or a table.
    let list = if task.is_object() { task.get("cmds").unwrap_or(&task["cmd"]) } else { task };
    let commands = items(list).chain(list.is_string().then_some(list));
    let line = |command: &Value| match (command.as_str(), entries(command).find(|(key, _)| *key != "silent")) {
        (Some(text), _) => Some(text.to_owned()),
        _ if entries(command).any(|(key, _)| !is_one_of(key, "cmd task silent")) => None,
        (None, Some(("task", name))) => Some(format!("task {}", name.as_str()?)),
        (None, other) => other?.1.as_str().map(str::to_owned),
    };
    let assignment = |(name, value): (&str, &Value)| match value {
        Value::String(text) => Some(format!("{name}={}", quote(text))),
        other => (!other.is_object()).then(|| format!("{name}={other}")),
    };
    let variables: Option<Vec<String>> = entries(&task["env"]).map(assignment).collect();
    let lines: Option<Vec<String>> = commands.map(line).collect();
    let needs: Option<Vec<&str>> = items(&task["deps"]).map(Value::as_str).collect();
    let is_plain = entries(task).all(|(key, _)| is_one_of(key, NEUTRAL));
    let opaque = !is_plain || variables.is_none() || lines.is_none() || needs.is_none();
    let variables = variables.unwrap_or_default().join(" ");
    let recipe = lines.iter().flatten().map(|line| with_variables(&words([variables.as_str(), line]), |_| None));
    Target { needs: needs.unwrap_or_default().join(" "), recipe: recipe.collect(), opaque }
}
