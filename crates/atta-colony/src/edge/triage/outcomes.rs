//! What one pass of the integrator reads of matters, and leaves for those that have ended.

use anyhow::{Context, Result, bail};
use atta_bus::Bus;
use atta_connectors::Error;
use atta_connectors::tracker::{Stage, Tracker};
use atta_field::matter::{Circumstances, Ending, Fix, Known, Standing, TriageRun, aftermath, cited, outcome, task};
use atta_field::{Candidate, Deposit, Hotspot};
use atta_flow::features::triage;
use atta_flow::features::triage::Class;
use atta_flow::run::Run;
use atta_wire::{Task, Ticket};
use jiff::Timestamp;

use crate::edge::comments::Conversation;
use crate::edge::connections::Connections;
use atta_client::observe::{mask, strengths};
use atta_client::triage_history::{Matters, fix_of};

const DEPOSITS: usize = 1000;

pub(super) struct Pass<'a> {
    pub bus: &'a Bus,
    pub repo: &'a str,
    pub connections: &'a Connections,
    pub dry_run: bool,
}

impl Pass<'_> {
    pub async fn review(&self, run: &Run) -> Result<Known> {
        let (own, standing) = (triage::of(run), self.settle(run).await?);
        // Its file may have been renamed since.
        let places = match standing {
            Standing::Settled { .. } => Vec::new(),
            _ => self.bus.history(self.repo, Some(&own.scope), &own.location, 0).await?,
        };
        let location = match &places[..] {
            [(place, _)] => place.location.clone(),
            _ => own.location,
        };
        Ok(Known { scope: own.scope, location, digest: own.digest, at: run.updated_at, standing })
    }

    /// An issue that cannot be read counts as open, so that it gets no twin and holds up no other.
    async fn ending(&self, run: &Run) -> Option<Ending> {
        let issue = triage::filed(run)?;
        let read = async {
            let tracker = self.tracker_of(run, issue)?;
            match tracker.ticket(&issue.id).await {
                Ok(ticket) if ticket.url == issue.url => anyhow::Ok(ticket.stage),
                Ok(_) => bail!("the tracker is another one now"),
                Err(Error::NotFound(_)) => Ok(tracker.check().await.map(|_| Stage::Dropped)?),
                Err(error) => Err(error.into()),
            }
        };
        match read.await.inspect_err(|error| tracing::warn!("{} could not be read: {error:#}", issue.url)) {
            Ok(Stage::Merged) => Some(Ending::Done),
            Ok(Stage::Dropped) => Some(Ending::Unwanted),
            _ => None,
        }
    }

    fn tracker_of(&self, run: &Run, issue: &Ticket) -> Result<&dyn Tracker> {
        let for_loop = triage::class(run) == Some(Class::B1);
        let mut trackers =
            [for_loop, !for_loop].into_iter().filter_map(|for_loop| self.connections.issue_tracker(for_loop).ok());
        trackers.find(|tracker| tracker.id_of(&issue.url).is_some()).context("it is in no tracker of atta.toml")
    }

    /// Finds the open matters of a candidate that its name does not show: an issue that has been
    /// reopened, and an endpoint or a query that has come to add up into this file.
    pub async fn look_again(&self, candidate: &Candidate, runs: &[Run], known: &mut [Known]) -> Result<()> {
        let Hotspot { scope, location, .. } = &candidate.hotspot;
        let last = runs
            .iter()
            .zip(&mut *known)
            .rfind(|(run, own)| (&own.scope, &own.location) == (scope, location) && triage::filed(run).is_some());
        if let Some((run, own)) = last.filter(|(_, own)| matches!(own.standing, Standing::Settled { .. }))
            && self.ending(run).await.is_none()
        {
            own.standing = Standing::Open { url: triage::filed(run).cloned().unwrap_or_default().url, fixing: false };
        }
        let may_join = |own: &Known| {
            own.scope != *scope && own.scope != "file" && !matches!(own.standing, Standing::Settled { .. })
        };
        let deposits =
            if scope == "file" && known.iter().any(may_join) { self.deposits(candidate).await? } else { Vec::new() };
        for (run, own) in runs.iter().zip(known).filter(|(_, own)| !deposits.is_empty() && may_join(own)) {
            let cited = cited(&triage::of(run))?;
            if cited
                .iter()
                .any(|cited| deposits.iter().any(|one| (&one.scope, &one.location) == (&cited.scope, &cited.location)))
            {
                (own.scope, own.location) = (scope.clone(), location.clone());
            }
        }
        Ok(())
    }

    async fn deposits(&self, candidate: &Candidate) -> Result<Vec<Deposit>> {
        let Hotspot { scope, location, .. } = &candidate.hotspot;
        let places = self.bus.history(self.repo, Some(scope), location, DEPOSITS).await?;
        let own = places.into_iter().find(|(place, _)| place.location == *location);
        let mut deposits = own.map(|(_, deposits)| deposits).unwrap_or_default();
        deposits.iter_mut().for_each(|deposit| mask(deposit, self.connections.secrets()));
        Ok(deposits)
    }

    /// The name of the time at which `what` was done for a matter.
    fn mark(&self, run: &Run, what: &str) -> String {
        format!("matter.{}.{}.{what}", self.repo, run.id)
    }

    async fn settle(&self, run: &Run) -> Result<Standing> {
        let issue = triage::filed(run);
        let settled = Standing::Settled { filed: issue.is_some() };
        if self.bus.time(&self.mark(run, "settled")).await? != 0 {
            return Ok(settled);
        }
        let (for_loop, fix) = (triage::class(run) == Some(Class::B1), fix_of(self.bus, run).await?);
        let ending = self.ending(run).await;
        let triage = TriageRun {
            id: run.id.clone(),
            state: run.state(),
            created_at: run.created_at,
            matter: triage::of(run),
            accepted: (triage::class(run) == Some(Class::A)).then(|| triage::reasoning(run)),
            issue: issue.map(|issue| issue.url.clone()),
        };
        let pull = fix.as_ref().and_then(|fix| {
            let pull = fix.outside.pull.as_ref()?;
            Some(Fix { url: pull.url.clone(), state: pull.state(), updated_at: fix.updated_at })
        });
        let outcome = outcome(&triage, ending, pull.as_ref());
        if let Some(outcome) = outcome.as_ref().filter(|_| !self.dry_run) {
            if self.bus.time(&self.mark(run, outcome.name)).await? == 0 {
                let refusal = strengths(&self.connections.config).get("accepted").unwrap_or_default();
                self.bus.deposit(self.repo, &aftermath(&triage, outcome, refusal, Timestamp::now())).await?;
            }
            for what in [outcome.name].into_iter().chain(outcome.settles.then_some("settled")) {
                self.bus.move_time(&self.mark(run, what), |known| (known == 0).then(atta_client::now)).await?;
            }
        }
        let under_way = |fix: &Run| match fix.outside.pull {
            Some(_) => !fix.outside.pull_has_ended(),
            None => fix.is_unfinished(),
        };
        Ok(match issue {
            _ if outcome.is_some_and(|outcome| outcome.settles) => settled,
            Some(issue) => Standing::Open { url: issue.url.clone(), fixing: fix.as_ref().map_or(for_loop, under_way) },
            None => Standing::Judging(run.id.clone()),
        })
    }

    /// An issue whose fix was rejected is still open, so stronger evidence is told there, once.
    pub async fn remind(&self, candidate: &Candidate, mut matters: impl Iterator<Item = (&Run, &Known)>) -> Result<()> {
        let place = (&candidate.hotspot.scope, &candidate.hotspot.location);
        let open = matters.find(|(_, known)| {
            (&known.scope, &known.location) == place && matches!(known.standing, Standing::Open { .. })
        });
        let Some((run, issue)) = open.and_then(|(run, _)| Some((run, triage::filed(run)?))) else { return Ok(()) };

        if self.dry_run
            || candidate.overrules.is_empty()
            || self.bus.time(&self.mark(run, "refused")).await? == 0
            || self.bus.time(&self.mark(run, "reminded")).await? != 0
        {
            return Ok(());
        }
        let conversation = Conversation::Ticket(self.tracker_of(run, issue)?, &issue.id);
        let evidence = self.task(candidate, &[]).await?.matter.unwrap_or_default().evidence;
        conversation.put(&conversation.read().await?, &format!("{}:returned", run.id), &evidence, false).await?;
        self.bus.move_time(&self.mark(run, "reminded"), |_| Some(atta_client::now())).await.map(drop)
    }

    pub async fn open_issues(&self, matters: &Matters, known: &[Known]) -> Result<Vec<(String, String)>> {
        let own = matters.runs.iter().zip(known).filter_map(|(run, known)| match &known.standing {
            Standing::Open { url, .. } => Some((triage::issue(run)?.title, url.clone())),
            _ => None,
        });
        let mut issues: Vec<(String, String)> = own.collect();
        for ticket in self.connections.issue_tracker(true)?.list().await?.into_iter().filter(|ticket| !ticket.private) {
            if !issues.iter().any(|(_, url)| *url == ticket.url) {
                issues.push((ticket.title, ticket.url));
            }
        }
        Ok(issues)
    }

    pub async fn task(&self, candidate: &Candidate, open_issues: &[(String, String)]) -> Result<Task> {
        let (config, deposits) = (&self.connections.config, self.deposits(candidate).await?);
        let around = Circumstances {
            deposits: &deposits,
            open_issues,
            language: &config.language,
            held: config.integrator.approve,
        };
        let mut task = task(candidate, &around);
        [&mut task.title, &mut task.body].into_iter().for_each(|text| self.connections.secrets().mask_in_place(text));
        task.matter.iter_mut().for_each(|matter| self.connections.secrets().mask_in_place(&mut matter.evidence));
        Ok(task)
    }
}
