//! Runs one agent process, from its start to its result.

use std::pin::pin;
use std::time::Instant;

use atta_config::{AgentKind, Billing, Release};
use atta_gateway::Reading;
use atta_sandbox::{Bounds, Ending, Event, Input, MAX_OUTPUT_BYTES, Process, Stream};
use atta_text::{english, tail};
use atta_wire::{Failure, FailureKind, Spend};
use serde_json::Value;

use crate::access::Access;
use crate::backend::{Backend, Request};
use crate::login::remedy;
use crate::mcp::Servers;
use crate::pricing::PriceList;
use crate::program::locate;
use crate::{acp, claude, codex, command};

const STDERR_KEPT: usize = 2000;

/// Receives an agent's output and spending while the agent works.
pub trait Watcher: Sync {
    fn said(&self, text: &str);
    fn spent(&self, spend: Spend);
    /// `tokens` are those of the agent's login, including any that it got by renewing the login.
    fn logged_in(&self, tokens: Vec<String>);
}

pub struct Outcome {
    pub result: Result<Value, Failure>,
    pub spend: Spend,
    pub notes: Vec<String>,
    /// The number of the last steer that the agent was given.
    pub last_steer: u32,
}

struct Session<'a> {
    request: &'a Request<'a>,
    watcher: &'a dyn Watcher,
    backend: Box<dyn Backend>,
    access: Access<'a>,
    prices: PriceList,
    started: Instant,
    last_steer: u32,
}

/// What a session waits for.
enum Happening {
    Process(Event),
    /// The gateway has refused a request for lack of money.
    Overspent,
    /// The fields are the message for the agent, and the number of its last steer.
    Steered(String, u32),
}

pub async fn play(request: &Request<'_>, release: &Release, bounds: Bounds, watcher: &dyn Watcher) -> Outcome {
    let (mut backend, started) = (backend(request.agent.kind()), Instant::now());
    let prices = PriceList::new(request.agent, release);
    let opened = Access::open(request, &release.config, &prices)
        .map_err(|error| Failure::new(FailureKind::Unavailable, format!("{error:#}")))
        .and_then(|access| Ok((start(request, &mut *backend, &access, bounds)?, access)));
    let (mut process, access) = match opened {
        Ok(opened) => opened,
        Err(failure) => {
            return Outcome {
                result: Err(failure),
                spend: Spend::default(),
                notes: Vec::new(),
                last_steer: request.last_steer,
            };
        }
    };
    let mut session = Session { request, watcher, backend, access, prices, started, last_steer: request.last_steer };
    let result = session.follow(&mut process).await;
    session.backend.ended();
    session.access.settle().await;
    let (reading, mut spend) = (session.access.reading(), session.spend());
    let result = result.map_err(|mut failure| {
        if reading.over_budget {
            return overspent();
        }
        // The provider has rejected every request, so it also rejects a retry that was under way.
        spend.partial &= !(failure.is_temporary() && reading.requests > 0 && reading.used.is_empty());
        if failure.kind() == FailureKind::Credential {
            failure.message = format!("{}; {}", failure.message.trim_end_matches('.'), remedy(request.agent));
        }
        failure
    });
    watcher.logged_in(session.access.login_tokens());
    let notes = [process.take_notes(), session.access.close()].concat();
    Outcome { result, spend, notes, last_steer: session.last_steer }
}

