//! Finds the scripts that a script calls, in its own package or in each package of the workspace.

use atta_text::is_one_of;
use serde_json::Value;

use crate::project::folder::entries;
use crate::project::shell::{Command, unquote};

/// A command that runs one script in many packages.
pub struct WorkspaceCall {
    pub script: String,
    /// This is the same command, changed to continue after a failure and to accept the runner's flags. It is `None` for
    /// tools that cannot do that.
    pub complete: Option<Command>,
}

/// Returns the script that a command such as `npm run lint` calls in its own package.
pub fn called_script<'a>(command: &Command, scripts: &'a Value) -> Option<&'a str> {
    let at = ["npm", "pnpm", "yarn", "bun", "node"].iter().find_map(|manager| command.find(manager))?;
    let is_own_runner = command.arguments_of("bun test").is_some();
    if is_own_runner || (command.0[at].ends_with("node") && !command.has("--run")) || in_workspace_packages(command) {
        return None;
    }
    let mut rest =
        command.0[at + 1..].iter().filter(|word| !word.starts_with('-') && !is_one_of(word, "run run-script"));
    let name = unquote(rest.next()?);
    entries(scripts).map(|(own, _)| own).find(|own| *own == name)
}

/// Returns the scripts that a command such as `run-s lint test:*` calls.
pub fn listed_scripts<'a>(command: &Command, scripts: &'a Value) -> Option<Vec<&'a str>> {
    let arguments =
        ["run-s", "run-p", "npm-run-all", "concurrently"].iter().find_map(|own| command.arguments_of(own))?;
    let mut listed = Vec::new();
    for word in arguments.0.iter().filter(|word| !word.starts_with('-')).map(|word| unquote(word)) {
        let word = ["npm:", "pnpm:", "yarn:"].iter().find_map(|start| word.strip_prefix(start)).unwrap_or(&word);
        let fits = |name: &&str| word.split_once('*').map_or(*name == word, |(start, _)| name.starts_with(start));
        let count = listed.len();
        listed.extend(entries(scripts).map(|(name, _)| name).filter(fits));
        if listed.len() == count {
            return None;
        }
    }
    Some(listed)
}

fn in_workspace_packages(command: &Command) -> bool {
    let own = Command(command.0.iter().take_while(|word| *word != "--").cloned().collect());
    let runs = |program: &str| own.find(program).is_some();
    (runs("pnpm") && own.has("-r --recursive recursive --filter -F"))
        || (runs("npm") && own.has("--workspaces -ws --ws --workspace -w"))
        || (runs("yarn") && own.has("workspaces"))
        || (runs("bun") && own.has("--filter -F --workspaces"))
        || runs("turbo")
        || (runs("nx") && own.has("run-many affected"))
        || (runs("lerna") && own.has("run"))
}

/// `is_script` returns true if a package of the workspace has a script with that name.
pub fn workspace_calls(command: &Command, is_script: &dyn Fn(&str) -> bool) -> Vec<WorkspaceCall> {
    if !in_workspace_packages(command) {
        return Vec::new();
    }
    let names = command.0.iter().map(|word| unquote(word.rsplit('=').next().unwrap_or(word)));
    let names: Vec<String> = names.flat_map(|word| word.split(',').map(str::to_owned).collect::<Vec<_>>()).collect();
    let scripts: Vec<&String> = names.iter().filter(|name| is_script(name)).collect();
    // A runner's flags would be passed to every script that the command names.
    let complete = complete(command).filter(|_| scripts.len() == 1 && !command.has("--"));
    scripts.into_iter().map(|script| WorkspaceCall { script: script.clone(), complete: complete.clone() }).collect()
}

fn complete(command: &Command) -> Option<Command> {
    let ending = |dropped: &str, added: &[&str]| {
        let mut command = command.without(dropped);
        command.0.extend(added.iter().map(|word| (*word).to_owned()));
        Some(command)
    };
    // If these tools took a task from their cache, it would write no report.
    if command.find("turbo").is_some() {
        ending("--continue --force --affected --env-mode=", &["--continue", "--force", "--env-mode=loose", "--"])
    } else if command.find("nx").is_some() {
        ending("--nx-bail --nxBail --skip-nx-cache", &["--skip-nx-cache", "--"]).filter(|_| !command.has("affected"))
    } else if command.find("lerna").is_some() {
        ending("--bail --no-bail --skip-nx-cache", &["--no-bail", "--skip-nx-cache", "--"])
    } else if let Some(at) = command.find("pnpm") {
        let mut command = command.without("--bail --no-bail");
        command.0.insert(at + 1, "--no-bail".to_owned());
        Some(command)
    } else {
        ending("", &["--"]).filter(|_| command.find("npm").is_some())
    }
}
