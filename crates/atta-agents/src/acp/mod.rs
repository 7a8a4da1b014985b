//! Any agent that speaks version 1 of the Agent Client Protocol (ACP): JSON-RPC with one message on each line.
//!
//! Real agents differ from the schema. So each part of a message is read separately, and a part that cannot be read is
//! skipped.

use std::path::PathBuf;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::rpc::JsonRpcMessage;
use agent_client_protocol_schema::v1::{
    self as acp, AGENT_METHOD_NAMES as AGENT, CLIENT_METHOD_NAMES as CLIENT, ContentBlock, PermissionOptionKind,
    RequestId, RequestPermissionOutcome, SessionUpdate, StopReason, ToolCallStatus, ToolKind,
};
use atta_sandbox::Ending;
use atta_wire::{Failure, FailureKind, Usage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::backend::{Backend, Reaction, Request, Start, crash, flat, text};
use crate::mcp::{Reached, Servers};
use crate::wording::{classify, result_in};

/// The requests that atta sends, in order. Only one is open at a time, and its id is this number.
#[derive(Clone, Copy, Default, PartialEq)]
enum Call {
    #[default]
    Initialize = 1,
    NewSession,
    SetModel,
    Prompt,
}

#[derive(Default)]
pub(crate) struct Acp {
    checkout: PathBuf,
    /// The text of the next turn. While a turn is open, it has only people's steers.
    prompt: String,
    model: String,
    servers: Vec<acp::McpServer>,
    /// Without a sandbox, a reading role is at least refused the edits that it asks permission for.
    refuses_edits: bool,
    /// OpenCode counts only the tokens of the last request to the model.
    counts_last_request: bool,
    used_tools: bool,
    /// A steer has ended a turn, and `tokens` has only the last one.
    was_steered: bool,
    open_call: Call,
    session: String,
    message: String,
    message_id: Option<acp::MessageId>,
    usd: Option<f64>,
    tokens: Option<Tokens>,
    /// The reason why the turn ended, as the agent wrote it.
    ending: Option<Result<Value, Failure>>,
}

/// The token counts of a turn. They are not yet a stable part of the protocol.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    input_tokens: u64,
    output_tokens: Option<u64>,
    cached_read_tokens: Option<u64>,
    cached_write_tokens: Option<u64>,
}

/// Reads a part of a message. It first fills in the fields that the schema requires but that atta can do without.
fn read<T: DeserializeOwned>(part: &Value) -> Option<T> {
    let mut part = part.clone();
    if let Some(fields) = part.as_object_mut() {
        for name in ["toolCallId", "title", "name", "version", "message"] {
            fields.entry(name).or_insert_with(|| "".into());
        }
        for name in ["used", "size", "code"] {
            fields.entry(name).or_insert_with(|| 0.into());
        }
    }
    serde_json::from_value(part).ok()
}

fn read_each<T: DeserializeOwned>(list: &Value) -> impl Iterator<Item = T> {
    list.as_array().into_iter().flatten().filter_map(read)
}

fn line(message: impl Serialize) -> Option<String> {
    Some(serde_json::to_string(&JsonRpcMessage::wrap(message)).ok()? + "\n")
}

fn text_of(block: &ContentBlock) -> &str {
    if let ContentBlock::Text(content) = block { &content.text } else { "" }
}

fn server(name: &str, reached: &Reached) -> acp::McpServer {
    match reached {
        Reached::Script(file) => {
            acp::McpServer::Stdio(acp::McpServerStdio::new(name, "/bin/sh").args(vec![file.clone()]))
        }
        Reached::Remote { url, headers, is_sse } => {
            let headers = headers.iter().map(|header| acp::HttpHeader::new(&header.name, &header.value)).collect();
            match is_sse {
                true => acp::McpServer::Sse(acp::McpServerSse::new(name, url).headers(headers)),
                false => acp::McpServer::Http(acp::McpServerHttp::new(name, url).headers(headers)),
            }
        }
    }
}

impl Backend for Acp {
    fn prepare(&mut self, request: &Request, servers: &Servers) -> std::io::Result<Start> {
        (self.checkout, self.prompt) = (request.checkout.display().to_string().into(), request.prompt.whole());
        (self.model, self.refuses_edits) =
            (request.agent.model.clone(), !request.writes && !request.sandbox.is_confined());
        let client = acp::Implementation::new("atta", env!("CARGO_PKG_VERSION"));
        let hello = acp::InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        self.servers = servers.reached.iter().map(|(name, reached)| server(name, reached)).collect();
        // By default, OpenCode runs the commands that the checkout's settings name, and loads its skills.
        let switches =
            ["OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_DISABLE_EXTERNAL_SKILLS", "OPENCODE_DISABLE_AUTOUPDATE"];
        let env = switches.map(|name| (name, "1".to_owned())).into();
        let input = self.call(Call::Initialize, AGENT.initialize, hello).unwrap_or_default();
        Ok(Start { arguments: Vec::new(), env, input })
    }

