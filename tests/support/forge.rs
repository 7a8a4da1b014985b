//! A world whose repository is a clone of one on a forge.

use std::time::{Duration, Instant};

use atta_testbed::{Ci, Hosting, PullSeen, Topic};
use serde_json::Value;

use super::{World, id, until};

impl World {
    /// `config` continues the `[forge]` table.
    pub fn on(host: &dyn Hosting, config: &str) -> Self {
        let mut world = Self::new("");
        // As on a server, git itself has no credential.
        world.sh(&format!(
            "git fetch -q '{}' main && git reset -q --hard FETCH_HEAD && git remote add origin '{}/{}.git'",
            host.clone_url("owner"),
            host.url(),
            host.full_name()
        ));
        world.set("FORGE_TOKEN", host.token("atta"));
        world.use_forge(host, &host.url(), config);
        world
    }

    pub fn use_forge(&self, host: &dyn Hosting, url: &str, config: &str) {
        // Each poll is costly for a real server.
        let (kind, repo) = (host.kind(), host.full_name());
        let poll = if kind == "gitea" { "1s" } else { "300ms" };
        self.configure(&format!("[forge]\nkind = '{kind}'\nurl = '{url}'\nrepo = '{repo}'\ntoken_env = 'FORGE_TOKEN'\npoll = '{poll}'\n{config}"));
    }

    /// Waits until `holds` is true of the run, and gives the run.
    #[track_caller]
    pub fn once(&self, run: &Value, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let (mut now, mut records, mut asked) = (Value::Null, None, Instant::now());
        let waited = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            until(what, || {
                // Starting `atta` is costly, and its answer changes only with a new record.
                let latest = self.stored("ATTA_LOGS");
                if latest.is_some() && latest == records && asked.elapsed() < Duration::from_secs(5) {
                    return false;
                }
                (records, asked) = (latest, Instant::now());
                now = self.json(&["show", id(run)], 0);
                holds(&now)
            })
        }));
        assert!(waited.is_ok(), "{}", self.atta(&["show", id(run)]).out);
        now
    }

    /// Waits until the run waits for CI on another commit than in `run`.
    #[track_caller]
    pub fn offered(&self, run: &Value) -> Value {
        self.once(run, "it waits for CI", |now| now["waiting_for"]["reason"] == "ci" && now["commit"] != run["commit"])
    }

    #[track_caller]
    pub fn done(&self, run: &Value) -> Value {
        self.once(run, "it is done", |now| now["state"] == "done" && now["updated_at"] != run["updated_at"])
    }

    /// Lets CI pass on the run's next commit.
    #[track_caller]
    pub fn pass(&self, host: &dyn Hosting, run: &Value) -> Value {
        let run = self.offered(run);
        host.set_ci(commit(&run), "ci/test", Ci::Passed, "");
        self.done(&run)
    }

    /// Fetches the run's branch from the forge.
    pub fn fetch(&self, host: &dyn Hosting, run: &Value) {
        self.git(&["fetch", "-q", &host.clone_url("owner"), &format!("+{0}:{0}", super::branch(run))]);
    }
}

pub fn commit(run: &Value) -> &str {
    run["commit"].as_str().unwrap()
}

#[track_caller]
pub fn the_pull(host: &dyn Hosting) -> PullSeen {
    let [pull] = host.pulls().try_into().expect("exactly one pull request");
    pull
}

pub fn said(host: &dyn Hosting, on: Topic) -> String {
    host.comments(on).iter().map(|said| format!("{}\n\n", said.body)).collect()
}

#[track_caller]
pub fn assert_no_duplicates(bodies: impl IntoIterator<Item = String>) {
    let mut seen = std::collections::BTreeSet::new();
    for body in bodies {
        assert!(seen.insert(body.clone()), "this stands twice: {body}");
    }
}
