//! The programs that play roles. Each back end says how to start one and how to read what it prints.

mod claude;
mod command;
mod pricing;
mod session;

use std::path::{Path, PathBuf};

use atta_config::{Agent, AgentKind, Config};
use atta_flow::prompt::Prompt;
use atta_sandbox::Ending;
use atta_sandbox::env::{Env, allowed};
use atta_wire::{Failure, Problem, Task, Usage};
use serde_json::Value;
pub use session::{Outcome, Watcher, play};

/// One step for an agent to play.
pub struct Request<'a> {
    pub agent: &'a Agent,
    pub run: &'a str,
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
    /// Outside the checkout. It holds the prompt and its attachments.
    pub scratch: &'a Path,
}

trait Backend: Send {
    /// The arguments after the agent's own command, and its standard input.
    fn prepare(&self, request: &Request) -> std::io::Result<(Vec<String>, String)>;
    fn hear(&mut self, line: &str) -> Heard;
    /// So far, and whether that is all of it.
    fn usage(&self) -> (Vec<Usage>, bool);
    /// The result that the agent claims, not yet validated.
    fn finish(&mut self, ending: Ending, stderr: &str) -> Result<Value, Failure>;
}

#[derive(Default)]
struct Heard {
    /// For people.
    transcript: String,
    /// The agent has given its result, unless it goes on printing.
    finished: bool,
    /// There is no point in waiting for it.
    hopeless: Option<Failure>,
}

fn backend(kind: AgentKind) -> Box<dyn Backend> {
    match kind {
        AgentKind::Claude => Box::<claude::Claude>::default(),
        AgentKind::Command => Box::<command::Command>::default(),
    }
}

fn command_of(agent: &Agent) -> Vec<String> {
    if agent.command.is_empty() { vec![claude::PROGRAM.to_owned()] } else { agent.command.clone() }
}

pub fn environment(agent: &Agent, config: &Config) -> Env {
    let own = match agent.kind() {
        AgentKind::Claude => claude::ENV,
        AgentKind::Command => &[],
    };
    allowed(own.iter().copied().chain(config.sandbox.env.iter().map(String::as_str)))
}

/// Finds the agent's program as a step that runs in `dir` would.
pub fn locate(agent: &Agent, dir: &Path) -> Result<PathBuf, Problem> {
    let program = &command_of(agent)[0];
    which::which_in(program, std::env::var_os("PATH"), dir).map_err(|_| {
        let hint = match agent.kind() {
            AgentKind::Claude => "install Claude Code, or set another agent under [agents.default] in atta.toml",
            AgentKind::Command => {
                "correct its `command` in atta.toml; a relative path must be committed and executable"
            }
        };
        Problem::new(format!("the agent's program `{program}` was not found"), hint)
    })
}
