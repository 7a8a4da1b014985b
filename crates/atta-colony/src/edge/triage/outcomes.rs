//! Finds out how triage runs have ended, and makes the deposits that follow from that.

use anyhow::{Context, Result, ensure};
use atta_bus::{Bus, Mark, Unreadable};
use atta_client::observe::strengths;
use atta_client::triage_history::{self, fix_of};
use atta_connectors::forge::PullState;
use atta_connectors::tracker::{Stage, Tracker};
use atta_field::Deposit;
use atta_field::triage::{Ending, Fix, Resolution, TriageRun, TriageState, outcome, outcome_deposits};
use atta_flow::features::triage::{self, Class};
use atta_flow::run::Run;
use atta_supervisor::activity;
use atta_wire::Ticket;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::releases::{FixedBy, Releases};
use super::set_aside::cancel_if_refused;
use super::surroundings::Surroundings;
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use crate::edge::deleted::{find_pull, find_stored_ticket};
use crate::edge::triage_record::TriageRecord;

const SETTLED: &str = "settled";

pub(super) struct Outcomes<'a> {
    pub context: &'a RepoContext,
    pub connections: &'a Connections,
    pub dry_run: bool,
    /// The deposits that a dry run has not made. Its candidates are chosen as if it had.
    pub withheld: Mutex<Vec<Deposit>>,
    /// A pass reads these only if it writes a task.
    surroundings: OnceCell<Surroundings>,
    releases: OnceCell<Releases<'a>>,
}

impl<'a> Outcomes<'a> {
    pub fn new(context: &'a RepoContext, connections: &'a Connections, dry_run: bool) -> Self {
        Self {
            context,
            connections,
            dry_run,
            withheld: Mutex::default(),
            surroundings: OnceCell::new(),
            releases: OnceCell::new(),
        }
    }

    pub async fn surroundings(&self) -> Result<&Surroundings> {
        self.surroundings.get_or_try_init(|| Surroundings::read(self.context, self.connections)).await
    }

