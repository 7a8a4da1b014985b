//! Follows a fix into production, and says on its issue how far it has come.

use std::collections::BTreeSet;

use anyhow::Result;
use atta_client::observe::strengths;
use atta_connectors::Error;
use atta_connectors::tracker::{Stage, Tracker};
use atta_field::triage::watch::{self, Assessment, News, WATCH_DAYS};
use atta_field::triage::{Ending, TriageRun, code};
use atta_field::{Deposit, meta};
use atta_flow::model::RunId;
use atta_supervisor::activity;
use atta_text::{Language, message};
use atta_wire::{PullState, Ticket, Watch, WatchedFinding, Watches, digest};
use jiff::Timestamp;

use super::outcomes::Outcomes;
use super::releases::FixedBy;
use crate::edge::comments::marker_key;
use crate::edge::deleted::find_stored_ticket;
use crate::edge::triage_record::TriageRecord;

/// A pass reads this many of the newest deposits at each watched place.
const NEWEST: usize = 200;

fn minute(micros: i64) -> String {
    Timestamp::from_microsecond(micros).unwrap_or_default().strftime("%F %H:%M UTC").to_string()
}

impl Outcomes<'_> {
    pub async fn begin_watch(&self, run: &TriageRun, record: &TriageRecord, fix: FixedBy, fixed_at: i64) -> Result<()> {
        let findings = watch::watched(run);
        if findings.is_empty() {
            return Ok(());
        }
        let commit = match fix {
            FixedBy::Commit(commit) => commit,
            FixedBy::Pull(pull) => self.releases().await?.fix_commit(pull).await?,
        };
        let (issue, for_loop) = (record.issue.clone().filter(|_| !record.is_pull), record.is_for_loop());
        let new = Watch { run: run.id.clone(), issue, for_loop, findings, commit, fixed_at, ..Watch::default() };
        self.bus().update_watches(&self.context.repository.name, |watches| watch::begin(watches, &new)).await
    }

    /// Returns the findings that a watch answers for on their issue. A watch that cannot be followed cools nothing and
    /// answers for nothing, so its errors count.
    pub async fn follow_watches(&self) -> Result<Vec<WatchedFinding>> {
        let (repo, now) = (&self.context.repository.name, atta_client::now());
        let (watches, mut watched) = (self.bus().watches(repo).await?.watches, Vec::new());
        let may_write = !watches.is_empty() && !self.context.is_paused().await?;
        for known in watches {
            activity::progress();
            let next = match (watch::is_over(&known, now), self.dry_run) {
                (true, true) => continue,
                (true, false) => Ok(None),
                (false, true) => Ok(Some(known.clone())),
                (false, false) => self.follow(&known, may_write).await,
            };
            if let Ok(Some(next)) = &next
                && next.issue.is_some()
                && next.returned_at == 0
            {
                watched.extend(next.findings.iter().cloned());
            }
            match next {
                Ok(Some(next)) if next == known => {}
                // Another replica may have moved the watch on meanwhile.
                Ok(next) => {
                    let replace = |all: &mut Watches| {
                        let at = all.watches.iter().position(|own| *own == known);
                        at.into_iter().for_each(|at| drop(all.watches.splice(at..=at, next.clone())));
                    };
                    self.bus().update_watches(repo, replace).await?;
                }
                Err(error) => tracing::warn!(run = known.run, "its fix could not be followed: {error:#}"),
            }
        }
        Ok(watched)
    }

    fn tracker_for(&self, watch: &Watch, issue: &Ticket) -> Option<&dyn Tracker> {
        let trackers = [watch.for_loop, !watch.for_loop].map(|for_loop| self.connections.issue_tracker(for_loop).ok());
        trackers.into_iter().flatten().find(|tracker| tracker.id_of(&issue.url).is_some())
    }

    /// Returns the watch as it is now, or `None` if it has ended.
    async fn follow(&self, known: &Watch, may_write: bool) -> Result<Option<Watch>> {
        let (repo, releases) = (&self.context.repository.name, self.releases().await?);
        if known.returned_at > 0 {
            return self.follow_reopened(known).await;
        }
        let (deposits, production) = (self.watched_deposits(known).await?, releases.production());
        let fixed = releases.with_fix(&known.commit, Vec::from_iter(production.to_look_up(known, &deposits))).await?;
        let Assessment { cooling, news } = production.assess(known, &deposits, &fixed);
        self.bus().deposit(repo, &cooling).await?;
        let Some(news) = news.filter(|_| may_write || known.issue.is_none()) else { return Ok(Some(known.clone())) };
        if let Some(issue) = &known.issue {
            let Some(tracker) = self.tracker_for(known, issue) else { return Ok(None) };
            match (self.tell(tracker, known, issue, &news).await, &news) {
                // Without the watch, the error counts as a new one, and gets an issue of its own.
                (Err(Error::Refused(_) | Error::NotFound(_) | Error::Forbidden(_)), News::Back(..)) => return Ok(None),
                (Err(error @ (Error::Refused(_) | Error::NotFound(_))), _) => {
                    tracing::warn!("{} takes no comment: {error}", issue.url)
                }
                (told, _) => told?,
            }
        }
        Ok(Some(watch::told(known, &news, production.now)))
    }

    async fn watched_deposits(&self, watch: &Watch) -> Result<Vec<Deposit>> {
        let mut deposits = Vec::new();
        for (scope, location) in BTreeSet::from_iter(watch.findings.iter().map(|it| (&it.scope, &it.location))) {
            let places = self.bus().history(&self.context.repository.name, Some(scope), location, NEWEST).await?;
            deposits.extend(places.into_iter().flat_map(|(_, deposits)| deposits));
        }
        Ok(deposits)
    }

    async fn follow_reopened(&self, known: &Watch) -> Result<Option<Watch>> {
        let Some(issue) = watch::reopened(known) else { return Ok(Some(known.clone())) };
        let Some(tracker) = self.tracker_for(known, issue) else { return Ok(None) };
        let ending = match find_stored_ticket(tracker, issue).await?.map_or(Stage::Dropped, |found| found.stage) {
            Stage::Merged => Ending::Done,
            Stage::Dropped => Ending::Unwanted,
            Stage::Todo | Stage::InProgress | Stage::InReview | Stage::Other => return Ok(Some(known.clone())),
        };
        let (repo, releases) = (&self.context.repository.name, self.releases().await?);
        let run = self.bus().runs_of_ticket(repo, &issue.id).await?.0;
        let is_new = |run: &atta_flow::run::Run| run.header.created_at.0 > known.returned_at;
        let pull = run.filter(is_new).and_then(|run| run.pull.latest).filter(|pull| pull.state() == PullState::Merged);
        let commit = releases.fix_commit(pull.map(|pull| pull.number)).await?;
        let (deposits, production) = (self.watched_deposits(known).await?, releases.production());
        let refusal = strengths(&self.connections.config).get("accepted").unwrap_or_default();
        self.bus().deposit(repo, &production.close(known, &deposits, ending, refusal)).await?;
        Ok((ending == Ending::Done).then(|| watch::again(known, commit, production.now)))
    }

    /// Each comment has a key, so this may be repeated.
    async fn tell(&self, tracker: &dyn Tracker, watch: &Watch, issue: &Ticket, news: &News<'_>) -> Result<(), Error> {
        let config = &self.connections.config;
        let (language, grace) =
            (Language::named(&config.language), config.integrator.deploy_grace().as_micros() as i64);
        let (name, since, text) = match news {
            News::NotDeployed(release) => {
                let (release, until) = (release.map(code), minute(watch.fixed_at + grace));
                ("not-deployed", 0, message!(language, "triage.not_deployed", release, until, days = WATCH_DAYS))
            }
            News::Gone(it) => {
                let (release, environment, since) = (code(&it.release), code(&it.environment), minute(it.since));
                (
                    "gone",
                    it.since,
                    message!(language, "triage.gone_since", release, environment, since, days = WATCH_DAYS),
                )
            }
            News::RolledBack(it) => {
                ("rolled-back", it.since, message!(language, "triage.rolled_back", release = code(&it.release)))
            }
            News::Back(error, release) => {
                let (title, at) = (code(error.text(meta::TITLE)), minute(error.at.as_microsecond()));
                ("back", 0, message!(language, "triage.back", title, at, release = release.map(code), url = issue.url))
            }
        };
        let key = format!("{name}-{:.8}", digest(format!("{} {since}", watch.round)));
        if let News::Back(..) = news {
            tracker.set_stage(&issue.id, Stage::Todo).await?;
        }
        let text = self.connections.secrets().mask(&text);
        tracker.note(&issue.id, &marker_key(&RunId::from(&watch.run), &key), &text, None).await
    }
}
