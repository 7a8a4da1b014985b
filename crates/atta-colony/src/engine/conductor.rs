//! The only writer of run logs: it folds a log, decides, appends, and then queues the work.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Delivery, Journal, RunKey, Source};
use atta_flow::engine::order;
use atta_flow::engine::{Context, RunPlan, Sender, UNPROVEN, decide, stable_release};
use atta_flow::features::checks::{consults_approvals, update_approvals};
use atta_flow::run::{Attempt, Run, day_of};
use atta_warden::canary::is_rolled_back;
use atta_wire::command::Action;
use atta_wire::event::Kind as Event;
use atta_wire::{
    Approvals, CANARY_TRACK, DaySpend, DecodeError, Input, Limits, Problem, Receipt, Record, State, Sweep, input,
};
use futures_util::future::try_join_all;
use tracing::Instrument;

use crate::runtime::process::Process;
use crate::telemetry::{self, trace};

const LIMITS_FRESH: Duration = Duration::from_secs(1);
/// Runs that another conductor finishes are never seen to end here.
const CACHED_AT_MOST: usize = 1000;
/// Seconds apart, and only while the broker answers.
const READS_AT_MOST: u32 = 4;

struct Conductor {
    worker: Arc<Process>,
    /// Moving runs. A stale one is harmless, since an append on top of it is refused.
    journals: BTreeMap<RunKey, Journal>,
    playbooks: HashMap<(String, String), Arc<RunPlan>>,
    limits: HashMap<String, (Instant, Limits)>,
}

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let mut inputs = worker.bus.inputs().await?;
    let mut conductor =
        Conductor { worker, journals: BTreeMap::new(), playbooks: HashMap::new(), limits: HashMap::new() };
    loop {
        let delivery = inputs.next().await?;
        let (key, _) = delivery.origin();
        let (_working, span) = (conductor.worker.working(&format!("run {}", key.run)), trace::decision(&key));
        match conductor.take(&delivery).instrument(span).await {
            Ok(()) => delivery.ack().await?,
            Err(error) if error.is::<DecodeError>() => {
                tracing::error!(run = key.run, "dropping an input: {error:#}");
                delivery.ack().await?;
            }
            Err(error) => tracing::warn!(run = key.run, "an input will be tried again: {error:#}"),
        }
    }
}

impl Conductor {
    async fn take(&mut self, delivery: &Delivery) -> Result<()> {
        let (key, Some(source)) = delivery.origin() else { return Ok(()) };
        let input: Input = match delivery.read().await {
            // Too many that wait for ever would stop the queue. Without its report, an attempt is made again.
            Err(error) if source == Source::Agents && delivery.times() >= READS_AT_MOST => {
                tracing::error!(run = key.run, "dropping an input: {error:#}");
                return Ok(());
            }
            read => read?,
        };
        let sender = match source {
            Source::Operator => Sender::Operator,
            Source::Engine => Sender::Engine,
            Source::Agents => Sender::Agents,
            Source::Edge => Sender::Edge,
            Source::Field => Sender::Field,
        };
        let Some(input::Kind::Command(command)) = &input.kind else {
            return self.conduct(&key, sender, &input).await.map(drop);
        };
        // A person acts on what is true now, such as a limit that they have just raised.
        self.limits.remove(&key.repo);
        let refusal = self.conduct(&key, sender, &input).await?;
        if let Err(error) = self.worker.bus.send_receipt(&command.receipt_to, &Receipt { refusal }).await {
            tracing::warn!(run = key.run, "cannot send a receipt: {error:#}");
        }
        Ok(())
    }

    /// Gives the refusal, if the input was refused.
    async fn conduct(&mut self, key: &RunKey, sender: Sender, input: &Input) -> Result<Option<Problem>> {
        let bus = self.worker.bus.clone();
        let mut cached = self.journals.remove(key);
        loop {
            let mut journal = match cached.take() {
                Some(journal) => journal,
                None => {
                    let mut journal = Journal::new(key.clone());
                    bus.catch_up(&mut journal).await?;
                    journal
                }
            };
            let Some((release, flow)) = pinned(&journal.run, input) else {
                return Ok(Some(Problem::new(format!("there is no run {}", key.run), "`atta ls` lists the runs")));
            };
            let playbook = match self.playbook(release, flow).await? {
                Ok(playbook) => playbook,
                Err(refusal) => return Ok(Some(refusal)),
            };
            let (now, limits) = (atta_client::now(), self.limits(&key.repo, release).await?);
            let mut today = if playbook.cast.is_empty() {
                DaySpend::default()
            } else {
                bus.day_spend(&key.repo, day_of(now)).await?
            };
            let counted = (today.runs.remove(&key.run).unwrap_or(0.0), today.unpriced.remove(&key.run).unwrap_or(0));
            let (others_usd, others_unpriced) = (today.runs.values().sum(), today.unpriced.values().sum());
            let known = match consults_approvals(&journal.run, input) {
                true => Some(bus.approvals(&key.repo).await?),
                false => None,
            };
            let approvals = known.as_ref().map_or(&[][..], |known| &known.approvals);
            let context = Context { playbook: &playbook, limits, others_usd, others_unpriced, approvals, now };
            let was = (journal.run.ended, journal.run.outside.ended_at);
            let decided = decide(&mut journal.run, sender, input, &context);
            let record = decided.as_ref().ok().and_then(Option::as_ref);
            if let (Some(record), Some(known)) = (record, &known) {
                self.share_approvals(&journal, record, &playbook, known).await?;
            }
            match record {
                Some(record) if !bus.append(&mut journal, record).await? => continue,
                None if bus.catch_up(&mut journal).await? => {
                    cached = Some(journal);
                    continue;
                }
                _ => {}
            }
            record.inspect(|record| telemetry::recorded(&journal.run, record, was));
            // Before anything is queued: a run that was waiting at the rollback has not been moved yet.
            let on_canary = journal.run.track == CANARY_TRACK && record.is_some() && sender != Sender::Engine;
            if on_canary && is_rolled_back(&bus.canary(&key.repo).await?, journal.run.draw.as_ref()) {
                let sweep = Input { kind: Some(input::Kind::Sweep(Sweep { roll_back: true, ..Sweep::default() })) };
                return Box::pin(self.conduct(key, Sender::Engine, &sweep)).await.map(|_| None);
            }
            if decided.is_ok() {
                self.dispatch(&journal, record, &context).await?;
            }
            let spent = (journal.run.spent_usd_on(day_of(now)), journal.run.unpriced_on(day_of(now)));
            if spent != counted {
                bus.set_day_spend(key, day_of(now), spent.0, spent.1).await?;
            }
            self.remember(journal);
            return Ok(decided.err());
        }
    }

