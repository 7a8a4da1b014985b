//! What a back end must provide: how to start its agent, and how to read the agent's output.

use std::path::Path;

use atta_config::Agent;
use atta_flow::prompt::Prompt;
use atta_net::Proxy;
use atta_sandbox::env::Env;
use atta_sandbox::{Ending, Sandbox};
use atta_text::english;
use atta_wire::{Failure, FailureKind, RunId, Task, Usage, Wishes};
use serde_json::Value;
use tokio::sync::watch;

use crate::mcp::{Place, Server, Servers};

/// One step for an agent to play.
#[derive(Clone)]
pub struct Request<'a> {
    pub agent: &'a Agent,
    pub run: &'a RunId,
    pub flow: &'a str,
    pub step: &'a str,
    pub role: &'a str,
    pub round: u32,
    pub task: &'a Task,
    pub prompt: &'a Prompt,
    pub schema: Value,
    pub writes: bool,
    pub budget_usd: Option<f64>,
    pub checkout: &'a Path,
    /// A folder outside the checkout, which holds the prompt and its attachments.
    pub scratch: &'a Path,
    pub sandbox: &'a Sandbox,
    /// This is `None` if the network is open.
    pub proxy: Option<&'a Proxy>,
    /// These are the variables that agents share with checks.
    pub env: Env,
    pub servers: &'a [Server],
    /// This is `None` if no server is a program.
    pub servers_place: Option<Place>,
    pub wishes: watch::Receiver<Wishes>,
    /// The number of the last steer that the prompt has.
    pub last_steer: u32,
}

impl Request<'_> {
    /// Returns a message with the steers after the one numbered `last`, and the number of the newest.
    pub fn new_steers(&self, last: u32) -> Option<(String, u32)> {
        let wishes = self.wishes.borrow();
        let new = Vec::from_iter(wishes.steers.iter().filter(|steer| steer.steer > last));
        let steers = Vec::from_iter(new.iter().map(|steer| &steer.text));
        new.last().map(|newest| (english!("steering.to_session", steers), newest.steer))
    }
}

pub(crate) trait Backend: Send {
    fn prepare(&mut self, request: &Request, servers: &Servers) -> std::io::Result<Start>;
    fn read_line(&mut self, line: &str) -> Reaction;
    /// Returns true if the agent reads replies on its standard input. Such an agent does not exit by itself.
    fn is_interactive(&self) -> bool {
        false
    }
    /// Returns the input that gives the agent a person's message. Returns `None` if it takes none while it works.
    fn steer(&mut self, _message: String) -> Option<String> {
        None
    }
    /// Returns true if the agent stops by itself when its budget is spent.
    fn enforces_budget(&self) -> bool {
        false
    }
    /// The session calls this when the agent's process has ended, for any reason.
    fn ended(&mut self) {}
    /// Returns the usage so far, and whether it is complete.
    fn usage(&self) -> (Vec<Usage>, bool);
    /// Returns the result that the agent gave. The caller validates it.
    fn finish(&mut self, ending: Ending, stderr: &str) -> Result<Value, Failure>;
}

#[derive(Default)]
pub(crate) struct Start {
    /// These arguments follow the agent's own command.
    pub arguments: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    pub input: String,
}

#[derive(Default)]
pub(crate) struct Reaction {
    /// Text to write to the agent's standard input.
    pub reply: Option<String>,
    /// Text for the run's transcript.
    pub transcript: String,
    /// The agent has given its result. Further output can set this to false again.
    pub finished: bool,
    /// A failure that the agent will not recover from, so the session ends at once.
    pub fatal: Option<Failure>,
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Shortens a value to one line for a transcript.
pub(crate) fn flat(value: &Value) -> String {
    atta_text::headline(&value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\n', " ⏎ ")), 1000)
}

/// The failure of an agent that ended without a result.
pub(crate) fn crash(ending: Ending, stderr: &str) -> Failure {
    let code = if let Ending::Exited(code) = ending { code } else { 0 };
    Failure::new(FailureKind::Crash, format!("the agent exited with status {code}\n{stderr}").trim_end())
}
