mod desk;
mod process;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::process::Process;
use crate::caller::{Caller, PATIENCE};
use crate::{Ci, Hosting, LineComment, PullSeen, REPO, Said, Topic, USERS, Verdict, text};

const PASSWORD: &str = "only-for-tests";

/// The real Gitea. It ends when this is dropped, or the process dies.
pub struct Gitea {
    process: Process,
    tokens: HashMap<&'static str, String>,
    caller: Caller,
}

impl Gitea {
    pub fn program() -> PathBuf {
        crate::tools().join("bin/gitea")
    }

    /// `None`, after [`have`](crate::have) has had its say, when it is not installed.
    pub fn start() -> Option<Self> {
        if !crate::have("Gitea (scripts/test-servers.sh installs it)", Self::program().exists()) {
            return None;
        }
        let process = Process::spawn(&Self::program());
        let mut gitea = Self { process, tokens: HashMap::new(), caller: Caller::new() };
        let deadline = Instant::now() + PATIENCE;
        while gitea.call("", "GET", "/version", Value::Null).is_err() {
            if gitea.process.has_ended() && gitea.process.output().contains("address already in use") {
                gitea.process = Process::spawn(&Self::program());
            }
            assert!(
                !gitea.process.has_ended() && Instant::now() < deadline,
                "Gitea did not start: {}",
                gitea.process.output()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        gitea.populate();
        Some(gitea)
    }

    fn populate(&mut self) {
        self.process
            .admin(&format!("user create --admin --username root --password {PASSWORD} --email root@example.test"));
        for (user, _) in USERS {
            let email = format!("{user}@example.test");
            let account =
                json!({ "username": user, "email": email, "password": PASSWORD, "must_change_password": false });
            self.api("root", "POST", "/admin/users", account);
            let scopes = ["write:repository", "write:issue", "read:user", "read:organization"];
            let token =
                self.api(user, "POST", &format!("/users/{user}/tokens"), json!({ "name": "test", "scopes": scopes }));
            self.tokens.insert(user, text(&token["sha1"]));
        }
        self.api("owner", "POST", "/orgs", json!({ "username": "team" }));
        let repo = json!({ "name": "shop", "private": true, "auto_init": true, "default_branch": "main" });
        self.api("owner", "POST", "/orgs/team/repos", repo);
        for (user, permission) in &USERS[1..] {
            self.repo("owner", "PUT", &format!("/collaborators/{user}"), json!({ "permission": permission }));
        }
    }

    /// Any call under /api/v1. The user "root" is the server's admin.
    pub fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.call(user, method, path, body).unwrap_or_else(|why| panic!("{method} {path}: {why}"))
    }

    fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Result<Value, String> {
        self.caller.call(method, &format!("{}/api/v1{path}", self.process.url), (user, PASSWORD), body)
    }

    fn repo(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.api(user, method, &format!("/repos/{REPO}{path}"), body)
    }

    fn list(&self, path: &str) -> Vec<Value> {
        self.repo("owner", "GET", path, Value::Null).as_array().cloned().unwrap_or_default()
    }

    fn pages(&self, path_and_query: &str) -> Vec<Value> {
        let pages = (1..).map(|page| self.list(&format!("{path_and_query}&page={page}")));
        pages.take_while(|page| !page.is_empty()).flatten().collect()
    }
}

fn said(comment: &Value) -> Said {
    Said { author: text(&comment["user"]["login"]), body: text(&comment["body"]) }
}

impl Hosting for Gitea {
    fn kind(&self) -> &'static str {
        "gitea"
    }

    fn url(&self) -> String {
        self.process.url.clone()
    }

    fn token(&self, user: &str) -> String {
        self.tokens[user].clone()
    }

    fn file_issue(&self, user: &str, title: &str, body: &str) -> u64 {
        self.repo(user, "POST", "/issues", json!({ "title": title, "body": body }))["number"].as_u64().unwrap()
    }

    fn comment(&self, user: &str, on: Topic, body: &str) {
        self.repo(user, "POST", &format!("/issues/{}/comments", on.number()), json!({ "body": body }));
    }

    fn review(&self, user: &str, pull: u64, verdict: Verdict, body: &str, lines: &[LineComment]) {
        let event = match verdict {
            Verdict::Approve => "APPROVED",
            Verdict::RequestChanges => "REQUEST_CHANGES",
            Verdict::Comment => "COMMENT",
        };
        let lines: Vec<_> =
            lines.iter().map(|at| json!({ "path": at.file, "new_position": at.line, "body": at.body })).collect();
        self.repo(
            user,
            "POST",
            &format!("/pulls/{pull}/reviews"),
            json!({ "event": event, "body": body, "comments": lines }),
        );
    }

    fn set_ci(&self, commit: &str, name: &str, state: Ci, log: &str) {
        let status = json!({ "context": name, "state": state.status(), "description": log });
        self.repo("owner", "POST", &format!("/statuses/{commit}"), status);
    }

    fn merge(&self, pull: u64) {
        let (path, deadline) = (format!("/repos/{REPO}/pulls/{pull}/merge"), Instant::now() + PATIENCE);
        // It refuses until it has tried the merge in the background.
        while let Err(why) = self.call("owner", "POST", &path, json!({ "Do": "merge" })) {
            assert!(why.contains("try again later") && Instant::now() < deadline, "#{pull} cannot be merged: {why}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn close(&self, topic: Topic) {
        self.repo("owner", "PATCH", &format!("/issues/{}", topic.number()), json!({ "state": "closed" }));
    }

    fn pulls(&self) -> Vec<PullSeen> {
        let read = |pull: &Value| PullSeen {
            number: pull["number"].as_u64().unwrap(),
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            branch: text(&pull["head"]["label"]),
            head: text(&pull["head"]["sha"]),
            draft: pull["draft"] == true,
            open: pull["state"] == "open",
            merged: pull["merged"] == true,
        };
        let mut pulls: Vec<_> = self.pages("/pulls?state=all").iter().map(read).collect();
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    fn comments(&self, on: Topic) -> Vec<Said> {
        self.list(&format!("/issues/{}/comments", on.number())).iter().map(said).collect()
    }

    fn line_comments(&self, pull: u64) -> Vec<Said> {
        let reviews = self.pages(&format!("/pulls/{pull}/reviews?limit=50"));
        let of = |review: &Value| self.list(&format!("/pulls/{pull}/reviews/{}/comments", review["id"]));
        let mut comments: Vec<_> = reviews.iter().flat_map(of).collect();
        comments.sort_by_key(|comment| comment["id"].as_u64());
        comments.iter().map(said).collect()
    }
}