impl Session<'_> {
    async fn follow(&mut self, process: &mut Process) -> Result<Value, Failure> {
        let (mut stderr, mut has_result) = (String::new(), false);
        let result = loop {
            match self.next_event(process, has_result).await {
                Happening::Overspent => break Err(overspent()),
                Happening::Steered(message, number) => {
                    let Some(input) = self.backend.steer(message) else {
                        break Err(Failure::new(FailureKind::Steered, english!("steering.starts_again")));
                    };
                    self.watcher.said(&english!("steering.delivered"));
                    process.send(input);
                    self.last_steer = number;
                }
                Happening::Process(Event::Line(Stream::Err, line)) => {
                    self.watcher.said(&self.access.mask(&line));
                    stderr = tail(&format!("{stderr}{line}\n"), STDERR_KEPT).to_owned();
                }
                Happening::Process(Event::Line(Stream::Out, line)) if line.trim().is_empty() => {}
                Happening::Process(Event::Line(Stream::Out, line)) => {
                    let reaction = self.backend.read_line(&line);
                    has_result = reaction.finished;
                    self.watcher.said(&self.access.mask(&reaction.transcript));
                    self.report_spend();
                    process.set_finished(has_result);
                    reaction.reply.into_iter().for_each(|reply| process.send(reply));
                    match reaction.fatal {
                        Some(failure) => break Err(failure),
                        None if !has_result && self.admits_to_overspending() => break Err(overspent()),
                        // An interactive agent would wait for the next request, so atta stops it.
                        None if has_result && self.backend.is_interactive() => {
                            break self.backend.finish(Ending::HungAfterResult, "");
                        }
                        None => {}
                    }
                }
                Happening::Process(Event::Ended(ending)) => {
                    return cut_short(ending).map_or_else(|| self.backend.finish(ending, stderr.trim()), Err);
                }
            }
        };
        // A limit that the agent passed at the last moment counts too.
        cut_short(process.end(Ending::HungAfterResult).await).map_or(result, Err)
    }

    /// Reports the gateway's counts while it waits. Once the agent has given its result, only its process matters.
    async fn next_event(&mut self, process: &mut Process, has_result: bool) -> Happening {
        let (mut event, mut wishes) = (pin!(process.next()), self.request.wishes.clone());
        loop {
            wishes.mark_unchanged();
            if let Some((message, number)) = self.request.new_steers(self.last_steer).filter(|_| !has_result) {
                return Happening::Steered(message, number);
            }
            tokio::select! {
                biased;
                () = self.access.changed() => self.report_spend(),
                event = &mut event => return Happening::Process(event),
                Ok(()) = wishes.changed() => {}
            }
            if !has_result && self.access.reading().over_budget {
                return Happening::Overspent;
            }
        }
    }

    /// If the worker dies, this is the last that is known, so it is a lower bound.
    fn report_spend(&self) {
        self.watcher.spent(Spend { partial: true, ..self.spend() });
        self.watcher.logged_in(self.access.login_tokens());
    }

    /// The agent's own counts are used only if none of its requests went through the gateway.
    fn spend(&self) -> Spend {
        let (reading, (reported, whole)) = (self.access.reading(), self.backend.usage());
        let (models, partial) = match reading.requests {
            0 => (reported.into_iter().map(|usage| self.prices.reported(usage, whole)).collect(), !whole),
            _ => (self.prices.metered(&reading.used, &reported), reading.partial),
        };
        let notional = self.request.agent.billing == Billing::Subscription;
        Spend { models, partial, notional, millis: self.started.elapsed().as_millis() as u64 }
    }

    /// The gateway cannot enforce the budget if it sees no request, or has no price for a model.
    fn admits_to_overspending(&self) -> bool {
        let Reading { requests, used, .. } = self.access.reading();
        let is_enforced = requests > 0 && used.iter().all(|used| self.prices.usd(used).is_some());
        !(is_enforced || self.backend.enforces_budget() || self.backend.usage().1)
            && self.request.budget_usd.is_some_and(|usd| self.spend().billed_usd() >= usd)
    }
}

fn overspent() -> Failure {
    Failure::new(FailureKind::Budget, english!("gateway.budget_spent"))
}

fn backend(kind: AgentKind) -> Box<dyn Backend> {
    match kind {
        AgentKind::Claude => Box::<claude::Claude>::default(),
        AgentKind::Codex => Box::<codex::Codex>::default(),
        AgentKind::Acp => Box::<acp::Acp>::default(),
        AgentKind::Command => Box::<command::Command>::default(),
    }
}

fn start(request: &Request, backend: &mut dyn Backend, access: &Access, bounds: Bounds) -> Result<Process, Failure> {
    let (agent, sandbox) = (request.agent, request.sandbox);
    let program = locate(agent, request.checkout)
        .map_err(|problem| Failure::new(FailureKind::Unavailable, problem.to_string()))?;
    let spawn = || {
        let mut env = access.env.clone();
        let about = [("ATTA_ROLE", request.role.to_owned()), ("ATTA_ROUND", request.round.to_string())];
        env.extend(about.map(|(name, value)| (name.into(), value.into())));
        env.insert("ATTA_CHECKOUT".into(), request.checkout.into());
        let servers = match request.servers {
            [] => Servers::default(),
            servers => {
                let inside = sandbox.launch(Vec::new(), request.checkout, env.clone()).env;
                let dir = request.servers_place.as_ref().map_or(request.scratch, |place| &place.dir);
                Servers::prepare(servers, &inside, request.scratch, dir).map_err(std::io::Error::other)?
            }
        };
        let start = backend.prepare(request, &servers)?;
        access.lend()?;
        env.extend(start.env.into_iter().map(|(name, value)| (name.into(), value.into())).chain(servers.env));
        let mut command = [access.command.clone(), start.arguments, access.args.clone()].concat();
        command[0] = program.display().to_string();
        let mut launch = sandbox.launch(command, request.checkout, env);
        sandbox.allow_files(&mut launch, &servers.words);
        if let Some((policy, place)) = launch.policy.as_mut().zip(request.servers_place.as_ref()) {
            policy.allow_write(&place.dir);
            policy.allow_read(&place.home);
        }
        access.admit(&mut launch);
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
