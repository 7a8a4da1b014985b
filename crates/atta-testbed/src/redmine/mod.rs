use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::caller::{Caller, PATIENCE, WATCHED};
use crate::{Desk, Said, items, text};

const APPLICATION: &str = "/usr/share/redmine";
/// Debian's package leaves this database migrated, with the default trackers, statuses and roles.
const DATABASE: &str = "/var/lib/dbconfig-common/sqlite3/redmine/instances/default/redmine_default";
const PASSWORD: &str = "only-for-tests";

/// One server for all tests of a program, because it takes seconds to start. It ends with that program.
static SERVER: OnceLock<Option<Server>> = OnceLock::new();

struct Server {
    url: String,
    caller: Caller,
    projects: AtomicUsize,
    _child: Child,
    _instance: TempDir,
}

impl Server {
    fn start() -> Option<Self> {
        // Debian's Redmine takes an instance only from its own folder.
        let instance = tempfile::Builder::new().prefix("atta").tempdir_in(Path::new(APPLICATION).join("instances"));
        let instance = instance.ok().filter(|instance| fs::copy(DATABASE, instance.path().join("db")).is_ok())?;
        let home = instance.path();
        ["config", "log", "tmp", "files", "public"].iter().for_each(|name| fs::create_dir(home.join(name)).unwrap());
        let database = json!({ "production": { "adapter": "sqlite3", "database": home.join("db"), "timeout": 20000 } });
        fs::write(home.join("config/database.yml"), database.to_string()).unwrap();
        fs::write(home.join("config/secret_key.txt"), PASSWORD.repeat(5)).unwrap();
        fs::write(home.join("config.ru"), include_str!("config.ru")).unwrap();

        let (log, mut shell) = (File::create(home.join("output")).unwrap(), Command::new("sh"));
        // Puma gets one thread, because SQLite's wait for a lock blocks the Ruby thread that holds the lock.
        shell.args(["-c", WATCHED, "sh", "puma", "-e", "production", "-t", "1:1", "-b", "tcp://127.0.0.1:0"]);
        shell.arg(home.join("config.ru")).current_dir(APPLICATION).env_clear().env("HOME", home);
        shell.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("REDMINE_INSTANCE", home.file_name()?);
        shell.envs([("RAILS_ENV", "production"), ("LANG", "C.UTF-8"), ("PASSWORD", PASSWORD)]);
        let mut child =
            shell.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let deadline = Instant::now() + PATIENCE;
        let url = loop {
            let output = fs::read_to_string(home.join("output")).unwrap();
            if let Some((url, _)) = output.split_once("Listening on ").and_then(|(_, rest)| rest.split_once('\n')) {
                break url.to_owned();
            }
            assert!(
                child.try_wait().unwrap().is_none() && Instant::now() < deadline,
                "Redmine did not start: {output}"
            );
            std::thread::sleep(Duration::from_millis(20));
        };
        Some(Self { url, caller: Caller::new(), projects: AtomicUsize::new(0), _child: child, _instance: instance })
    }
}

/// A public project of the test's own, on the real Redmine with Textile as its markup.
///
/// `atta` is a Developer, `owner` is a Manager, and `stranger` is no member. All tests share these users.
pub struct Redmine {
    server: &'static Server,
    pub project: String,
    /// The id of the category that the ticket loop filters by.
    category: Value,
}

impl Redmine {
    /// Returns `None` if Redmine is not installed or we are not root. [`have`](crate::have) reports that.
    pub fn start() -> Option<Self> {
        let server = SERVER.get_or_init(Server::start).as_ref();
        crate::have("Redmine (scripts/test-servers.sh installs it, and it runs only for root)", server.is_some());
        let (server, category) = (server?, Value::Null);
        let project = format!("shop-{}", server.projects.fetch_add(1, Ordering::Relaxed));
        let mut redmine = Self { server, project: project.clone(), category };
        let fields = json!({ "name": project, "identifier": project, "is_public": true });
        redmine.api("admin", "POST", "/projects.json", json!({ "project": fields }));
        let add = |what: &str, body| redmine.api("admin", "POST", &format!("/projects/{project}/{what}.json"), body);
        let roles = redmine.api("admin", "GET", "/roles.json", Value::Null);
        for (user, role) in ["owner", "atta"].into_iter().zip(items(&roles["roles"])) {
            add("memberships", json!({ "membership": { "user_id": redmine.id_of(user), "role_ids": [role["id"]] } }));
        }
        let mut category = add("issue_categories", json!({ "issue_category": { "name": crate::LABEL } }));
        redmine.category = category["issue_category"]["id"].take();
        Some(redmine)
    }

