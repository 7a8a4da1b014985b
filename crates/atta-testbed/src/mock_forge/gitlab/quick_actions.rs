//! The lines in a text that GitLab takes as commands.

use serde_json::Value;

use crate::mock_forge::world::World;

const QUICK_ACTIONS: [&str; 9] = ["approve", "assign", "close", "draft", "label", "merge", "ready", "rebase", "title"];

/// Quick actions are recorded and removed from the text, but not carried out.
pub fn without_quick_actions(world: &mut World, text: &Value) -> String {
    let text = text.as_str().unwrap_or_default().replace('\r', "");
    let is_action = |line: &&str| {
        let word = line.strip_prefix('/').and_then(|rest| rest.split(' ').next());
        word.is_some_and(|word| QUICK_ACTIONS.contains(&word.to_lowercase().as_str()))
    };
    let (actions, kept): (Vec<_>, Vec<_>) = text.trim().lines().partition(is_action);
    world.quick_actions.extend(actions.into_iter().map(String::from));
    kept.join("\n")
}
