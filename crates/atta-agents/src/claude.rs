//! Claude Code, in print mode, with the checkout's hooks, settings, skills and MCP servers switched off.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use atta_sandbox::Ending;
use atta_text::{english, headline};
use atta_wire::{Failure, FailureKind, Usage};
use serde_json::{Value, json};

use crate::backend::{Backend, Reaction, Request, Start, crash, flat, text};
use crate::mcp::{Header, Servers};
use crate::wording::{classify, refusal, until};

const FLAGS: &[&str] = &[
    "-p",
    "--input-format",
    "stream-json",
    "--replay-user-messages",
    "--output-format",
    "stream-json",
    "--verbose",
    "--no-session-persistence",
    "--setting-sources",
    "",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--permission-mode",
    "dontAsk",
];
/// Without an allow rule, Bash runs only commands that read, such as `git log`.
const READING: &[&str] = &["--tools", "Read,Grep,Glob,Bash"];
const WRITING: &[&str] = &["--tools", "Read,Grep,Glob,Edit,Write,Bash"];
const ALLOWED_FOR_WRITING: [&str; 2] = ["Edit(./**)", "Bash"];
/// The CLI waits for a usage limit for up to six hours. A longer wait than this is left to the colony, which frees the slot.
const LONGEST_RETRY: Duration = Duration::from_secs(180);

#[derive(Default)]
pub(crate) struct Claude {
    result: Option<Value>,
    /// The usage of each model, summed over the replies so far. Its output counts are too low.
    running: BTreeMap<String, Usage>,
    counted: BTreeSet<String>,
    /// The time at which a subscription's limit resets, in seconds since the Unix epoch.
    resets_at: Option<i64>,
    /// The provider rejected every request, so the session used no tokens.
    rejected: bool,
    /// How many messages atta has sent.
    sent: u32,
    /// The ids of the steers that the CLI has queued, and not yet shown to the model.
    queued: BTreeSet<String>,
}

impl Backend for Claude {
    fn prepare(&mut self, request: &Request, servers: &Servers) -> std::io::Result<Start> {
        let system = request.scratch.join("system.md");
        std::fs::write(&system, &request.prompt.standing)?;
        let mut arguments: Vec<String> =
            FLAGS.iter().chain(if request.writes { WRITING } else { READING }).map(|flag| (*flag).to_owned()).collect();
        let mut option = |name: &str, value: String| arguments.extend([name.to_owned(), value]);
        let allowed = ALLOWED_FOR_WRITING.iter().filter(|_| request.writes).map(|tool| (*tool).to_owned());
        let allowed = Vec::from_iter(allowed.chain(servers.reached.keys().map(|name| format!("mcp__{name}"))));
        if !allowed.is_empty() {
            option("--allowedTools", allowed.join(","));
        }
        if !servers.reached.is_empty() {
            let file = request.scratch.join("mcp.json");
            std::fs::write(&file, json!({"mcpServers": servers.as_json(Header::reference)}).to_string())?;
            option("--mcp-config", file.display().to_string());
        }
        option("--add-dir", request.scratch.display().to_string());
        option("--system-prompt-file", system.display().to_string());
        option("--json-schema", request.schema.to_string());
        if !request.agent.model.is_empty() {
            option("--model", request.agent.model.clone());
        }
        if let Some(usd) = request.budget_usd {
            option("--max-budget-usd", format!("{:.6}", usd.max(1e-6)));
        }
        let mut env = vec![
            ("CLAUDE_CODE_TMPDIR", request.sandbox.tmp().display().to_string()),
            ("DISABLE_AUTOUPDATER", "1".to_owned()),
        ];
        if request.sandbox.is_confined() {
            env.push(("CLAUDE_CONFIG_DIR", request.sandbox.home().join(".claude").display().to_string()));
        }
        Ok(Start { arguments, env, input: self.message(&request.prompt.brief).1 })
    }

    fn is_interactive(&self) -> bool {
        true
    }

    /// The CLI shows the message to the model after the next tool call, or else in a turn of its own.
    fn steer(&mut self, message: String) -> Option<String> {
        let (id, line) = self.message(&message);
        self.queued.insert(id);
        Some(line)
    }

    fn enforces_budget(&self) -> bool {
        true
    }

