use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::caller::{Caller, PATIENCE, WATCHED};
use crate::{Desk, Said, items, text};

const APPLICATION: &str = "/usr/share/redmine";
/// Debian's package leaves it migrated, with the default trackers, statuses and roles.
const DATABASE: &str = "/var/lib/dbconfig-common/sqlite3/redmine/instances/default/redmine_default";
const PASSWORD: &str = "only-for-tests";

/// The real Redmine, with Textile as its markup. It ends when this is dropped, or the process dies.
///
/// In its public project, `atta` is a Developer, `owner` a Manager, and `stranger` no member.
pub struct Redmine {
    url: String,
    caller: Caller,
    child: Child,
    _instance: TempDir,
}

impl Redmine {
    pub const PROJECT: &str = "shop";

    /// `None`, after [`have`](crate::have) has had its say, when it is not installed or we are not root.
    pub fn start() -> Option<Self> {
        // Debian's Redmine takes an instance only from its own folder.
        let instance = tempfile::Builder::new().prefix("atta").tempdir_in(Path::new(APPLICATION).join("instances"));
        let instance = instance.ok().filter(|instance| fs::copy(DATABASE, instance.path().join("db")).is_ok());
        crate::have("Redmine (scripts/test-servers.sh installs it, and it runs only for root)", instance.is_some());
        let instance = instance?;
        let home = instance.path();
        ["config", "log", "tmp", "files", "public"].iter().for_each(|name| fs::create_dir(home.join(name)).unwrap());
        let database = json!({ "production": { "adapter": "sqlite3", "database": home.join("db"), "timeout": 20000 } });
        fs::write(home.join("config/database.yml"), database.to_string()).unwrap();
        fs::write(home.join("config/secret_key.txt"), PASSWORD.repeat(5)).unwrap();
        fs::write(home.join("config.ru"), include_str!("config.ru")).unwrap();

        let (log, mut shell) = (File::create(home.join("output")).unwrap(), Command::new("sh"));
        // One thread, because SQLite's wait for a lock holds up the Ruby thread that has it.
        shell.args(["-c", WATCHED, "sh", "puma", "-e", "production", "-t", "1:1", "-b", "tcp://127.0.0.1:0"]);
        shell.arg(home.join("config.ru")).current_dir(APPLICATION).env_clear().env("HOME", home);
        shell.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("REDMINE_INSTANCE", home.file_name()?);
        shell.envs([("RAILS_ENV", "production"), ("LANG", "C.UTF-8"), ("LABEL", crate::LABEL), ("PASSWORD", PASSWORD)]);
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
        Some(Self { url, caller: Caller::new(), child, _instance: instance })
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    pub fn key(&self, user: &str) -> String {
        format!("keyof{user}")
    }

    /// Any call, with `.json` in its path. The user "admin" is the site's.
    pub fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let login = (user, if user == "admin" { user } else { PASSWORD });
        self.caller
            .call(method, &format!("{}{path}", self.url), login, body)
            .unwrap_or_else(|why| panic!("{method} {path}: {why}"))
    }

    /// With its journals and attachments.
    pub fn issue(&self, id: &str) -> Value {
        self.api("owner", "GET", &format!("/issues/{id}.json?include=journals,attachments"), Value::Null)["issue"]
            .take()
    }

    /// As `owner`, with no note.
    pub fn attach(&self, id: &str, name: &str, bytes: &[u8]) {
        let url = format!("{}/uploads.json", self.url);
        let upload =
            self.caller.send("POST", &url, ("owner", PASSWORD), Some(("application/octet-stream", bytes.into())));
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

impl Drop for Redmine {
    fn drop(&mut self) {
        // Waiting closes stdin.
        let _ = self.child.wait();
    }
}

impl Desk for Redmine {
    fn tracker(&self) -> &'static str {
        "redmine"
    }

    fn file_ticket(&self, user: &str, title: &str, body: &str, matching: bool, parent: Option<&str>) -> String {
        let issue = json!({
            "project_id": Self::PROJECT, "subject": title, "description": body, "parent_issue_id": parent,
            "category_id": matching.then_some(1),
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

    fn assign(&self, id: &str, user: &str) {
        let account = self.api(user, "GET", "/users/current.json", Value::Null);
        self.change("owner", id, json!({ "assigned_to_id": account["user"]["id"] }));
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
        format!("{}/issues/{id}", self.url)
    }
}
