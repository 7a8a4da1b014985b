//! One run, and everything around it: the conductor, the workers, the forge and the people.

mod agents;
mod edge;
mod engine;
mod ledger;
mod samples;

use atta_flow::model::StepOutcome;
pub use atta_wire::command::Action;
use atta_wire::event::Kind as Event;
use atta_wire::order::Work;
use atta_wire::report::Body;
pub use atta_wire::write::Kind as Wanted;
pub use atta_wire::*;
pub use serde_json::{Value, json};

use self::agents::Agents;
pub use self::agents::{Session, check, passed};
use self::edge::Edge;
use self::engine::{Colony, Engine};
pub use self::engine::{Sender, file_of};
use self::ledger::Ledger;
pub use self::samples::*;

const SECOND: i64 = 1_000_000;

/// A run that has not started yet.
pub struct Setup {
    files: Vec<(String, String)>,
    pub started: Started,
}

impl Setup {
    /// `config` is the text of `atta.toml`.
    pub fn new(flow: &str, config: &str) -> Self {
        let Checkpoint { commit, tree, .. } = checkpoint("base");
        let started = Started {
            id: "run".into(),
            flow: flow.into(),
            track: STABLE_TRACK.into(),
            release: "stable".into(),
            branch: "atta/run".into(),
            requester: "owner".into(),
            task: Some(task("Add the work file", &[])),
            base: Some(Base { commit, tree, ..Base::default() }),
            ..Started::default()
        };
        Self { files: vec![("atta.toml".into(), config.into())], started }
    }

    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.push((path.into(), text.into()));
        self
    }

    pub fn task(self, task: Task) -> Self {
        self.with(|started| started.task = Some(task))
    }

    pub fn with(mut self, change: impl FnOnce(&mut Started)) -> Self {
        change(&mut self.started);
        self
    }

    /// Starts the run. No worker takes an order until `play` is called.
    pub fn start(self) -> World {
        let engine = Engine::new(&self.started.flow, &self.files);
        let mut world = World {
            colony: Colony { limits: engine.limits(), ..Colony::default() },
            agents: Agents::default(),
            edge: Edge::default(),
            ledger: Ledger::new(engine.needs_baseline()),
            log: Vec::new(),
            orders: Vec::new(),
            polled: None,
            ids: 0,
            engine,
        };
        let start = world.command(Action::Start(self.started));
        world.deliver(Sender::Operator, &start).unwrap();
        world
    }
}

#[derive(Clone)]
pub struct World {
    pub engine: Engine,
    pub colony: Colony,
    pub agents: Agents,
    pub edge: Edge,
    pub ledger: Ledger,
    pub log: Vec<Record>,
    /// The orders of the open attempts.
    pub orders: Vec<Order>,
    /// The pull request as the last poll saw it.
    polled: Option<Pull>,
    ids: u32,
}

impl World {
    pub fn new(flow: &str, config: &str) -> Self {
        Setup::new(flow, config).start()
    }

    /// Gives the input to the engine, and checks the rules that hold in every run. Returns true if it had an effect.
    pub fn deliver(&mut self, sender: Sender, input: &Input) -> Result<bool, Problem> {
        self.colony.now += 1;
        let was_halted = self.engine.state() != State::Running;
        let Some(record) = self.engine.decide(sender, input, &mut self.colony)? else { return Ok(false) };
        let events = || record.events.iter().filter_map(|event| event.kind.as_ref());
        let may_continue = match &input.kind {
            Some(input::Kind::Sweep(sweep)) => sweep.lifted || !self.colony.approvals.approvals.is_empty(),
            Some(input::Kind::Report(_)) => false,
            _ => true,
        };
        let only_accounts = events().all(|event| matches!(event, Event::Settled(_) | Event::Retracked(_)));
        assert!(!was_halted || may_continue || only_accounts, "only a person or the forge moves a halted run");
        self.ledger.take(&record, &self.colony.limits);
        self.log.push(record);

        let repeat = self.engine.decide(sender, input, &mut self.colony);
        assert_eq!(repeat.unwrap_or(None), None, "a repeat of {input:?} did something");
        self.orders = self.engine.orders(&self.colony);
        self.ledger.check_orders(&self.orders);
        let is_moving = self.orders.is_empty() == self.engine.is_sleeping();
        assert_eq!(self.engine.state() == State::Running, is_moving, "a running run has either orders or a timer");
        Ok(true)
    }

    pub fn next_id(&mut self) -> String {
        self.ids += 1;
        self.ids.to_string()
    }

    pub fn command(&mut self, action: Action) -> Input {
        let (id, halt, action) = (self.next_id(), self.ledger.halts, Some(action));
        Input {
            kind: Some(input::Kind::Command(Command { id, by: "owner".into(), halt, action, ..Command::default() })),
        }
    }

    /// Carries out an order as scripted, and gives the worker's report.
    pub fn carry_out(&mut self, order: &Order) -> Report {
        let with_body = |body| Report { body: Some(body), ..Report::default() };
        match order.work.as_ref().unwrap() {
            Work::Role(brief) => self.agents.play(&self.engine, order.attempt, brief, self.agents.script_for(brief)),
            Work::Checks(checks) if checks.grades => Report {
                grade: Some(Grade { tree: order.head.clone().unwrap().tree, ..Grade::default() }),
                ..with_body(Body::Checks(ChecksResult::default()))
            },
            Work::Checks(checks) => with_body(self.agents.run_checks(checks)),
            Work::Evidence(evidence) => {
                with_body(Body::Judged(self.agents.take_evidence(evidence, &order.head.as_ref().unwrap().tree)))
            }
            Work::Publish(publish) | Work::Notify(publish) => self.edge.publish(order, publish),
            Work::Adopt(_) => {
                // The branch has nothing new, so the forge must not go on showing a commit of a lost report.
                order.published.iter().for_each(|tip| self.edge.move_head(&tip.commit));
                with_body(Body::Adopted(Adopted { tip: order.published.clone(), conflicts: vec![] }))
            }
            Work::Merge(_) => Report {
                checkpoint: Some(checkpoint(order.attempt)),
                ..with_body(Body::Judged(StepOutcome::Done.with("")))
            },
        }
    }

