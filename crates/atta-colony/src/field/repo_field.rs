//! One repository's field in a field server's memory, and its upkeep.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use atta_bus::{Bus, Folded, Schedule};
use atta_field::{Field, Question, Tree};
use atta_flow::model::{CommitId, RepoName};
use atta_wire::{Survey, Surveyed, query, query_result};
use jiff::Timestamp;
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;

use super::flood::DepositRate;

/// The files and settings behind a ranking may be this old.
const SURVEY_MAX_AGE: Duration = Duration::from_secs(2);
/// A missing edge is asked again only after this time, because each try delays the questions.
const EDGE_RETRY: Duration = Duration::from_secs(30);
/// The metric counts at most this many candidates.
const MOST_COUNTED: usize = 100;
const PRUNE_EVERY: Duration = Duration::from_secs(6 * 3600);
/// A snapshot is due when a restart would replay this many deposits. One message counts as ten deposits.
const SNAPSHOT_AFTER: usize = 5000;
/// Snapshots are at least this far apart, and each deposit adds to that time.
const SNAPSHOT_MICROS: i64 = 5_000_000;
const SNAPSHOT_MICROS_EACH: i64 = 10;

/// A request to the edge. Its answer has the tree of files if they have changed.
type PendingSurvey = AbortOnDropHandle<Result<(Surveyed, Option<Tree>)>>;

pub(super) struct RepoField {
    bus: Bus,
    repo: RepoName,
    field: Field,
    restored: bool,
    commit: CommitId,
    surveyed: Option<Instant>,
    edge_missed: Option<Instant>,
    pruned: Option<Instant>,
    unsaved: usize,
    rate: DepositRate,
}

impl RepoField {
    pub fn new(bus: Bus, repo: &RepoName) -> Self {
        Self {
            bus,
            repo: repo.to_owned(),
            field: Field::default(),
            restored: false,
            commit: CommitId::default(),
            surveyed: None,
            edge_missed: None,
            pruned: None,
            unsaved: 0,
            rate: DepositRate::default(),
        }
    }

    pub async fn answer(&mut self, question: Question, first: bool) -> Result<Vec<u8>> {
        // The integrator asks on a schedule, and an empty field needs no files from the edge.
        if matches!(question, Question::Candidates { .. } | Question::Unlocated { .. }) && self.field.deposits() == 0 {
            self.catch_up().await?;
            if self.field.deposits() == 0 {
                return Ok(b"[]".to_vec());
            }
        }
        let recent = self.surveyed.is_some_and(|then| then.elapsed() < SURVEY_MAX_AGE);
        let is_fresh_enough = (recent
            && matches!(question, Question::Hotspots { .. } | Question::Conflicts { .. } | Question::Folders { .. }))
            || (self.surveyed.is_some() && self.edge_missed.is_some_and(|then| then.elapsed() < EDGE_RETRY));
        let asked = (first || !is_fresh_enough).then(|| self.ask_edge());
        self.catch_up().await?;
        if let Some(asked) = asked {
            match self.survey(asked).await {
                // If atta.toml is being edited or the edge is unreachable, the last files and settings stay in use.
                Err(error) if self.surveyed.is_some() && !(first && error.is::<atta_wire::Problems>()) => {
                    tracing::warn!(repo = self.repo.as_str(), "the field keeps its last files and settings: {error:#}");
                }
                other => other?,
            }
        }
        let (field, now) = (&mut self.field, Timestamp::now());
        Ok(block_in_place(|| match question {
            Question::Hotspots { top, scope, at } => field.hotspots_json(now, top, scope.as_deref(), at),
            Question::History { scope, location, limit } => {
                serde_json::to_vec(&field.history(now, scope.as_deref(), &location, limit))
            }
            Question::Candidates { limit, after } => {
                serde_json::to_vec(&[field.candidates_after(now, limit, &after), field.drifting_folders(now)].concat())
            }
            Question::Conflicts { top, scope, at } => {
                serde_json::to_vec(&field.conflicts(now, top, scope.as_deref(), at))
            }
            Question::Folders { top, name, at, with_scores } => {
                serde_json::to_vec(&field.folders(now, top, name.as_deref(), at, with_scores))
            }
            Question::Activity { since } => serde_json::to_vec(&field.activity(now, since)),
            Question::Unlocated { limit } => serde_json::to_vec(&field.unlocated(now, limit)),
            Question::Situation { scope, location } => serde_json::to_vec(&field.situation(now, &scope, &location)),
            Question::Curve { scope, location } => serde_json::to_vec(&field.curve(now, &scope, &location)),
            Question::CandidateWithout { scope, location, findings } => {
                serde_json::to_vec(&field.candidate_without(now, &scope, &location, &findings))
            }
            Question::LibraryFiles { frames } => serde_json::to_vec(&field.library_files(&self.repo, &frames)),
            Question::Explore { budget, shares, seed } => serde_json::to_vec(&field.explore(now, budget, shares, seed)),
        })?)
    }