    fn is_interactive(&self) -> bool {
        true
    }

    /// The protocol takes no message during a turn, so the turn is cancelled, and the same session gets another.
    fn steer(&mut self, message: String) -> Option<String> {
        let must_cancel = self.open_call == Call::Prompt && self.prompt.is_empty();
        self.prompt += &(message + "\n\n");
        let params = Some(acp::CancelNotification::new(self.session.clone()));
        let cancel = line(acp::Notification { method: AGENT.session_cancel.into(), params });
        Some(cancel.filter(|_| must_cancel).unwrap_or_default())
    }

    fn read_line(&mut self, said: &str) -> Reaction {
        let message: Value = serde_json::from_str(said).unwrap_or_default();
        let (params, mut reaction) = (&message["params"], Reaction::default());
        let id = read(&message["id"]).unwrap_or(RequestId::Null);
        match (message["method"].as_str(), id) {
            (Some(method), _) if method == CLIENT.session_update => {
                reaction.transcript = read(&params["update"]).map(|update| self.update(update)).unwrap_or_default();
            }
            (Some(_), RequestId::Null) => {}
            (Some(method), id) => {
                let answer = (method == CLIENT.session_request_permission).then(|| self.permit(params));
                reaction.reply = line(acp::Response::new(id, answer.ok_or_else(acp::Error::method_not_found)));
            }
            (None, RequestId::Null) => reaction.transcript = said.to_owned(),
            // Some agents answer a cancelled turn with an error.
            (None, _) if self.open_call == Call::Prompt && !self.prompt.is_empty() => {
                (self.was_steered, reaction.transcript) = (true, std::mem::take(&mut self.message));
                reaction.reply = self.send_prompt();
            }
            (None, id) => match read::<acp::Error>(&message["error"]) {
                Some(error) => self.ending = Some(Err(self.failure(&error))),
                None if id == RequestId::Number(self.open_call as i64) => {
                    reaction.reply = self.answered(&message["result"])
                }
                None => {}
            },
        }
        if self.ending.is_some() {
            (reaction.finished, reaction.transcript) = (true, self.message.clone());
        }
        reaction
    }

    fn usage(&self) -> (Vec<Usage>, bool) {
        let tokens = self.tokens;
        let usage = Usage {
            model: self.model.clone(),
            input: tokens.map(|tokens| tokens.input_tokens),
            output: tokens.and_then(|tokens| tokens.output_tokens),
            cache_read: tokens.map(|tokens| tokens.cached_read_tokens.unwrap_or(0)),
            cache_write: tokens.map(|tokens| tokens.cached_write_tokens.unwrap_or(0)),
            usd: self.usd,
        };
        let rejected = matches!(self.ending, Some(Err(_))) && !self.used_tools && self.message.is_empty();
        let whole =
            rejected || (tokens.is_some() && !self.was_steered && !(self.counts_last_request && self.used_tools));
        (Vec::from_iter((!rejected && (tokens.is_some() || self.usd.is_some())).then_some(usage)), whole)
    }

    fn finish(&mut self, ending: Ending, stderr: &str) -> Result<Value, Failure> {
        match self.ending.clone().transpose()? {
            Some(reason) if read(&reason) == Some(StopReason::EndTurn) => result_in(&self.message),
            Some(reason) => Err(Failure::new(FailureKind::InvalidResult, format!("the agent stopped early: {reason}"))),
            None => Err(crash(ending, stderr)),
        }
    }
}

impl Acp {
    fn call(&mut self, call: Call, method: &str, params: impl Serialize) -> Option<String> {
        self.open_call = call;
        line(acp::Request { id: RequestId::Number(call as i64), method: method.into(), params: Some(params) })
    }

    /// Takes the result of the open call, and returns the next request if there is one.
    fn answered(&mut self, result: &Value) -> Option<String> {
        match self.open_call {
            Call::Initialize => {
                let agent: Option<acp::Implementation> = read(&result["agentInfo"]);
                self.counts_last_request = agent.is_some_and(|agent| agent.name == "OpenCode");
                let request = acp::NewSessionRequest::new(self.checkout.clone()).mcp_servers(self.servers.clone());
                self.call(Call::NewSession, AGENT.session_new, request)
            }
            Call::NewSession => self.opened(result),
            Call::SetModel => self.send_prompt(),
            Call::Prompt => {
                (self.tokens, self.ending) = (read(&result["usage"]), Some(Ok(result["stopReason"].clone())));
                None
            }
        }
    }