    pub fn id_of(&self, user: &str) -> Value {
        self.api(user, "GET", "/users/current.json", Value::Null)["user"]["id"].take()
    }

    pub fn url(&self) -> String {
        self.server.url.clone()
    }

    pub fn key(&self, user: &str) -> String {
        format!("keyof{user}")
    }

    /// Makes any call. The path must have `.json` in it. The user "admin" is the site's administrator.
    pub fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let login = (user, if user == "admin" { user } else { PASSWORD });
        self.server
            .caller
            .call(method, &format!("{}{path}", self.server.url), login, body)
            .unwrap_or_else(|why| panic!("{method} {path}: {why}"))
    }

    /// Gives the issue with its journals and attachments.
    pub fn issue(&self, id: &str) -> Value {
        self.api("owner", "GET", &format!("/issues/{id}.json?include=journals,attachments"), Value::Null)["issue"]
            .take()
    }

    /// Attaches a file as `owner`, with no note.
    pub fn attach(&self, id: &str, name: &str, bytes: &[u8]) {
        let url = format!("{}/uploads.json", self.server.url);
        let upload = self.server.caller.send(
            "POST",
            &url,
            ("owner", PASSWORD),
            Some(("application/octet-stream", bytes.into())),
        );
        self.change(
            "owner",
            id,
            json!({ "uploads": [{ "token": upload.unwrap()["upload"]["token"], "filename": name }] }),
        );
    }

    fn change(&self, user: &str, id: &str, fields: Value) {
        self.api(user, "PUT", &format!("/issues/{id}.json"), json!({ "issue": fields }));
    }
}

impl Desk for Redmine {
    fn tracker(&self) -> &'static str {
        "redmine"
    }

    fn file_ticket(&self, user: &str, title: &str, body: &str, matching: bool, parent: Option<&str>) -> String {
        let issue = json!({
            "project_id": self.project, "subject": title, "description": body, "parent_issue_id": parent,
            "category_id": matching.then_some(&self.category),
        });
        self.api(user, "POST", "/issues.json", json!({ "issue": issue }))["issue"]["id"].to_string()
    }

    fn edit_ticket(&self, id: &str, body: &str) {
        self.change("owner", id, json!({ "description": body }));
    }

    fn set_ticket_status(&self, id: &str, status: &str) {
        let all = self.api("owner", "GET", "/issue_statuses.json", Value::Null);
        let wanted = items(&all["issue_statuses"]).iter().find(|one| one["name"] == status).unwrap();
        self.change("owner", id, json!({ "status_id": wanted["id"] }));
        assert_eq!(self.ticket_status(id), status, "Redmine ignored the move");
    }

    fn close_ticket(&self, id: &str, completed: bool) {
        self.set_ticket_status(id, if completed { "Closed" } else { "Rejected" });
    }

    fn block(&self, id: &str, by: &str) {
        let relation = json!({ "relation": { "issue_to_id": by, "relation_type": "blocked" } });
        self.api("owner", "POST", &format!("/issues/{id}/relations.json"), relation);
    }

    fn assign(&self, id: &str, user: &str) {
        self.change("owner", id, json!({ "assigned_to_id": self.id_of(user) }));
    }

    fn say(&self, user: &str, id: &str, text: &str) {
        self.change(user, id, json!({ "notes": text }));
    }

    fn ticket_status(&self, id: &str) -> String {
        text(&self.issue(id)["status"]["name"])
    }

    fn ticket_notes(&self, id: &str) -> Vec<Said> {
        let author = |journal: &Value| text(&journal["user"]["name"]).replace(" Tester", "").to_lowercase();
        let read = |journal: &Value| Said { author: author(journal), body: text(&journal["notes"]) };
        items(&self.issue(id)["journals"]).iter().map(read).filter(|note| !note.body.is_empty()).collect()
    }

    fn ticket_url(&self, id: &str) -> String {
        format!("{}/issues/{id}", self.server.url)
    }
}
