//! Codex, in exec mode, with the user's and the repository's own settings, rules, skills and hooks switched off.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use atta_sandbox::{Ending, MAX_OUTPUT_BYTES};
use atta_wire::{Failure, FailureKind, Usage};
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::backend::{Backend, Reaction, Request, Start, crash, flat, text};
use crate::mcp::{Reached, Servers};
use crate::wording::{classify, result_in, until};

/// `--output-schema` is not used, because Codex sends it as a strict schema, which allows no optional field.
const FLAGS: &str = "exec --json --ignore-user-config --ignore-rules --skip-git-repo-check \
    -c approval_policy=\"never\" -c project_doc_max_bytes=0 -c web_search=\"disabled\" -c analytics.enabled=false \
    -c allow_login_shell=false -c shell_environment_policy.exclude=[\"CODEX_API_KEY\",\"OPENAI_*\"] \
    -c skills.include_instructions=false --disable plugins --disable apps --disable multi_agent --disable goals --disable hooks \
    --disable unbounded_connection_retries";

/// More paths might not fit into one argument.
const MOST_SKILLS: usize = 200;

#[derive(Default)]
pub(crate) struct Codex {
    message: String,
    error: Option<String>,
    total: Option<Value>,
    rollout: Rollout,
}

/// Codex's session file. It has a running count of tokens, while Codex prints its usage only after a success.
#[derive(Default)]
struct Rollout {
    sessions: PathBuf,
    read: u64,
    model: String,
    total: Option<Value>,
}

impl Backend for Codex {
    fn prepare(&mut self, request: &Request, servers: &Servers) -> std::io::Result<Start> {
        let home = request.sandbox.home().join(".codex");
        std::fs::create_dir_all(&home)?;
        self.rollout.sessions = home.join("sessions");
        // Codex's own sandbox cannot start inside atta's.
        let sandbox = match (request.sandbox.is_confined(), request.writes) {
            (true, _) => "danger-full-access",
            (false, true) => "workspace-write",
            (false, false) => "read-only",
        };
        let mut arguments: Vec<String> = FLAGS.split(' ').chain(["-s", sandbox]).map(str::to_owned).collect();
        if !request.agent.model.is_empty() {
            arguments.extend(["-m".to_owned(), request.agent.model.clone()]);
        }
        let skills =
            checkouts_skills(request.checkout).map(|file| table([("path", file.into()), ("enabled", false.into())]));
        let skills = ("skills.config".to_owned(), toml::Value::from(Vec::from_iter(skills)));
        let entries =
            servers.reached.iter().map(|(name, reached)| (format!("mcp_servers.{name}"), server(reached, servers)));
        for (key, value) in entries.chain([skills]) {
            arguments.extend(["-c".to_owned(), format!("{key}={value}")]);
        }
        // Codex prints the end of a rate limit in local time.
        let env = vec![("CODEX_HOME", home.display().to_string()), ("TZ", "UTC".to_owned())];
        Ok(Start { arguments, env, input: request.prompt.whole() })
    }

    fn read_line(&mut self, line: &str) -> Reaction {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        let item = &event["item"];
        self.rollout.catch_up();
        let transcript = match (text(&event["type"]), text(&item["type"])) {
            ("", _) => line.to_owned(),
            ("item.completed", "agent_message") => {
                text(&item["text"]).clone_into(&mut self.message);
                self.message.clone()
            }
            ("item.started", "command_execution") => format!("→ {}", flat(&item["command"])),
            ("item.completed", "command_execution") => format!("← {}", flat(&item["aggregated_output"])),
            ("item.started", "mcp_tool_call") => {
                format!("→ {} {} {}", text(&item["server"]), text(&item["tool"]), flat(&item["arguments"]))
            }
            ("item.completed", "mcp_tool_call") => {
                format!("← {}", flat(if item["error"].is_null() { &item["result"]["content"] } else { &item["error"] }))
            }
            ("item.completed", "file_change") => format!("→ edit {}", flat(&item["changes"])),
            ("error", _) => text(&event["message"]).to_owned(),
            ("turn.completed", _) => {
                self.total = Some(event["usage"].clone());
                String::new()
            }
            ("turn.failed", _) => {
                self.error = Some(text(&event["error"]["message"]).to_owned());
                String::new()
            }
            _ => String::new(),
        };
        Reaction { transcript, finished: self.total.is_some() || self.error.is_some(), ..Reaction::default() }
    }

    fn ended(&mut self) {
        self.rollout.catch_up();
    }

