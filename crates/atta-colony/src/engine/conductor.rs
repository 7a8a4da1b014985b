//! The conductor, which writes the run logs. It replays a log, decides, appends, and then queues the work.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Journal, RunKey, Unreadable};
use atta_flow::definition::{Context, RunPlan};
use atta_flow::engine::accounts::{settle, spent_elsewhere};
use atta_flow::engine::{decide, order, stable_release};
use atta_flow::features::sealed;
use atta_flow::features::unproven::{consults_approvals, update_approvals};
use atta_flow::model::RepoName;
use atta_flow::model::{AttemptNo, HaltReason, Micros, ReleaseId, Sender};
use atta_flow::run::{Attempt, Run};
use atta_text::english;
use atta_warden::canary::is_rolled_back;
use atta_wire::command::Action;
use atta_wire::event::Kind as Event;
use atta_wire::{Approvals, CANARY_TRACK, DecodeError, Input, Limits, Problem, Problems, Record, State, Sweep, input};
use futures_util::future::try_join_all;
use lru::LruCache;

use super::lanes::lane;
use super::schedule::send_sweep;
use crate::runtime::process::Process;
use crate::telemetry::{self, trace};

const LIMITS_MAX_AGE: Duration = Duration::from_secs(1);
/// The caches have a limit, because a run that another conductor finishes is never removed here.
const CACHED: NonZeroUsize = NonZeroUsize::new(1000).unwrap();

pub(super) struct Conductor {
    worker: Arc<Process>,
    /// The journals of running runs. A stale one does no harm, because the broker refuses an append to it.
    journals: LruCache<RunKey, Journal>,
    /// The plans, by release and flow.
    plans: LruCache<(ReleaseId, String), Arc<RunPlan>>,
    limits: HashMap<RepoName, (Instant, Limits)>,
}

impl Conductor {
    pub fn new(worker: Arc<Process>) -> Self {
        let (journals, plans) = (LruCache::sparse(CACHED), LruCache::sparse(CACHED));
        Self { worker, journals, plans, limits: HashMap::new() }
    }