    pub async fn releases(&self) -> Result<&Releases<'a>> {
        self.releases.get_or_try_init(|| Releases::read(self.context, self.connections)).await
    }

    pub fn bus(&self) -> &Bus {
        &self.context.process.bus
    }

    /// Takes the settled runs from the index, so that a new process reads none of their logs.
    async fn outline_settled(&self) -> Result<()> {
        let repo = &self.context.repository.name;
        // The index is read second, so it has the last record of each marked run.
        let (marks, index) = (self.bus().triage_marks(repo, SETTLED).await?, self.context.process.index().await?);
        for number in 0.. {
            let run = triage_history::key(self.bus(), repo, number).await?.run;
            let Some(summary) = index.get(repo, &run) else { break };
            // The summaries of earlier versions have no location.
            if !summary.location.is_empty() && marks.contains(&Mark::triage(repo, &run, SETTLED)) {
                self.context.settled_triage.lock().entry(number).or_insert(TriageRecord::outline(run, summary));
            }
        }
        Ok(())
    }

    /// Reads the settled runs of a location in full. `records` must come from `review_all`.
    pub async fn complete(&self, scope: &str, location: &str, records: &mut [TriageRecord]) -> Result<()> {
        let here = records.iter_mut().enumerate().filter(|(_, own)| own.is_outline && own.is_at(scope, location));
        for (number, record) in Vec::from_iter(here) {
            let run = match triage_history::read(self.bus(), &self.context.repository.name, number).await {
                Err(error) if error.is::<Unreadable>() => None,
                run => run?,
            };
            let standing = record.known.standing.clone();
            *record = run.as_ref().map_or_else(TriageRecord::unreadable, TriageRecord::of);
            record.known.standing = standing;
            self.context.settled_triage.lock().insert(number, record.clone());
        }
        Ok(())
    }

    /// Returns a record of each triage run, oldest first. A pass reads only the runs that are still open.
    pub async fn review_all(&self) -> Result<Vec<TriageRecord>> {
        if self.context.settled_triage.lock().is_empty() {
            self.outline_settled().await?;
        }
        let (repo, mut records, mut read) = (&self.context.repository.name, Vec::new(), 0);
        for number in 0.. {
            let settled = self.context.settled_triage.lock().get(&number).cloned();
            if let Some(record) = settled {
                records.push(record);
                continue;
            }
            let run = match triage_history::read(self.bus(), repo, number).await {
                Ok(Some(run)) => run,
                Ok(None) => break,
                Err(error) if error.is::<Unreadable>() => {
                    tracing::warn!(repo = repo.as_str(), "a triage run is left out: {error:#}");
                    records.push(TriageRecord::unreadable());
                    continue;
                }
                Err(error) => return Err(error),
            };
            activity::progress();
            read += 1;
            let mut record = TriageRecord::of(&run);
            // A run that cannot be reviewed still counts as judging, so its location gets no second run.
            if let Err(error) = self.review(&run, &mut record).await {
                tracing::warn!(run = %run.header.id, "this triage run could not be reviewed: {error:#}");
            }
            // A dry run makes no deposits, so the next pass must review the run again.
            if record.is_settled() && !self.dry_run {
                self.context.settled_triage.lock().insert(number, record.clone());
            }
            records.push(record);
        }
        tracing::debug!(repo = repo.as_str(), "a triage pass read {read} of {} runs", records.len());
        Ok(records)
    }

    async fn review(&self, run: &Run, record: &mut TriageRecord) -> Result<()> {
        record.known.standing = self.settle(run, record).await?;
        if record.is_settled() {
            return Ok(());
        }
        // A file may have been renamed since the run.
        for known in &mut record.known.places {
            if let [(place, _)] =
                &self.bus().history(&run.header.repo, Some(&known.scope), &known.location, 0).await?[..]
            {
                known.location.clone_from(&place.location);
            }
        }
        Ok(())
    }

    /// Returns how the run's issue was closed. An issue that cannot be read counts as open, so that no duplicate is
    /// filed.
    pub async fn ending(&self, record: &TriageRecord) -> Option<Ending> {
        let issue = record.issue.as_ref()?;
        let read = async {
            if record.is_pull {
                let pull = find_pull(self.connections.forge()?, issue.id.parse()?).await?;
                return Ok(match pull.map_or(PullState::Closed, |pull| pull.state) {
                    PullState::Open => Stage::InReview,
                    PullState::Merged => Stage::Merged,
                    PullState::Closed => Stage::Dropped,
                });
            }
            let found = find_stored_ticket(self.tracker_of(record, issue)?, issue).await?;
            ensure!(found.as_ref().is_none_or(|found| found.url == issue.url), "atta.toml now names another tracker");
            Ok(found.map_or(Stage::Dropped, |found| found.stage))
        };
        match read.await.inspect_err(|error| tracing::warn!("{} could not be read: {error:#}", issue.url)).ok()? {
            Stage::Merged => Some(Ending::Done),
            Stage::Dropped => Some(Ending::Unwanted),
            Stage::Todo | Stage::InProgress | Stage::InReview | Stage::Other => None,
        }
    }

    pub fn tracker_of(&self, record: &TriageRecord, issue: &Ticket) -> Result<&dyn Tracker> {
        let for_loop = record.is_for_loop();
        let mut trackers =
            [for_loop, !for_loop].into_iter().filter_map(|for_loop| self.connections.issue_tracker(for_loop).ok());
        trackers.find(|tracker| tracker.id_of(&issue.url).is_some()).context("it is in no tracker of atta.toml")
    }

    fn mark_key(&self, record: &TriageRecord, what: &str) -> Mark {
        Mark::triage(&self.context.repository.name, &record.run, what)
    }

    /// Returns true if `what` has been done for this run, by any worker.
    pub async fn is_marked(&self, record: &TriageRecord, what: &str) -> Result<bool> {
        self.bus().is_marked(&self.mark_key(record, what)).await
    }

    pub async fn mark(&self, record: &TriageRecord, what: &str) -> Result<()> {
        self.bus().mark(&self.mark_key(record, what), atta_client::now()).await
    }

    async fn settle(&self, run: &Run, record: &TriageRecord) -> Result<TriageState> {
        let issue = record.issue.as_ref();
        let settled = TriageState::Settled { filed: issue.is_some() };
        if self.is_marked(record, SETTLED).await? {
            return Ok(settled);
        }
        let (fix, ending) = (fix_of(self.bus(), run).await?, self.ending(record).await);
        // Whoever gives a pull request up has not refused the signals.
        if record.is_pull && ending == Some(Ending::Unwanted) {
            if !self.dry_run {
                self.mark(record, SETTLED).await?;
            }
            return Ok(settled);
        }
        // The end of an issue says nothing about the findings that it was not about.
        let mut places = triage::places(run);
        if issue.is_none() {
            places[0] = triage::of(run);
        }
        if self.dry_run {
            // Without the cited signals, each deposit names the place itself.
            places.iter_mut().for_each(|place| place.deposits.clear());
        }
        let triage = TriageRun {
            id: run.header.id.to_string(),
            state: run.state(),
            created_at: run.header.created_at.0,
            places,
            accepted: (triage::class(run) == Some(Class::A)).then(|| triage::reasoning(run)),
            gone: triage::is_gone(run),
            issue: issue.map(|issue| issue.url.clone()),
        };
        let pull = fix.as_ref().and_then(|fix| {
            // A pull request that ended before the run joined its issue says nothing about the run's signals.
            let is_stale = fix.pull.ended_at.is_some_and(|at| at < run.header.created_at);
            let pull = fix.pull.latest.as_ref().filter(|_| !is_stale)?;
            Some(Fix { url: pull.url.clone(), state: pull.state(), updated_at: fix.status.updated_at.0 })
        });
        let outcome = outcome(&triage, ending, pull.as_ref());
        if let Some(outcome) = &outcome {
            if !self.is_marked(record, outcome.resolution.word()).await? {
                if outcome.resolution == Resolution::Fixed && !self.dry_run {
                    let joined = issue.filter(|_| record.is_pull).and_then(|pull| pull.id.parse().ok());
                    let merged =
                        fix.as_ref().filter(|_| pull.is_some()).and_then(|fix| Some(fix.pull.latest.as_ref()?.number));
                    let fix = if issue.is_some() {
                        FixedBy::Pull(joined.or(merged))
                    } else {
                        FixedBy::Commit(run.work.base.commit.clone())
                    };
                    self.begin_watch(&triage, record, fix, outcome.at.unwrap_or_else(atta_client::now)).await?;
                }
                let refusal = strengths(&self.connections.config).get("accepted").unwrap_or_default();
                let deposits = outcome_deposits(&triage, outcome, refusal, Timestamp::now());
                if self.dry_run {
                    self.withheld.lock().extend(deposits);
                } else {
                    self.bus().deposit(&run.header.repo, &deposits).await?;
                }
            }
            if !self.dry_run {
                for what in [outcome.resolution.word()].into_iter().chain(outcome.settles.then_some(SETTLED)) {
                    self.mark(record, what).await?;
                }
            }
        }
        if issue.is_none() && outcome.is_none() && !self.dry_run {
            cancel_if_refused(self.context, run).await?;
        }
        let is_under_way = |fix: &Run| match fix.pull.latest {
            Some(_) => !fix.pull.has_ended(),
            None => fix.is_unfinished(),
        };
        Ok(match issue {
            _ if outcome.is_some_and(|outcome| outcome.settles) => settled,
            Some(issue) => TriageState::Open {
                url: issue.url.clone(),
                fixing: fix.as_ref().map_or(record.is_for_loop(), is_under_way),
            },
            None => TriageState::Judging(run.header.id.to_string()),
        })
    }
}
