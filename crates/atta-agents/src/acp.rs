//! Any agent that speaks version 1 of the Agent Client Protocol: JSON-RPC, a message on each line.

use atta_sandbox::Ending;
use atta_wire::{Failure, FailureKind, Usage};
use serde_json::{Value, json};

use crate::session::crash;
use crate::wording::{classify, result_in};
use crate::{Backend, Heard, Request, Start, flat, text};

pub(crate) const ENV: &[&str] = &["OPENCODE_*", "GEMINI_*"];

const AUTH_REQUIRED: i64 = -32000;
const NO_SUCH_METHOD: i64 = -32601;
/// One request is out at a time, and its id says which.
const INITIALIZE: u64 = 1;
const NEW_SESSION: u64 = 2;
const SET_MODEL: u64 = 3;
const PROMPT: u64 = 4;

#[derive(Default)]
pub(crate) struct Acp {
    checkout: String,
    prompt: String,
    model: String,
    /// Where there is no sandbox, a reading role is at least refused the edits that it asks for.
    refuses_edits: bool,
    /// OpenCode counts only the last request's tokens.
    counts_last_request: bool,
    used_tools: bool,
    session: Value,
    message: String,
    message_id: Value,
    usd: Option<f64>,
    answer: Option<Result<Value, Failure>>,
}

fn line(mut message: Value) -> Option<String> {
    message["jsonrpc"] = "2.0".into();
    Some(format!("{message}\n"))
}

fn call(id: u64, method: &str, params: Value) -> Option<String> {
    line(json!({"id": id, "method": method, "params": params}))
}

impl Backend for Acp {
    fn prepare(&mut self, request: &Request) -> std::io::Result<Start> {
        (self.checkout, self.prompt) = (request.checkout.display().to_string(), request.prompt.whole());
        (self.model, self.refuses_edits) =
            (request.agent.model.clone(), !request.writes && !request.cell.is_confined());
        let client = json!({"name": "atta", "version": env!("CARGO_PKG_VERSION")});
        let hello = call(
            INITIALIZE,
            "initialize",
            json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client}),
        );
        // OpenCode would run the commands that the repository's settings name.
        let env =
            vec![("OPENCODE_DISABLE_PROJECT_CONFIG", "1".to_owned()), ("OPENCODE_DISABLE_AUTOUPDATE", "1".to_owned())];
        Ok(Start { arguments: Vec::new(), env, input: hello.unwrap_or_default(), converses: true })
    }

    fn hear(&mut self, said: &str) -> Heard {
        let message: Value = serde_json::from_str(said).unwrap_or_default();
        let (id, mut heard) = (&message["id"], Heard::default());
        match text(&message["method"]) {
            "session/update" => heard.transcript = self.update(&message["params"]["update"]),
            "session/request_permission" => {
                heard.reply = line(json!({"id": id, "result": {"outcome": self.permit(&message["params"])}}))
            }
            "" if id.is_null() => heard.transcript = said.to_owned(),
            "" if message["error"].is_object() => self.answer = Some(Err(failure(id, &message["error"]))),
            "" => heard.reply = self.answered(id.as_u64().unwrap_or(0), &message["result"]),
            _ if id.is_null() => {}
            _ => {
                heard.reply =
                    line(json!({"id": id, "error": {"code": NO_SUCH_METHOD, "message": "atta offers no such method"}}))
            }
        }
        if self.answer.is_some() {
            (heard.finished, heard.transcript) = (true, self.message.clone());
        }
        heard
    }

    fn usage(&self) -> (Vec<Usage>, bool) {
        let used = self.answer.iter().flatten().next().map_or(&Value::Null, |answer| &answer["usage"]);
        let input = used["inputTokens"].as_u64();
        let cached = |key: &str| used[key].as_u64().or(input.and(Some(0)));
        let usage = Usage {
            model: self.model.clone(),
            input,
            output: used["outputTokens"].as_u64(),
            cache_read: cached("cachedReadTokens"),
            cache_write: cached("cachedWriteTokens"),
            usd: self.usd,
        };
        let turned_away = matches!(self.answer, Some(Err(_))) && !self.used_tools && self.message.is_empty();
        let whole = turned_away || (input.is_some() && !(self.counts_last_request && self.used_tools));
        (Vec::from_iter((!turned_away && (input.is_some() || self.usd.is_some())).then_some(usage)), whole)
    }

    fn finish(&mut self, ending: Ending, stderr: &str) -> Result<Value, Failure> {
        match self.answer.clone().transpose()? {
            Some(answer) if answer["stopReason"] == "end_turn" => result_in(&self.message),
            Some(answer) => Err(Failure::new(
                FailureKind::InvalidResult,
                format!("the agent stopped early: {}", answer["stopReason"]),
            )),
            None => Err(crash(if let Ending::Exited(code) = ending { code } else { 0 }, stderr)),
        }
    }
}