    fn read_line(&mut self, line: &str) -> Reaction {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        let mut reaction = Reaction::default();
        match (text(&event["type"]), text(&event["subtype"])) {
            ("", _) => reaction.transcript = line.to_owned(),
            ("user", _) if event["isReplay"] == true => _ = self.queued.remove(text(&event["uuid"])),
            ("assistant" | "user", _) => {
                self.count(&event["message"]);
                let blocks = event["message"]["content"].as_array().into_iter().flatten();
                reaction.transcript = blocks.filter_map(describe).collect::<Vec<_>>().join("\n");
            }
            ("system", "init") => {
                let is_down = |server: &&Value| ["failed", "needs-auth"].contains(&text(&server["status"]));
                reaction.fatal = event["mcp_servers"].as_array().into_iter().flatten().find(is_down).map(|server| {
                    let (name, status) = (text(&server["name"]), text(&server["status"]));
                    Failure::new(FailureKind::Crash, english!("team.server_down", name, status))
                });
            }
            ("system", "api_retry") => {
                reaction.transcript =
                    format!("the model request failed ({}); retry {}", text(&event["error"]), event["attempt"]);
                // The CLI would retry for three minutes. That is worth waiting for only if the session has work to
                // lose. The first retry is always allowed, because it may refresh a login.
                let kind = refused_as(&event["error_status"]);
                let futile = kind == Some(FailureKind::Credential) || self.running.is_empty();
                let reset = event["usage_limit"]["resets_at"].as_i64().and_then(until);
                let gives_up = (futile && event["attempt"].as_u64() > Some(1)) || reset > Some(LONGEST_RETRY);
                reaction.fatal = kind.or(reset.map(|_| FailureKind::RateLimit)).filter(|_| gives_up).map(|kind| {
                    let delay =
                        event["retry_delay_ms"].as_u64().map(Duration::from_millis).filter(|delay| delay.as_secs() > 2);
                    refusal(
                        kind,
                        &format!("the model request failed ({} {})", event["error_status"], text(&event["error"])),
                        reset.or(delay),
                    )
                });
                self.rejected = reaction.fatal.is_some() && self.running.is_empty();
            }
            ("rate_limit_event", _) => {
                // With paid extra usage, requests go on although the subscription's own limit rejects them.
                let limit = &event["rate_limit_info"];
                let blocks = limit["status"] == "rejected" && limit["isUsingOverage"] != true;
                self.resets_at = limit["resetsAt"].as_i64().filter(|_| blocks);
            }
            // Another turn follows, and its result has the usage of all turns.
            ("result", _) if !self.queued.is_empty() && event["is_error"] != true => {}
            ("result", _) => self.result = Some(event),
            _ => {}
        }
        Reaction { finished: self.result.is_some(), ..reaction }
    }

    fn usage(&self) -> (Vec<Usage>, bool) {
        let Some(models) = self.result.as_ref().and_then(|result| result["modelUsage"].as_object()) else {
            return (self.running.values().cloned().collect(), self.rejected);
        };
        let usage = |(model, used): (&String, &Value)| Usage {
            model: model.clone(),
            input: used["inputTokens"].as_u64(),
            output: used["outputTokens"].as_u64(),
            cache_read: used["cacheReadInputTokens"].as_u64(),
            cache_write: used["cacheCreationInputTokens"].as_u64(),
            usd: used["costUSD"].as_f64().filter(|_| used["costBasis"] != "unknown"),
        };
        (models.iter().map(usage).collect(), true)
    }

    fn finish(&mut self, ending: Ending, stderr: &str) -> Result<Value, Failure> {
        let Some(result) = &self.result else {
            return Err(crash(ending, stderr));
        };
        let errors = result["errors"].as_array().into_iter().flatten();
        let said = headline(&errors.chain([&result["result"]]).map(text).collect::<Vec<_>>().join(" "), 500);
        let (reset, failed) = (self.resets_at.and_then(until), result["is_error"] == true);
        match text(&result["subtype"]) {
            _ if result["structured_output"].is_object() => Ok(result["structured_output"].clone()),
            _ if result["api_error"] == "no_credential" => Err(Failure::new(FailureKind::Credential, said)),
            "error_max_budget_usd" => Err(Failure::new(FailureKind::Budget, said)),
            "error_max_structured_output_retries" => Err(Failure::new(FailureKind::InvalidResult, said)),
            "success" if failed => Err(refused_as(&result["api_error_status"]).map_or_else(
                || classify(&said, reset),
                |kind| refusal(kind, &said, reset.filter(|_| kind == FailureKind::RateLimit)),
            )),
            "success" => Err(Failure::new(
                FailureKind::InvalidResult,
                "the agent ended without giving its result through StructuredOutput",
            )),
            other => Err(Failure::new(FailureKind::Crash, format!("{other}: {said}"))),
        }
    }
}

