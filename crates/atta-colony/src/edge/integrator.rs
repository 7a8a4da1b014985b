//! Takes in how earlier matters have ended, and starts a run for each hot location that deserves one.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Bus, Source};
use atta_connectors::Error;
use atta_connectors::tracker::Stage;
use atta_field::matter::{Circumstances, Ending, Known, Standing, aftermath, choose, outcome, task};
use atta_field::{Candidate, Deposit};
use atta_flow::matter::{self, Class};
use atta_flow::run::Run;
use atta_wire::{Choice, Integrate, Integrated, State, Task};
use jiff::Timestamp;
use tokio::time::sleep;

use super::conversation::Conversation;
use super::{Outlets, outlets};
use crate::intake::Intake;
use crate::matters::{Matters, fix_of};
use crate::observe::strengths;
use crate::worker::Worker;

const TICK: Duration = Duration::from_secs(1);
/// Beyond those that earlier matters may hold.
const CANDIDATES: usize = 20;
const DEPOSITS: usize = 1000;

struct Pass<'a> {
    bus: &'a Bus,
    repo: &'a str,
    outlets: &'a Outlets,
    dry_run: bool,
}

pub(super) async fn run(worker: Arc<Worker>) -> Result<()> {
    let name = format!("integrator.{}", super::repository(&worker)?.name);
    loop {
        sleep(TICK).await;
        let wanted = |outlets: &Arc<Outlets>| outlets.config.integrator.enabled && outlets.issue_tracker(false).is_ok();
        let Some(outlets) = outlets::current(&worker).ok().filter(wanted) else { continue };
        let query = Integrate { choose: true, dry_run: false, requester: "integrator".to_owned() };
        if worker.is_due(&name, outlets.config.integrator.every()).await?
            && let Err(error) = integrate(&worker, query).await
        {
            tracing::warn!("the integrator cannot go on: {error:#}");
        }
    }
}

pub(super) async fn integrate(worker: &Worker, query: Integrate) -> Result<Integrated> {
    let (bus, repo, outlets) = (&worker.bus, &super::repository(worker)?.name, outlets::current(worker)?);
    outlets.issue_tracker(false)?;
    let pass = Pass { bus, repo, outlets: &outlets, dry_run: query.dry_run };
    let (mut matters, mut known) = (Matters::load(bus, repo).await?, Vec::new());
    for run in &matters.runs {
        known.push(pass.review(run).await?);
    }
    if !query.choose {
        return Ok(Integrated::default());
    }
    let (caps, intake) = (outlets.config.integrator.caps(), Intake::of(worker, repo, &query.requester));
    let candidates = bus.candidates(repo, CANDIDATES + caps.candidates + known.len()).await?;
    let (mut choices, mut open_issues) = (Vec::new(), None);
    for (candidate, left) in candidates.iter().zip(choose(&candidates, &known, caps, crate::now())) {
        let hotspot = candidate.hotspot.clone();
        let mut choice =
            Choice { scope: hotspot.scope, location: hotspot.location, score: hotspot.score, ..Choice::default() };
        match left {
            Some(why) => {
                pass.remind(candidate, matters.runs.iter().zip(&known)).await?;
                choice.skipped = why;
            }
            None if query.dry_run => {}
            None => {
                if open_issues.is_none() {
                    open_issues = Some(pass.open_issues(&matters, &known).await?);
                }
                let task = pass.task(candidate, open_issues.as_deref().unwrap_or_default()).await?;
                let cited: Vec<Deposit> =
                    serde_json::from_str(task.matter.as_ref().map_or("[]", |matter| &matter.deposits))?;
                bus.cite(repo, &cited).await?;
                let (started, _) = intake.draft(matters.next(bus, repo).await?.run, task, matter::FLOW, "").await?;
                // Another replica has got there first, and goes on with the rest.
                let Some(run) = intake.start(Source::Edge, started).await? else { break };
                choice.run.clone_from(&run.id);
                matters.runs.push(run);
            }
        }
        choices.push(choice);
    }
    Ok(Integrated { choices })
}