    fn usage(&self) -> (Vec<Usage>, bool) {
        let usage = self.total.as_ref().or(self.rollout.total.as_ref()).map(|total| {
            let (read, written) =
                (total["cached_input_tokens"].as_u64(), total["cache_write_input_tokens"].as_u64().unwrap_or(0));
            Usage {
                model: self.rollout.model.clone(),
                input: total["input_tokens"]
                    .as_u64()
                    .map(|all| all.saturating_sub(read.unwrap_or(0)).saturating_sub(written)),
                output: total["output_tokens"].as_u64(),
                cache_read: read,
                cache_write: Some(written),
                usd: None,
            }
        });
        (usage.into_iter().collect(), self.total.is_some() || (self.error.is_some() && self.rollout.read > 0))
    }

    fn finish(&mut self, ending: Ending, stderr: &str) -> Result<Value, Failure> {
        match (&self.error, &self.total) {
            (Some(said), _) if said.starts_with("Missing environment variable") || said.contains("Missing bearer") => {
                Err(Failure::new(FailureKind::Credential, said))
            }
            (Some(said), _) => Err(classify(said, reset_in(said))),
            (None, Some(_)) => result_in(&self.message),
            (None, None) => Err(crash(ending, stderr)),
        }
    }
}

impl Rollout {
    fn catch_up(&mut self) -> Option<()> {
        let mut file = std::fs::File::open(first_file(&self.sessions, 4)?).ok()?;
        file.seek(SeekFrom::Start(self.read)).ok()?;
        let (mut lines, mut line) = (BufReader::new(file.take(MAX_OUTPUT_BYTES as u64)), String::new());
        while lines.read_line(&mut line).is_ok() && line.ends_with('\n') {
            self.read += line.len() as u64;
            let entry: Value = serde_json::from_str(&std::mem::take(&mut line)).unwrap_or_default();
            let (payload, total) = (&entry["payload"], &entry["payload"]["info"]["total_token_usage"]);
            if entry["type"] == "turn_context" {
                self.model = atta_text::headline(text(&payload["model"]), 100);
            } else if total.is_object() {
                self.total = Some(total.clone());
            }
        }
        Some(())
    }
}

fn table<'a>(entries: impl IntoIterator<Item = (&'a str, toml::Value)>) -> toml::Value {
    toml::Value::Table(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

fn server(reached: &Reached, servers: &Servers) -> toml::Value {
    let own: Vec<(&str, toml::Value)> = match reached {
        Reached::Script(file) => {
            vec![
                ("command", "sh".into()),
                ("args", vec![file.as_str()].into()),
                ("env_vars", servers.inherited.clone().into()),
            ]
        }
        Reached::Remote { url, headers, .. } => {
            let headers = headers.iter().map(|header| (header.name.as_str(), header.variable.as_str().into()));
            vec![("url", url.as_str().into()), ("env_http_headers", table(headers))]
        }
    };
    // Codex waits only for a server that is required.
    let usual = [
        ("required", true.into()),
        ("startup_timeout_sec", 60.into()),
        ("default_tools_approval_mode", "approve".into()),
    ];
    table(own.into_iter().chain(usual))
}

/// Lists the checkout's own skills. Codex loads one whose name is in the prompt, unless that file is switched off.
fn checkouts_skills(checkout: &Path) -> impl Iterator<Item = String> {
    let folders = std::fs::read_dir(checkout.join(".agents/skills")).into_iter().flatten().flatten().take(MOST_SKILLS);
    folders.map(|folder| folder.path().join("SKILL.md").display().to_string())
}

/// Finds the session file, which is in nested folders for the year, the month and the day.
fn first_file(dir: &Path, depth: u32) -> Option<PathBuf> {
    let entry = std::fs::read_dir(dir).ok()?.flatten().min_by_key(std::fs::DirEntry::file_name)?;
    match entry.file_type().ok()? {
        kind if kind.is_dir() && depth > 1 => first_file(&entry.path(), depth - 1),
        kind => kind.is_file().then(|| entry.path()),
    }
}

/// Parses "try again at 3:05 PM." and "Try again at Jan 2nd, 2027 3:05 PM."
fn reset_in(said: &str) -> Option<Duration> {
    let when = said.split_once("ry again at ")?.1.trim_end_matches('.');
    let when = ["st,", "nd,", "rd,", "th,"].iter().fold(when.to_owned(), |when, ending| when.replace(ending, ","));
    let today = || {
        Some(
            TimeZone::UTC
                .to_datetime(jiff::Timestamp::now())
                .date()
                .to_datetime(Time::strptime("%I:%M %p", &when).ok()?),
        )
    };
    let time = DateTime::strptime("%b %d, %Y %I:%M %p", &when).ok().or_else(today)?;
    // Codex leaves out the seconds, so a minute is added.
    until(TimeZone::UTC.to_timestamp(time).ok()?.as_second() + 60)
}
