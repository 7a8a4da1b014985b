mod desk;
mod process;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::process::Process;
use crate::caller::{Caller, PATIENCE};
use crate::{Ci, Hosting, LineComment, PullSeen, Said, Topic, USERS, Verdict, text};

const PASSWORD: &str = "only-for-tests";

/// One server for all tests of a program, because it takes seconds to start. It ends with that program.
static SERVER: OnceLock<Server> = OnceLock::new();

struct Server {
    process: Process,
    tokens: HashMap<&'static str, String>,
    caller: Caller,
    teams: AtomicUsize,
}

impl Server {
    fn start() -> Self {
        let process = Process::spawn(&Gitea::program());
        let mut server = Self { process, tokens: HashMap::new(), caller: Caller::new(), teams: AtomicUsize::new(0) };
        let deadline = Instant::now() + PATIENCE;
        while server.call("", "GET", "/version", Value::Null).is_err() {
            if server.process.has_ended() && server.process.output().contains("address already in use") {
                server.process = Process::spawn(&Gitea::program());
            }
            let may_start = !server.process.has_ended() && Instant::now() < deadline;
            assert!(may_start, "Gitea did not start: {}", server.process.output());
            std::thread::sleep(Duration::from_millis(20));
        }
        server.add_users();
        server
    }

    fn add_users(&mut self) {
        self.process
            .admin(&format!("user create --admin --username root --password {PASSWORD} --email root@example.test"));
        for (user, _) in USERS {
            let email = format!("{user}@example.test");
            let account =
                json!({ "username": user, "email": email, "password": PASSWORD, "must_change_password": false });
            self.call("root", "POST", "/admin/users", account).unwrap();
            let scopes = ["write:repository", "write:issue", "read:user", "read:organization"];
            let token =
                self.call(user, "POST", &format!("/users/{user}/tokens"), json!({ "name": "test", "scopes": scopes }));
            self.tokens.insert(user, text(&token.unwrap()["sha1"]));
        }
    }

    fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Result<Value, String> {
        self.caller.call(method, &format!("{}/api/v1{path}", self.process.url), (user, PASSWORD), body)
    }
}

/// An organisation and a repository of the test's own, on the real Gitea. All tests share its users.
pub struct Gitea {
    server: &'static Server,
    pub team: String,
}

impl Gitea {
    /// Every user has this password.
    pub const PASSWORD: &str = PASSWORD;

    pub fn program() -> PathBuf {
        crate::tools().join("bin/gitea")
    }

    /// Returns `None` if Gitea is not installed. [`have`](crate::have) reports that.
    pub fn start() -> Option<Self> {
        crate::have("Gitea (scripts/test-servers.sh installs it)", Self::program().exists()).then_some(())?;
        let server = SERVER.get_or_init(Server::start);
        let gitea = Self { server, team: format!("team{}", server.teams.fetch_add(1, Ordering::Relaxed)) };
        gitea.api("owner", "POST", "/orgs", json!({ "username": gitea.team }));
        let repo = json!({ "name": "shop", "private": true, "auto_init": true, "default_branch": "main" });
        gitea.api("owner", "POST", &format!("/orgs/{}/repos", gitea.team), repo);
        for (user, permission) in &USERS[1..] {
            gitea.repo("owner", "PUT", &format!("/collaborators/{user}"), json!({ "permission": permission }));
        }
        Some(gitea)
    }

    /// Makes any call under /api/v1. The user "root" is the server's admin.
    pub fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.server.call(user, method, path, body).unwrap_or_else(|why| panic!("{method} {path}: {why}"))
    }

    /// Makes any call under the repository's own path.
    pub fn repo(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.api(user, method, &format!("/repos/{}{path}", self.full_name()), body)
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
        self.server.process.url.clone()
    }

    fn full_name(&self) -> String {
        format!("{}/shop", self.team)
    }

    fn token(&self, user: &str) -> String {
        self.server.tokens[user].clone()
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
        let (path, deadline) = (format!("/repos/{}/pulls/{pull}/merge", self.full_name()), Instant::now() + PATIENCE);
        // Gitea refuses until it has tried the merge in the background.
        while let Err(why) = self.server.call("owner", "POST", &path, json!({ "Do": "merge" })) {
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