    /// This comes before the record is stored, so that a crash cannot leave an approval that should have ended.
    async fn share_approvals(
        &self,
        journal: &Journal,
        record: &Record,
        playbook: &RunPlan,
        known: &Approvals,
    ) -> Result<()> {
        let (bus, repo, mut updated) = (&self.worker.bus, &journal.key.repo, known.clone());
        let update = |approvals: &mut Approvals| update_approvals(approvals, &journal.run, record, &playbook.checks);
        update(&mut updated);
        if updated == *known {
            return Ok(());
        }
        bus.update_approvals(repo, update).await?;
        let look_again = Input { kind: Some(input::Kind::Sweep(Sweep::default())) };
        for head in bus.log_heads(repo, 0).await?.iter().filter(|head| head.summary.reason == UNPROVEN) {
            bus.send_input(Source::Engine, &head.key, &look_again).await?;
        }
        Ok(())
    }

    /// Does what the record orders. With no record, the input is a repeat, and all that is owed is done again.
    async fn dispatch(&self, journal: &Journal, record: Option<&Record>, context: &Context<'_>) -> Result<()> {
        let (bus, run) = (&self.worker.bus, &journal.run);
        let events = || record.iter().flat_map(|record| &record.events).filter_map(|event| event.kind.as_ref());
        let concerns = |number: u32| {
            record.is_none()
                || events().any(|event| match event {
                    Event::Ordered(ordered) => ordered.attempt == number,
                    Event::Halting(halt) => halt.state() == State::Cancelled,
                    other => matches!(other, Event::Moved(_) | Event::Retracked(_)),
                })
        };
        let trace = trace::parent(&journal.key);
        let send = async |attempt: &Attempt| match run.recalls(attempt) {
            true => bus.recall(&journal.key, attempt.number).await,
            false => {
                bus.send_order(super::lane(&self.worker, run, attempt), &order(run, attempt, context), &trace).await
            }
        };
        let sends: Vec<_> = run.open_attempts().filter(|attempt| concerns(attempt.number)).map(&send).collect();
        try_join_all(sends).await?;
        // A rollback gives up attempts whose workers are alive.
        for event in events().filter(|_| events().any(|event| matches!(event, Event::Retracked(_)))) {
            if let Event::Reported(report) = event {
                bus.recall(&journal.key, report.attempt).await?;
            }
        }
        Ok(())
    }

    fn remember(&mut self, journal: Journal) {
        if self.journals.len() >= CACHED_AT_MOST {
            self.journals.clear();
        }
        if journal.run.state() == State::Running {
            self.journals.insert(journal.key.clone(), journal);
        }
    }

    async fn playbook(&mut self, release: &str, flow: &str) -> Result<Result<Arc<RunPlan>, Problem>> {
        let name = (release.to_owned(), flow.to_owned());
        if let Some(playbook) = self.playbooks.get(&name) {
            return Ok(Ok(playbook.clone()));
        }
        if self.playbooks.len() >= CACHED_AT_MOST {
            self.playbooks.clear();
        }
        let playbook = self.worker.release(release).await?.playbook(flow).map_err(|mut problems| problems.0.remove(0));
        Ok(playbook.map(|playbook| self.playbooks.entry(name).or_insert(Arc::new(playbook)).clone()))
    }

    async fn limits(&mut self, repo: &str, release: &str) -> Result<Limits> {
        if let Some((_, limits)) = self.limits.get(repo).filter(|(read, _)| read.elapsed() < LIMITS_FRESH) {
            return Ok(*limits);
        }
        let limits = match self.worker.bus.limits(repo).await? {
            Some(limits) => limits,
            None => self.worker.release(release).await?.config.limits(),
        };
        self.limits.insert(repo.to_owned(), (Instant::now(), limits));
        Ok(limits)
    }
}

/// The release and the flow by which this input is decided.
fn pinned<'a>(run: &'a Run, input: &'a Input) -> Option<(&'a str, &'a str)> {
    let action = match &input.kind {
        Some(input::Kind::Sweep(sweep)) if let Some(release) = stable_release(run, sweep) => {
            return Some((release, &run.flow));
        }
        Some(input::Kind::Command(command)) => command.action.as_ref(),
        _ => None,
    };
    match action {
        Some(Action::Start(started)) if !run.exists() => Some((&started.release, &started.flow)),
        Some(Action::Resume(resume)) if run.halt.is_some() && !resume.release.is_empty() => {
            Some((&resume.release, &run.flow))
        }
        _ => run.exists().then_some((&run.release, &run.flow)),
    }
}
