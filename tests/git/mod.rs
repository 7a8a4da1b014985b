//! Checkouts are what a project's tools expect, no change is lost in silence, and the result can be delivered.

mod changes;
mod clones;
mod delivery;
mod names;
mod settings;
mod signing;
mod submodules;

use serde_json::Value;

use crate::support::World;

const SOLO: &str = "start = 'implement'\n[steps.implement]\nrole = 'artist'\non.done = { end = 'done' }\n";

impl World {
    /// Runs the artist alone, with this script. The script's output is kept for `seen`.
    #[track_caller]
    fn solo(&self, script: &str, arguments: &[&str], code: i32) -> Value {
        std::fs::create_dir_all(self.repo.join(".atta/flows")).unwrap();
        std::fs::write(self.repo.join(".atta/flows/alone.toml"), SOLO).unwrap();
        self.script("artist", &format!("{{ :\n{script}\n}} > \"$here/seen\"; say done"));
        self.json(&[&["run", "../task.md", "--flow", "alone"], arguments].concat(), code)
    }

    fn seen(&self) -> String {
        self.read("agent/seen").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Continues in a clone. The original repository becomes the remote.
    fn use_clone(&mut self, name: &str, options: &str) {
        self.sh(&format!(
            "cd ../shop; git config uploadpack.allowFilter true; git clone -q {options} \"file://$PWD\" ../{name}; cp atta.toml ../{name}"
        ));
        self.atta(&["down"]);
        self.repo = self.path(name);
    }

    /// Gives all refs except the branches of runs.
    fn refs(&self) -> String {
        self.sh("git for-each-ref | grep -v refs/heads/atta/")
    }
}