impl Claude {
    /// Returns the id and the line of a user's message. The CLI repeats the id when the model gets the message.
    fn message(&mut self, content: &str) -> (String, String) {
        self.sent += 1;
        let id = format!("00000000-0000-4000-8000-{:012}", self.sent);
        let message = json!({"type": "user", "uuid": id, "message": {"role": "user", "content": content}});
        (id, format!("{message}\n"))
    }

    /// Counts a reply once. It arrives as one event for each of its blocks, all with the same id and usage.
    fn count(&mut self, message: &Value) {
        let (model, used) = (text(&message["model"]), &message["usage"]);
        if !used.is_object() || model == "<synthetic>" || !self.counted.insert(text(&message["id"]).to_owned()) {
            return;
        }
        let usage = self
            .running
            .entry(model.to_owned())
            .or_insert_with(|| Usage { model: model.to_owned(), ..Usage::default() });
        for (total, key) in [
            (&mut usage.input, "input_tokens"),
            (&mut usage.output, "output_tokens"),
            (&mut usage.cache_read, "cache_read_input_tokens"),
            (&mut usage.cache_write, "cache_creation_input_tokens"),
        ] {
            *total = Some(total.unwrap_or(0).saturating_add(used[key].as_u64().unwrap_or(0)));
        }
    }
}

fn refused_as(status: &Value) -> Option<FailureKind> {
    match status.as_u64()? {
        401 | 403 => Some(FailureKind::Credential),
        429 => Some(FailureKind::RateLimit),
        500.. => Some(FailureKind::Overload),
        _ => None,
    }
}

fn describe(block: &Value) -> Option<String> {
    match text(&block["type"]) {
        "text" => Some(text(&block["text"]).to_owned()),
        "tool_use" => Some(format!("→ {} {}", text(&block["name"]), flat(&block["input"]))),
        "tool_result" => Some(format!("← {}", flat(&block["content"]))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_an_hour() -> i64 {
        jiff::Timestamp::now().as_second() + 3600
    }

    fn waits_about_an_hour(failure: &Failure) -> bool {
        (3_500_000..=3_600_000).contains(&failure.retry_millis)
    }

    #[test]
    fn a_subscriptions_reset_time_counts_only_while_its_limit_is_the_cause() {
        let limit = |status, overage| json!({ "status": status, "isUsingOverage": overage, "resetsAt": in_an_hour() });
        for (limits, status, waits) in [
            (vec![limit("rejected", false)], 429, true),
            (vec![limit("rejected", false)], 529, false),
            (vec![limit("rejected", false)], 401, false),
            (vec![limit("rejected", true)], 429, false),
            (vec![limit("rejected", false), limit("allowed", false)], 429, false),
        ] {
            let mut claude = Claude::default();
            for limit in &limits {
                claude.read_line(&json!({ "type": "rate_limit_event", "rate_limit_info": limit }).to_string());
            }
            let result =
                json!({ "type": "result", "subtype": "success", "is_error": true, "api_error_status": status });
            claude.read_line(&result.to_string());
            let failure = claude.finish(Ending::Exited(1), "").unwrap_err();
            assert_eq!(waits_about_an_hour(&failure), waits, "{limits:?} {status}");
        }
    }

    #[test]
    fn a_result_counts_only_once_the_model_has_seen_every_steer() {
        let mut claude = Claude::default();
        let mut steer: Value = serde_json::from_str(&claude.steer("Use tabs.".into()).unwrap()).unwrap();
        let result = json!({ "type": "result", "subtype": "success", "structured_output": {} }).to_string();
        assert!(!claude.read_line(&result).finished);
        steer["isReplay"] = true.into();
        assert!(!claude.read_line(&steer.to_string()).finished);
        assert!(claude.read_line(&result).finished);
    }

    #[test]
    fn a_retry_that_waits_for_a_usage_limit_ends_the_session_until_the_reset() {
        let mut retry = json!({ "type": "system", "subtype": "api_retry", "attempt": 1, "error_status": 429 });
        assert!(Claude::default().read_line(&retry.to_string()).fatal.is_none());
        retry["usage_limit"] = json!({ "resets_at": in_an_hour() });
        let failure = Claude::default().read_line(&retry.to_string()).fatal.unwrap();
        assert!(failure.kind() == FailureKind::RateLimit && waits_about_an_hour(&failure), "{failure:?}");
    }
}
