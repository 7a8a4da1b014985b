//! Runs one agent process, from its start to its result.

use std::time::Instant;

use atta_config::{AgentKind, Billing, Release};
use atta_sandbox::{Bounds, Ending, Event, Input, MAX_OUTPUT_BYTES, Process, Stream};
use atta_text::tail;
use atta_wire::{Failure, FailureKind, Spend};
use serde_json::Value;

use crate::backend::{Backend, Request};
use crate::login::{keep_renewed, logins, remedy};
use crate::pricing::price;
use crate::program::{command_of, locate};
use crate::{acp, claude, codex, command};

const STDERR_KEPT: usize = 2000;

/// Receives an agent's output and spending while the agent works.
pub trait Watcher: Sync {
    fn said(&self, text: &str);
    fn spent(&self, spend: Spend);
}

pub struct Outcome {
    pub result: Result<Value, Failure>,
    pub spend: Spend,
    pub notes: Vec<String>,
}

pub async fn play(request: &Request<'_>, release: &Release, bounds: Bounds, watcher: &dyn Watcher) -> Outcome {
    let (mut backend, started) = (backend(request.agent.kind()), Instant::now());
    let spend = |backend: &dyn Backend| {
        let (models, whole) = backend.usage();
        let models = models.into_iter().map(|usage| price(usage, whole, request.agent, release)).collect();
        Spend {
            models,
            partial: !whole,
            notional: request.agent.billing == Billing::Subscription,
            millis: started.elapsed().as_millis() as u64,
        }
    };
    let mut process = match start(request, &mut *backend, bounds) {
        Ok(process) => process,
        Err(failure) => return Outcome { result: Err(failure), spend: Spend::default(), notes: Vec::new() },
    };
    let mut stderr = String::new();
    let result = loop {
        match process.next().await {
            Event::Line(Stream::Err, line) => {
                watcher.said(&line);
                stderr = tail(&format!("{stderr}{line}\n"), STDERR_KEPT).to_owned();
            }
            Event::Line(Stream::Out, line) if line.trim().is_empty() => {}
            Event::Line(Stream::Out, line) => {
                let reaction = backend.read_line(&line);
                let so_far = spend(&*backend);
                let over_budget =
                    !backend.enforces_budget() && request.budget_usd.is_some_and(|usd| so_far.billed_usd() >= usd);
                let overspent = (over_budget && so_far.partial && !reaction.finished)
                    .then(|| Failure::new(FailureKind::Budget, "the budget is spent"));
                watcher.said(&reaction.transcript);
                watcher.spent(so_far);
                process.set_finished(reaction.finished);
                reaction.reply.into_iter().for_each(|reply| process.send(reply));
                let ending = match reaction.fatal.or(overspent) {
                    Some(failure) => Err(failure),
                    // An interactive agent would wait for the next request, so atta stops it.
                    None if reaction.finished && backend.is_interactive() => {
                        backend.finish(Ending::HungAfterResult, "")
                    }
                    None => continue,
                };
                process.end(Ending::Stopped).await;
                break ending;
            }
            Event::Ended(ending) => break cut_short(ending).map_or_else(|| backend.finish(ending, stderr.trim()), Err),
        }
    };
    backend.ended();
    let mut notes = process.take_notes();
    for (name, file) in logins(request.agent) {
        if let Some(Err(error)) = request.sandbox.unlink_from_home(&name).map(|content| keep_renewed(&file, &content)) {
            notes.push(format!("the renewed login could not be saved in {}: {error}", file.display()));
        }
    }
    let result = result.map_err(|mut failure| {
        if failure.kind() == FailureKind::Credential {
            failure.message = format!("{}; {}", failure.message.trim_end_matches('.'), remedy(request.agent));
        }
        failure
    });
    Outcome { result, spend: spend(&*backend), notes }
}

fn backend(kind: AgentKind) -> Box<dyn Backend> {
    match kind {
        AgentKind::Claude => Box::<claude::Claude>::default(),
        AgentKind::Codex => Box::<codex::Codex>::default(),
        AgentKind::Acp => Box::<acp::Acp>::default(),
        AgentKind::Command => Box::<command::Command>::default(),
    }
}

fn start(request: &Request, backend: &mut dyn Backend, bounds: Bounds) -> Result<Process, Failure> {
    let (agent, sandbox) = (request.agent, request.sandbox);
    let program = locate(agent, request.checkout)
        .map_err(|problem| Failure::new(FailureKind::Unavailable, problem.to_string()))?;
    let spawn = || {
        let start = backend.prepare(request)?;
        let mut env = request.env.clone();
        let about = [("ATTA_ROLE", request.role.to_owned()), ("ATTA_ROUND", request.round.to_string())];
        env.extend(start.env.into_iter().chain(about).map(|(name, value)| (name.into(), value.into())));
        let mut command = [command_of(agent), start.arguments, agent.args.clone()].concat();
        command[0] = program.display().to_string();
        let mut launch = sandbox.launch(command, request.checkout, env);
        for (name, file) in logins(agent) {
            sandbox.link_into_home(&mut launch, &name, &file, true)?;
        }
        let stdin = request.scratch.join("input");
        std::fs::write(&stdin, &start.input)?;
        launch.input = if backend.is_interactive() { Input::Pipe } else { Input::File(stdin) };
        let process = Process::spawn(launch, bounds)?;
        if backend.is_interactive() {
            process.send(start.input);
        }
        std::io::Result::Ok(process)
    };
    spawn().map_err(|error| Failure::new(FailureKind::Internal, format!("cannot start the agent: {error}")))
}

fn cut_short(ending: Ending) -> Option<Failure> {
    Some(match ending {
        Ending::Exited(_) | Ending::HungAfterResult => return None,
        Ending::TimedOut(limit) => {
            Failure::new(FailureKind::Timeout, format!("the agent was still working after {limit:?} (step_timeout)"))
        }
        Ending::Silent(limit) => {
            Failure::new(FailureKind::Silence, format!("the agent printed nothing for {limit:?} (silence_timeout)"))
        }
        Ending::TooMuchOutput => {
            Failure::new(FailureKind::Flood, format!("the agent printed more than {} MiB", MAX_OUTPUT_BYTES >> 20))
        }
        Ending::OverLimit(excess) => {
            Failure::new(FailureKind::OverLimit, atta_text::english!("limits.agent_ended", excess = excess.to_string()))
        }
        Ending::Stopped => Failure::new(
            FailureKind::Interrupted,
            "the agent was stopped from outside; its work so far is in the checkout",
        ),
    })
}