    /// Handles one input. Returns the refusal if the input was refused.
    pub async fn conduct(&mut self, key: &RunKey, sender: Sender, input: &Input) -> Result<Option<Problem>> {
        let is_command = matches!(input.kind, Some(input::Kind::Command(_)));
        if is_command {
            // A person acts on what is true now, such as a limit that they have just raised.
            self.limits.remove(&key.repo);
        }
        let bus = self.worker.bus.clone();
        let mut cached = self.journals.pop(key);
        loop {
            let mut journal = match cached.take() {
                Some(journal) => journal,
                None => {
                    let mut journal = Journal::new(key.clone());
                    bus.catch_up(&mut journal).await?;
                    journal
                }
            };
            if journal.is_salvaged {
                let message = english!("refusal.cancelled_and_damaged", run = key.run);
                return Ok(Some(Problem::new(message, english!("refusal.cancelled_and_damaged_hint"))));
            }
            let Some((release, flow)) = pinned(journal.run.as_ref(), input) else {
                return Ok(Some(key.unknown()));
            };
            let plan = match self.plan(&release, flow).await? {
                Ok(plan) => plan,
                // The command has brought this release, so its sender can be told what is wrong with it.
                Err(refusal)
                    if is_command && journal.run.as_ref().is_none_or(|run| run.placement.release != release) =>
                {
                    return Ok(Some(refusal));
                }
                Err(problem) => {
                    return Err(Unreadable(english!("refusal.release_unusable", problem = problem.headline())).into());
                }
            };
            if !plan.roles.is_empty() {
                // A session must never get money by a limit that has just been lowered.
                self.limits.remove(&key.repo);
            }
            let (now, limits) = (atta_client::now(), self.limits(&key.repo, &release).await?);
            let limits = match journal.run.as_ref().and_then(|run| run.header.seal.as_ref()) {
                Some(seal) => sealed::limits(seal, self.worker.release(&release).await?.config.limits(), limits),
                None => limits,
            };
            let day = Micros(now).day();
            let (mut today, accounts) = match plan.roles.is_empty() {
                true => Default::default(),
                false => tokio::try_join!(bus.day_spend(&key.repo, day), bus.accounts())?,
            };
            let counted = (
                today.runs.remove(key.run.as_str()).unwrap_or(0.0),
                today.unpriced.remove(key.run.as_str()).unwrap_or(0),
            );
            let (others_usd, others_unpriced) = (today.runs.values().sum(), today.unpriced.values().sum());
            let known = match journal.run.as_ref().is_some_and(|run| consults_approvals(run, input)) {
                true => Some(bus.approvals(&key.repo).await?),
                false => None,
            };
            let approvals = known.as_ref().map_or(&[][..], |known| &known.approvals);
            let (other_repos_usd, now) = (spent_elsewhere(&accounts, &key.repo, day), Micros(now));
            let context = Context { plan: &plan, limits, others_usd, other_repos_usd, others_unpriced, approvals, now };
            let was = telemetry::Ends::of(journal.run.as_ref());
            let placement = journal.run.as_ref().map(|run| run.placement.clone());
            let decided = decide(&mut journal.run, sender, input, &context);
            let record = decided.as_ref().ok().and_then(Option::as_ref);
            if let (Some(record), Some(known)) = (record, &known) {
                self.share_approvals(&journal, record, &plan, known).await?;
            }
            match record {
                Some(record) if !bus.append(&mut journal, record).await? => continue,
                None if bus.catch_up(&mut journal).await? => {
                    cached = Some(journal);
                    continue;
                }
                _ => {}
            }
            let Some(run) = &journal.run else { return Ok(decided.err()) };
            record.inspect(|record| telemetry::recorded(run, record, was));
            // This comes before any order is queued, because a run that was waiting during the rollback is still on
            // the canary track.
            let on_canary = run.placement.track == CANARY_TRACK && record.is_some() && sender != Sender::Engine;
            if on_canary && is_rolled_back(&bus.canary(&key.repo).await?, run.header.draw.as_ref()) {
                let sweep = Input { kind: Some(input::Kind::Sweep(Sweep { roll_back: true, ..Sweep::default() })) };
                return Box::pin(self.conduct(key, Sender::Engine, &sweep)).await.map(|_| None);
            }
            if decided.is_ok() {
                let has_moved = placement.as_ref() != Some(&run.placement);
                self.dispatch(&journal, record, has_moved, &context).await?;
            }
            let spent = (run.spent_usd_on(day), run.unpriced_on(day));
            let repo_usd = match spent == counted {
                true => others_usd + counted.0,
                false => bus.set_day_spend(key, day, spent.0, spent.1).await?,
            };
            let has_money_left = accounts.reservations.iter().any(|own| own.run == key.run.as_str());
            if has_money_left || spent != counted {
                bus.update_accounts(|accounts| settle(accounts, run, day, repo_usd, &limits)).await?;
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
        plan: &RunPlan,
        known: &Approvals,
    ) -> Result<()> {
        let run = journal.run()?;
        let (bus, repo, mut updated) = (&self.worker.bus, &journal.key.repo, known.clone());
        let update = |approvals: &mut Approvals| update_approvals(approvals, run, record, &plan.checks);
        update(&mut updated);
        if updated == *known {
            return Ok(());
        }
        bus.update_approvals(repo, update).await?;
        for head in bus
            .log_heads(Some(repo), 0)
            .await?
            .iter()
            .filter(|head| HaltReason::of(&head.summary) == Some(HaltReason::Unproven))
        {
            send_sweep(bus, &head.key, Sweep::default()).await?;
        }
        Ok(())
    }

    /// Queues the record's orders. All pending orders are queued again if the run has moved to other workers, or if
    /// there is no record because the input was a duplicate.
    async fn dispatch(
        &self,
        journal: &Journal,
        record: Option<&Record>,
        has_moved: bool,
        context: &Context<'_>,
    ) -> Result<()> {
        let (bus, run) = (&self.worker.bus, journal.run()?);
        let events = || record.iter().flat_map(|record| &record.events).filter_map(|event| event.kind.as_ref());
        let is_cancelled =
            events().any(|event| matches!(event, Event::Halting(halt) if halt.state() == State::Cancelled));
        let is_new = |number: AttemptNo| {
            events().any(|event| matches!(event, Event::Ordered(ordered) if ordered.attempt == number.get()))
        };
        let concerns = |number: AttemptNo| record.is_none() || has_moved || is_cancelled || is_new(number);
        let trace = trace::parent(&journal.key);
        let send = async |attempt: &Attempt| match run.recalls(attempt) {
            true => bus.recall(&journal.key, attempt.number).await,
            false => bus.send_order(lane(&self.worker, run, attempt), &order(run, attempt, context), &trace).await,
        };
        let sends: Vec<_> = run.open_attempts().filter(|attempt| concerns(attempt.number)).map(&send).collect();
        try_join_all(sends).await?;
        // A rollback ends attempts whose workers are still running, so those are recalled.
        for event in events().filter(|_| events().any(|event| matches!(event, Event::Retracked(_)))) {
            if let Event::Reported(report) = event {
                bus.recall(&journal.key, report.attempt.into()).await?;
            }
        }
        Ok(())
    }

    fn remember(&mut self, journal: Journal) {
        if journal.run.as_ref().is_some_and(|run| run.state() == State::Running) {
            self.journals.put(journal.key.clone(), journal);
        }
    }

    /// The inner error says why this version cannot use the release or the flow.
    async fn plan(&mut self, release: &ReleaseId, flow: &str) -> Result<Result<Arc<RunPlan>, Problem>> {
        let name = (release.to_owned(), flow.to_owned());
        if let Some(plan) = self.plans.get(&name) {
            return Ok(Ok(plan.clone()));
        }
        let plan = match self.worker.release(release).await {
            Ok(release) => release.plan(flow),
            Err(error) if error.is::<DecodeError>() => Err(Problem::new(error.to_string(), "").into()),
            Err(error) => Err(error.downcast::<Problem>().map(Problems::from).or_else(|error| error.downcast())?),
        };
        let plan = plan.map_err(|mut problems| problems.0.remove(0));
        Ok(plan.map(|plan| self.plans.get_or_insert(name, || Arc::new(plan)).clone()))
    }

    async fn limits(&mut self, repo: &RepoName, release: &ReleaseId) -> Result<Limits> {
        if let Some((_, limits)) = self.limits.get(repo).filter(|(read, _)| read.elapsed() < LIMITS_MAX_AGE) {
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

/// Returns the release and the flow that decide this input.
fn pinned<'a>(run: Option<&'a Run>, input: &'a Input) -> Option<(ReleaseId, &'a str)> {
    let action = if let Some(input::Kind::Command(command)) = &input.kind { command.action.as_ref() } else { None };
    let Some(run) = run else {
        let Some(Action::Start(started)) = action else { return None };
        return Some((ReleaseId::from(&started.release), &started.flow));
    };
    let other = if let Some(input::Kind::Sweep(sweep)) = &input.kind {
        stable_release(run, sweep)
    } else if let Some(Action::Resume(resume)) = action {
        (run.status.halt().is_some() && !resume.release.is_empty()).then(|| ReleaseId::from(&resume.release))
    } else {
        None
    };
    Some((other.unwrap_or_else(|| run.placement.release.clone()), &run.header.flow))
}
