//! One agent process, from its start to its result.

use std::time::Instant;

use atta_config::{Billing, Release};
use atta_flow::text::tail;
use atta_sandbox::{Bounds, Ending, Event, Launch, MAX_OUTPUT_BYTES, Process, Stream};
use atta_wire::{Failure, FailureKind, Spend};
use serde_json::Value;

use crate::pricing::price;
use crate::{Backend, Request, backend, command_of, environment, locate};

const STDERR_KEPT: usize = 2000;

/// Is told what happens while an agent works.
pub trait Watcher: Sync {
    fn said(&self, text: &str);
    fn spent(&self, spend: Spend);
}

pub struct Outcome {
    pub result: Result<Value, Failure>,
    pub spend: Spend,
}

pub async fn play(request: &Request<'_>, release: &Release, bounds: Bounds, watcher: &dyn Watcher) -> Outcome {
    let (mut backend, started) = (backend(request.agent.kind()), Instant::now());
    let spend = |backend: &dyn Backend| {
        let (models, whole) = backend.usage();
        let models = models.into_iter().map(|usage| price(usage, request.agent, release)).collect();
        Spend {
            models,
            partial: !whole,
            notional: request.agent.billing == Billing::Subscription,
            millis: started.elapsed().as_millis() as u64,
        }
    };
    let mut process = match start(request, release, &*backend, bounds) {
        Ok(process) => process,
        Err(failure) => return Outcome { result: Err(failure), spend: Spend::default() },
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
                let heard = backend.hear(&line);
                watcher.said(&heard.transcript);
                watcher.spent(spend(&*backend));
                process.set_finished(heard.finished);
                if let Some(failure) = heard.hopeless {
                    process.end(Ending::Stopped).await;
                    break Err(failure);
                }
            }
            Event::Ended(ending) => break cut_short(ending).map_or_else(|| backend.finish(ending, stderr.trim()), Err),
        }
    };
    Outcome { result, spend: spend(&*backend) }
}

fn start(request: &Request, release: &Release, backend: &dyn Backend, bounds: Bounds) -> Result<Process, Failure> {
    locate(request.agent, request.checkout)
        .map_err(|problem| Failure::new(FailureKind::Unavailable, problem.to_string()))?;
    let spawn = || {
        let (arguments, input) = backend.prepare(request)?;
        let stdin = request.scratch.join("input");
        std::fs::write(&stdin, input)?;
        let mut env = environment(request.agent, &release.config);
        let about =
            [("ATTA_RUN", request.run), ("ATTA_ROLE", request.role), ("ATTA_ROUND", &request.round.to_string())];
        env.extend(about.map(|(name, value)| (name.into(), value.into())));
        let command = [command_of(request.agent), arguments].concat();
        Process::spawn(Launch { command, dir: request.checkout, env, stdin: Some(stdin) }, bounds)
    };
    spawn().map_err(|error| Failure::new(FailureKind::Internal, format!("cannot start the agent: {error}")))
}

fn cut_short(ending: Ending) -> Option<Failure> {
    Some(match ending {
        Ending::Exited(_) | Ending::Lingered => return None,
        Ending::TimedOut(limit) => {
            Failure::new(FailureKind::Timeout, format!("the agent was still at work after {limit:?} (step_timeout)"))
        }
        Ending::Silent(limit) => {
            Failure::new(FailureKind::Silence, format!("the agent printed nothing for {limit:?} (silence_timeout)"))
        }
        Ending::Flooded => {
            Failure::new(FailureKind::Flood, format!("the agent printed more than {} MiB", MAX_OUTPUT_BYTES >> 20))
        }
        Ending::Stopped => Failure::new(
            FailureKind::Interrupted,
            "the agent was stopped from outside; its work so far is in the checkout",
        ),
    })
}

pub(crate) fn crash(code: i32, stderr: &str) -> Failure {
    Failure::new(FailureKind::Crash, format!("the agent exited with status {code}\n{stderr}").trim_end())
}