    /// Selects the model if the session has another one, and otherwise sends the prompt.
    fn opened(&mut self, result: &Value) -> Option<String> {
        let Some(session) = read::<acp::NewSessionResponse>(result) else {
            self.ending = Some(Err(Failure::new(FailureKind::Unavailable, "the agent gave its session no id")));
            return None;
        };
        self.session = session.session_id.to_string();
        let option =
            session.config_options.into_iter().flatten().find_map(|option| match (option.category, option.kind) {
                (Some(acp::SessionConfigOptionCategory::Model), acp::SessionConfigKind::Select(select)) => {
                    Some((option.id, select.current_value.to_string()))
                }
                _ => None,
            });
        // Older agents have `models` and `session/set_model`, which the protocol has since replaced with an option.
        let current = option.as_ref().map_or(text(&result["models"]["currentModelId"]), |(_, current)| current);
        if self.model.is_empty() || self.model == current {
            current.clone_into(&mut self.model);
            return self.send_prompt();
        }
        match option {
            Some((id, _)) => {
                let request = acp::SetSessionConfigOptionRequest::new(session.session_id, id, self.model.as_str());
                self.call(Call::SetModel, AGENT.session_set_config_option, request)
            }
            None => self.call(
                Call::SetModel,
                "session/set_model",
                json!({"sessionId": self.session, "modelId": self.model}),
            ),
        }
    }

    fn send_prompt(&mut self) -> Option<String> {
        let request = acp::PromptRequest::new(self.session.clone(), vec![std::mem::take(&mut self.prompt).into()]);
        self.call(Call::Prompt, AGENT.session_prompt, request)
    }

    /// Returns what the transcript should show.
    fn update(&mut self, update: SessionUpdate) -> String {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                let is_new = std::mem::replace(&mut self.message_id, chunk.message_id) != self.message_id;
                let earlier = if is_new { std::mem::take(&mut self.message) } else { String::new() };
                self.message += text_of(&chunk.content);
                earlier
            }
            SessionUpdate::ToolCall(call) => {
                self.used_tools = true;
                format!("{}\n→ {}", std::mem::take(&mut self.message), flat(&call.title.into())).trim_start().to_owned()
            }
            SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate { fields, .. })
                if matches!(fields.status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed)) =>
            {
                let output = match fields.content.iter().flatten().next() {
                    Some(acp::ToolCallContent::Content(first)) => text_of(&first.content),
                    _ => "",
                };
                format!("← {}: {}", fields.title.as_deref().unwrap_or_default(), flat(&output.into()))
            }
            SessionUpdate::UsageUpdate(acp::UsageUpdate { cost: Some(cost), .. }) if cost.currency == "USD" => {
                self.usd = Some(cost.amount);
                String::new()
            }
            _ => String::new(),
        }
    }

    /// Allows a tool call, because nobody is there to ask and the sandbox confines the agent. See `refuses_edits`.
    fn permit(&self, request: &Value) -> acp::RequestPermissionResponse {
        let kind = read::<acp::ToolCallUpdate>(&request["toolCall"]).and_then(|call| call.fields.kind);
        let wanted =
            match self.refuses_edits && matches!(kind, Some(ToolKind::Edit | ToolKind::Delete | ToolKind::Move)) {
                true => [PermissionOptionKind::RejectOnce, PermissionOptionKind::RejectAlways],
                false => [PermissionOptionKind::AllowOnce, PermissionOptionKind::AllowAlways],
            };
        let offered = |kind| read_each::<acp::PermissionOption>(&request["options"]).find(|option| option.kind == kind);
        acp::RequestPermissionResponse::new(match wanted.into_iter().find_map(offered) {
            Some(option) => RequestPermissionOutcome::Selected(acp::SelectedPermissionOutcome::new(option.option_id)),
            None => RequestPermissionOutcome::Cancelled,
        })
    }

    fn failure(&self, error: &acp::Error) -> Failure {
        let details = error.data.as_ref().map_or("", |data| text(&data["details"]));
        let said = format!("{} {details}", error.message);
        let unavailable = |what| Failure::new(FailureKind::Unavailable, format!("{what}: {said}"));
        match self.open_call {
            Call::Prompt => classify(said.trim(), None),
            _ if error.code == acp::ErrorCode::AuthRequired => Failure::new(FailureKind::Credential, said.trim()),
            Call::SetModel => unavailable("the agent does not accept that model"),
            Call::Initialize | Call::NewSession => unavailable("the agent did not open a session"),
        }
    }
}

#[cfg(test)]
mod tests;