    /// Carries out the first open order, or else polls the forge. Returns false if neither brings anything new.
    fn step(&mut self) -> bool {
        let (sender, input) = match self.orders.first().cloned() {
            Some(order) => answer_to(&order, self.carry_out(&order)),
            None if self.edge.pull != self.polled => {
                self.polled.clone_from(&self.edge.pull);
                (Sender::Edge, forge_update(ForgeUpdate { pull: self.polled.clone(), ..ForgeUpdate::default() }))
            }
            None => return false,
        };
        let had_effect = self.deliver(sender, &input).unwrap();
        assert!(had_effect || self.orders.is_empty(), "the engine ignored {input:?}");
        true
    }

    /// Plays until the run halts or sleeps.
    pub fn come_to_rest(&mut self) {
        assert!((0..300).any(|_| !self.step()), "the run never comes to rest");
    }

    /// Plays until the run halts or sleeps. Gives the run as `atta show --json` does.
    pub fn play(&mut self) -> Value {
        self.come_to_rest();
        self.engine.assert_replays_from(&self.log);
        self.engine.view()
    }

    /// Plays until `turn`, such as `artist-2`, has been ordered, and leaves that order open.
    pub fn play_until(&mut self, turn: &str) -> Order {
        loop {
            let is_wanted = |order: &&Order| matches!(&order.work, Some(Work::Role(brief)) if name_of(brief) == turn);
            if let Some(order) = self.orders.iter().find(is_wanted) {
                return order.clone();
            }
            assert!(self.step(), "{turn} was never ordered");
        }
    }

    /// Sends a person's command, which must be accepted, and plays on.
    #[track_caller]
    pub fn tell(&mut self, action: Action) -> Value {
        let command = self.command(action);
        self.deliver(Sender::Operator, &command).unwrap();
        self.play()
    }

    /// Sends a person's command, which must be refused. Gives the message and the hint.
    #[track_caller]
    pub fn refusal(&mut self, action: Action) -> String {
        let command = self.command(action);
        let problem = self.deliver(Sender::Operator, &command).unwrap_err();
        format!("{}: {}", problem.message, problem.hint)
    }

    pub fn sweep(&mut self, sweep: Sweep) -> Value {
        self.deliver(Sender::Engine, &Input { kind: Some(input::Kind::Sweep(sweep)) }).unwrap();
        self.play()
    }

    /// Lets time pass, and plays on.
    pub fn wait(&mut self, seconds: i64) -> Value {
        self.colony.now += seconds * SECOND;
        self.sweep(Sweep::default())
    }

    /// Reports news from the forge or the tracker, and plays on.
    pub fn hear(&mut self, update: ForgeUpdate) -> Value {
        self.deliver(Sender::Edge, &forge_update(update)).unwrap();
        self.play()
    }

    /// Gives a comment on the pull request by someone with write access.
    pub fn comment(&mut self, text: &str) -> Comment {
        let (id, halt, place) = (self.next_id(), self.ledger.halts, CommentPlace::Pull.into());
        Comment { id, author: "reviewer".into(), text: text.into(), place, halt, ..Comment::default() }
    }

    pub fn pull(&mut self) -> &mut Pull {
        self.edge.pull.as_mut().expect("no pull request was opened")
    }

    /// Gives a CI check a new result on the pull request's head, and plays on.
    pub fn ci(&mut self, name: &str, state: CiState, log: &str) -> Value {
        let (id, name, log) = (self.next_id(), name.to_owned(), log.to_owned());
        self.pull().ci.retain(|check| check.name != name);
        self.pull().ci.push(CiResult { id, name, state: state.into(), log, ..CiResult::default() });
        self.play()
    }

    /// Sets what the agent does as `role`, as `role-round` or as `role@agent`.
    pub fn script(&mut self, turn: &str, session: impl Into<Session>) {
        self.agents.scripts.insert(turn.to_owned(), session.into());
    }

    /// Gives each session so far as `role-round`.
    pub fn calls(&self) -> String {
        self.agents.briefs.iter().map(name_of).collect::<Vec<_>>().join(" ")
    }

    /// Gives the latest brief of `role-round`.
    #[track_caller]
    pub fn brief(&self, turn: &str) -> &Brief {
        let found = self.agents.briefs.iter().rfind(|brief| name_of(brief) == turn);
        found.unwrap_or_else(|| panic!("{turn} is not among {}", self.calls()))
    }

    #[track_caller]
    pub fn prompt(&self, turn: &str) -> String {
        self.engine.prompt(self.brief(turn), &["work.txt"])
    }
}

fn name_of(brief: &Brief) -> String {
    format!("{}-{}", brief.role, brief.round)
}

/// Gives the input that carries a report on this order, and the group that sends it.
pub fn answer_to(order: &Order, report: Report) -> (Sender, Input) {
    let sender = match order.work.as_ref().unwrap() {
        Work::Role(_) | Work::Checks(_) | Work::Evidence(_) => Sender::Agents,
        Work::Publish(_) | Work::Notify(_) | Work::Adopt(_) | Work::Merge(_) => Sender::Edge,
    };
    (sender, Input { kind: Some(input::Kind::Report(Report { attempt: order.attempt, ..report })) })
}

pub fn forge_update(update: ForgeUpdate) -> Input {
    Input { kind: Some(input::Kind::ForgeUpdate(update)) }
}