    /// Does the work that a question would otherwise wait for, and saves snapshots so that restarts are quick.
    pub async fn keep_up(&mut self) -> Result<()> {
        // Nothing may be deleted until the edge has sent the repository's retention settings.
        let edge_is_missing = self.edge_missed.is_some_and(|then| then.elapsed() < PRUNE_EVERY);
        let prunes = self.pruned.is_none_or(|then| then.elapsed() > PRUNE_EVERY) && !edge_is_missing;
        let (asked, starting) = (prunes.then(|| self.ask_edge()), !self.restored);
        self.catch_up().await?;
        if let Some(asked) = asked {
            // After a restart a question may be waiting, so the rest is left for the next round.
            if starting {
                return self.survey(asked).await;
            }
            self.pruned = Some(Instant::now());
            self.survey(asked).await?;
            let before = self.field.deposits();
            let decayed = block_in_place(|| self.field.prune(Timestamp::now()));
            self.bus.drop_deposit_messages(&decayed).await;
            self.unsaved += if self.field.deposits() < before || !decayed.is_empty() { SNAPSHOT_AFTER } else { 0 };
        }
        if self.surveyed.is_some() {
            let (hottest, candidates) = block_in_place(|| {
                (
                    self.field.hotspots(Timestamp::now(), 1, None, None),
                    self.field.candidates(Timestamp::now(), MOST_COUNTED),
                )
            });
            metrics::gauge!("atta_field_top_score", "repo" => self.repo.to_string())
                .set(hottest.first().map_or(0.0, |place| place.score));
            metrics::gauge!("atta_field_candidates", "repo" => self.repo.to_string()).set(candidates.len() as f64);
        }
        if self.unsaved >= SNAPSHOT_AFTER {
            self.save().await?;
        }
        Ok(())
    }

    async fn catch_up(&mut self) -> Result<()> {
        if !self.restored {
            let snapshot = self.bus.field_snapshot(&self.repo).await;
            self.field = snapshot.and_then(|bytes| block_in_place(|| Field::restore(&bytes))).unwrap_or_default();
            self.restored = true;
        }
        let mut folded = Folded::default();
        let ending = self.bus.fold_deposits(&self.repo, &mut self.field, &mut folded).await;
        self.unsaved += folded.deposits + 10 * folded.messages;
        for (sequence, cause) in &folded.skipped {
            let cause = atta_screen::secrets::Secrets::NONE.mask(cause);
            tracing::warn!(repo = self.repo.as_str(), sequence, ?cause, "skipped a message that holds a bad deposit");
            metrics::counter!("atta_deposit_messages_skipped_total").increment(1);
        }
        metrics::gauge!("atta_field_deposits", "repo" => self.repo.to_string()).set(self.field.deposits() as f64);
        metrics::counter!("atta_deposits_total").increment(folded.fresh.values().sum::<f64>().round() as u64);
        ending.and(self.rate.check(&self.bus, &self.repo, folded.fresh).await)
    }

    /// Asks the edge to list the files while the field catches up. Dropping the handle cancels the request.
    fn ask_edge(&self) -> PendingSurvey {
        let (bus, repo, survey) = (self.bus.clone(), self.repo.clone(), Survey { known: self.commit.to_string() });
        AbortOnDropHandle::new(tokio::spawn(async move {
            let answer = bus.query(None, &repo, query::Kind::Survey(survey)).await?;
            let Some(query_result::Kind::Surveyed(mut surveyed)) = answer else {
                bail!("the edge did not survey the base")
            };
            let tree = surveyed.files.take().map(|files| block_in_place(|| Tree::new(files)));
            Ok((surveyed, tree))
        }))
    }

    async fn survey(&mut self, asked: PendingSurvey) -> Result<()> {
        let answer = asked.await?;
        self.edge_missed = answer.as_ref().is_err_and(|error| !error.is::<atta_wire::Problems>()).then(Instant::now);
        let (surveyed, tree) = answer?;
        self.field.set_settings(serde_json::from_str(&surveyed.settings)?);
        if let Some(tree) = tree {
            block_in_place(|| self.field.set_tree(tree));
        }
        (self.commit, self.surveyed) = (surveyed.commit.into(), Some(Instant::now()));
        Ok(())
    }

    /// Replicas take turns, because two writers of one object would corrupt it.
    async fn save(&mut self) -> Result<()> {
        let now = atta_client::now();
        let next = now + SNAPSHOT_MICROS + SNAPSHOT_MICROS_EACH * self.field.deposits() as i64;
        if self.bus.move_time(&Schedule::snapshot(&self.repo), |due| (due <= now).then_some(next)).await?.is_some() {
            self.bus.put_field_snapshot(&self.repo, &block_in_place(|| self.field.snapshot())).await?;
            self.unsaved = 0;
            tracing::debug!(
                repo = self.repo.as_str(),
                position = self.field.position(),
                "saved a snapshot of the field"
            );
            metrics::gauge!("atta_field_snapshot_deposits", "repo" => self.repo.to_string())
                .set(self.field.deposits() as f64);
        }
        Ok(())
    }
}