impl Pass<'_> {
    async fn review(&self, run: &Run) -> Result<Known> {
        let (own, standing) = (matter::of(run), self.settle(run).await?);
        // Its file may have been renamed since.
        let places = match standing {
            Standing::Settled { .. } => Vec::new(),
            _ => self.bus.history(self.repo, Some(&own.scope), &own.location, 0).await?,
        };
        let location = match &places[..] {
            [(place, _)] => place.location.clone(),
            _ => own.location,
        };
        Ok(Known { scope: own.scope, location, digest: own.digest, began: run.created_at, standing })
    }

    async fn settle(&self, run: &Run) -> Result<Standing> {
        let (issue, mark) = (matter::filed(run), |what: &str| format!("matter.{}.{}.{what}", self.repo, run.id));
        let settled = Standing::Settled { filed: issue.is_some() };
        if self.bus.time(&mark("settled")).await? != 0 {
            return Ok(settled);
        }
        let (for_loop, fix) = (matter::class(run) == Some(Class::B1), fix_of(self.bus, run).await?);
        let ending = match issue {
            Some(issue) => {
                match self.outlets.issue_tracker(for_loop)?.ticket(&issue.id).await.map(|ticket| ticket.stage) {
                    Ok(Stage::Merged) => Some(Ending::Done),
                    Ok(Stage::Dropped) | Err(Error::NotFound(_)) => Some(Ending::Unwanted),
                    stage => stage.map(|_| None)?,
                }
            }
            None => None,
        };
        let outcome = outcome(run, ending, fix.as_ref());
        if let Some(outcome) = outcome.as_ref().filter(|_| !self.dry_run) {
            if self.bus.time(&mark(outcome.name)).await? == 0 {
                let refusal = strengths(&self.outlets.config).get("accepted").unwrap_or_default();
                self.bus.deposit(self.repo, &aftermath(run, outcome, refusal, Timestamp::now())).await?;
            }
            for what in [outcome.name].into_iter().chain(outcome.settles.then_some("settled")) {
                self.bus.move_time(&mark(what), |known| (known == 0).then(crate::now)).await?;
            }
        }
        let under_way = |fix: &Run| match fix.outside.pull {
            Some(_) => !fix.outside.pull_has_ended(),
            None => !matches!(fix.state(), State::Done | State::Cancelled),
        };
        Ok(match issue {
            _ if outcome.is_some_and(|outcome| outcome.settles) => settled,
            Some(issue) => Standing::Open { url: issue.url.clone(), fixing: fix.as_ref().map_or(for_loop, under_way) },
            None => Standing::Judging(run.id.clone()),
        })
    }

    /// An issue whose fix was rejected is still open, so stronger evidence is told there, once.
    async fn remind(&self, candidate: &Candidate, mut matters: impl Iterator<Item = (&Run, &Known)>) -> Result<()> {
        let place = (&candidate.hotspot.scope, &candidate.hotspot.location);
        let open = matters.find(|(_, known)| {
            (&known.scope, &known.location) == place && matches!(known.standing, Standing::Open { .. })
        });
        let Some((run, issue)) = open.and_then(|(run, _)| Some((run, matter::filed(run)?))) else { return Ok(()) };
        let mark = |what: &str| format!("matter.{}.{}.{what}", self.repo, run.id);
        if self.dry_run
            || candidate.overrules.is_empty()
            || self.bus.time(&mark("refused")).await? == 0
            || self.bus.time(&mark("reminded")).await? != 0
        {
            return Ok(());
        }
        let conversation =
            Conversation::Ticket(self.outlets.issue_tracker(matter::class(run) == Some(Class::B1))?, &issue.id);
        let evidence = self.task(candidate, &[]).await?.matter.unwrap_or_default().evidence;
        conversation.put(&conversation.read().await?, &format!("{}:returned", run.id), &evidence, false).await?;
        self.bus.move_time(&mark("reminded"), |_| Some(crate::now())).await.map(drop)
    }

    async fn open_issues(&self, matters: &Matters, known: &[Known]) -> Result<Vec<(String, String)>> {
        let own = matters.runs.iter().zip(known).filter_map(|(run, known)| match &known.standing {
            Standing::Open { url, .. } => Some((matter::issue(run)?.title, url.clone())),
            _ => None,
        });
        let mut issues: Vec<(String, String)> = own.collect();
        for ticket in self.outlets.issue_tracker(true)?.list().await?.into_iter().filter(|ticket| !ticket.private) {
            if !issues.iter().any(|(_, url)| *url == ticket.url) {
                issues.push((ticket.title, ticket.url));
            }
        }
        Ok(issues)
    }

    async fn task(&self, candidate: &Candidate, open_issues: &[(String, String)]) -> Result<Task> {
        let (hotspot, config) = (&candidate.hotspot, &self.outlets.config);
        let places = self.bus.history(self.repo, Some(&hotspot.scope), &hotspot.location, DEPOSITS).await?;
        let own = places.into_iter().find(|(place, _)| place.location == hotspot.location);
        let mut deposits = own.map(|(_, deposits)| deposits).unwrap_or_default();
        let values = deposits.iter_mut().flat_map(|deposit| deposit.metadata.values_mut());
        values.for_each(|value| self.outlets.secrets().mask_json(value));
        let around = Circumstances {
            deposits: &deposits,
            open_issues,
            language: &config.language,
            held: config.integrator.approve,
        };
        Ok(task(candidate, &around))
    }
}