impl Acp {
    /// The next request, if there is one.
    fn answered(&mut self, id: u64, result: &Value) -> Option<String> {
        match id {
            INITIALIZE => {
                self.counts_last_request = result["agentInfo"]["name"] == "OpenCode";
                return call(NEW_SESSION, "session/new", json!({"cwd": self.checkout, "mcpServers": []}));
            }
            NEW_SESSION => {
                self.session = result["sessionId"].clone();
                let mut options = result["configOptions"].as_array().into_iter().flatten();
                let option = options.find(|option| option["category"] == "model");
                let current =
                    text(option.map_or(&result["models"]["currentModelId"], |option| &option["currentValue"]));
                match option {
                    _ if self.model.is_empty() || self.model == current => current.clone_into(&mut self.model),
                    Some(option) => {
                        let params = json!({"sessionId": self.session, "configId": option["id"], "value": self.model});
                        return call(SET_MODEL, "session/set_config_option", params);
                    }
                    None => {
                        return call(
                            SET_MODEL,
                            "session/set_model",
                            json!({"sessionId": self.session, "modelId": self.model}),
                        );
                    }
                }
            }
            SET_MODEL => {}
            PROMPT => {
                self.answer = Some(Ok(result.clone()));
                return None;
            }
            _ => return None,
        }
        let prompt = [json!({"type": "text", "text": std::mem::take(&mut self.prompt)})];
        call(PROMPT, "session/prompt", json!({"sessionId": self.session, "prompt": prompt}))
    }

    fn update(&mut self, update: &Value) -> String {
        match (text(&update["sessionUpdate"]), text(&update["status"])) {
            ("agent_message_chunk", _) => {
                let another = std::mem::replace(&mut self.message_id, update["messageId"].clone()) != self.message_id;
                let earlier = if another { std::mem::take(&mut self.message) } else { String::new() };
                self.message += text(&update["content"]["text"]);
                earlier
            }
            ("tool_call", _) => {
                self.used_tools = true;
                format!("{}\n→ {}", std::mem::take(&mut self.message), flat(&update["title"])).trim_start().to_owned()
            }
            ("tool_call_update", "completed" | "failed") => {
                format!("← {}: {}", text(&update["title"]), flat(&update["content"][0]["content"]["text"]))
            }
            ("usage_update", _) if update["cost"]["currency"] == "USD" => {
                self.usd = update["cost"]["amount"].as_f64();
                String::new()
            }
            _ => String::new(),
        }
    }

    /// Nobody is there to ask, and the sandbox is what confines the agent.
    fn permit(&self, asked: &Value) -> Value {
        let edits = ["edit", "delete", "move"].contains(&text(&asked["toolCall"]["kind"]));
        let wanted = if edits && self.refuses_edits { "reject" } else { "allow" };
        let options = asked["options"].as_array().into_iter().flatten();
        let fitting = options.filter(|option| text(&option["kind"]).starts_with(wanted));
        match fitting.max_by_key(|option| text(&option["kind"]).ends_with("once")) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        }
    }
}

fn failure(id: &Value, error: &Value) -> Failure {
    let said = format!("{} {}", text(&error["message"]), text(&error["data"]["details"]));
    match id.as_u64() {
        Some(PROMPT) => classify(said.trim(), None),
        _ if error["code"] == AUTH_REQUIRED => Failure::new(FailureKind::Credential, said.trim()),
        Some(SET_MODEL) => {
            Failure::new(FailureKind::Unavailable, format!("the agent does not take that model: {said}"))
        }
        _ => Failure::new(FailureKind::Unavailable, format!("the agent opened no session: {said}")),
    }
}
