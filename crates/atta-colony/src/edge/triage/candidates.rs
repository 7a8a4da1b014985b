//! Relates a hot location to earlier triage runs, and writes the task for a new one.

use std::collections::BTreeMap;

use anyhow::Result;
use atta_client::history::suspects;
use atta_client::intake::mask;
use atta_field::location::{ENDPOINT, FOLDER, SQL};
use atta_field::triage::{
    Background, CandidateTies, Judged, RELEASE_COMMIT, RELEASE_SOURCE, TriageState, add_related, likely_commits,
    new_errors, search_terms, task, watch,
};
use atta_field::{Candidate, DRIFT, Deposit, Frame, Hotspot, PACE_DAYS, meta};
use atta_text::{Language, english};
use atta_wire::Task;
use atta_wire::task::Origin;

use super::outcomes::Outcomes;
use super::search::{Found, search};
use super::surroundings::{Surroundings, habits};
use crate::edge::comments::{Comments, marker_key};
use crate::edge::growth::growth;
use crate::edge::triage_record::TriageRecord;

const MAX_DEPOSITS: usize = 1000;
const MAX_LOCATED: usize = 12;

/// A candidate, with what the field and git's history say about it.
pub(super) struct Study<'a> {
    candidate: &'a Candidate,
    deposits: Vec<Deposit>,
    /// The likely commits, in Markdown, by the fingerprint of their error.
    commits: BTreeMap<String, String>,
    pub ties: CandidateTies,
}

impl Outcomes<'_> {
    /// Finds open issues of a candidate that its name does not show. One kind is an issue that was reopened. The other
    /// is an issue about an endpoint or a query whose deposits have moved here, because it has gained or lost its code.
    pub async fn find_hidden_issues(&self, candidate: &Candidate, records: &mut [TriageRecord]) -> Result<()> {
        let Hotspot { scope, location, .. } = &candidate.hotspot;
        // Several issues can be about one location, and each finding has its latest one.
        let mut unseen = Vec::from_iter(candidate.findings.iter().map(|finding| &finding.fingerprint));
        for record in records.iter_mut().rev().filter(|record| record.issue.is_some()) {
            let Some(place) = record.known.place(scope, location) else { continue };
            let cited = unseen.extract_if(.., |finding| place.findings.contains(finding)).count();
            if cited > 0 && record.is_settled() && self.ending(record).await.is_none() {
                record.known.standing =
                    TriageState::Open { url: record.issue.clone().unwrap_or_default().url, fixing: false };
            }
        }
        let may_join = |record: &TriageRecord| !record.cited.is_empty() && !record.is_settled();
        if !records.iter().any(may_join) {
            return Ok(());
        }
        let deposits = self.deposits(scope, location).await?;
        let counts_here = |(scope, location): &(String, String)| {
            deposits.iter().any(|deposit| deposit.scope == *scope && deposit.location == *location)
        };
        for record in records.iter_mut().filter(|record| may_join(record) && record.cited.iter().any(counts_here)) {
            record.known.places.push(Judged {
                scope: scope.clone(),
                location: location.clone(),
                digest: String::new(),
                findings: record.findings.concat(),
            });
        }
        Ok(())
    }

    /// Returns the masked deposits of a place, newest first.
    pub async fn deposits(&self, scope: &str, location: &str) -> Result<Vec<Deposit>> {
        let (bus, repo) = (&self.context.process.bus, &self.context.repository.name);
        let places = bus.history(repo, Some(scope), location, MAX_DEPOSITS).await?;
        let own = places.into_iter().find(|(place, _)| place.location == location);
        let mut deposits = own.map(|(_, deposits)| deposits).unwrap_or_default();
        // The newest deposit of each endpoint's or query's finding is told where its code is.
        let mut seen = std::collections::BTreeSet::new();
        let outside = deposits.iter_mut().filter(|it| matches!(&*it.scope, ENDPOINT | SQL) && it.strength > 0.0);
        for deposit in
            Vec::from_iter(outside.filter(|it| seen.insert((it.worker.clone(), it.finding()))).take(MAX_LOCATED))
        {
            let place = bus.history(repo, Some(&deposit.scope), &deposit.location, 0).await?.pop();
            let code = place.and_then(|(place, _)| place.code).map(|code| Frame {
                path: code.file,
                function: code.function.unwrap_or_default(),
                line: code.line,
                foreign: false,
            });
            deposit.metadata.insert(meta::CODE.to_owned(), serde_json::to_value(code)?);
        }
        let secrets = self.connections.secrets().and_logins();
        deposits.iter_mut().for_each(|deposit| mask(deposit, &secrets));
        Ok(deposits)
    }

    /// An issue whose fix was rejected stays open. If stronger evidence appears, this adds it to the issue, once.
    pub async fn remind(&self, candidate: &Candidate, records: &[TriageRecord]) -> Result<()> {
        let Hotspot { scope, location, .. } = &candidate.hotspot;
        let mut here = records.iter().filter(|record| record.is_at(scope, location));
        let Some((record, issue)) = here.find_map(|record| Some((record, record.own_open_issue()?))) else {
            return Ok(());
        };
        if self.dry_run
            || candidate.overrules.is_empty()
            || !self.is_marked(record, "refused").await?
            || self.is_marked(record, "reminded").await?
        {
            return Ok(());
        }
        let comments = Comments::Ticket(self.tracker_of(record, issue)?, &issue.id);
        let task = self.task(&self.study(candidate).await?, &[]).await?;
        let evidence = task.hot_location().map(|subject| subject.evidence.clone()).unwrap_or_default();
        comments.put(&comments.read().await?, &marker_key(&record.run, "returned"), &evidence, false).await?;
        self.mark(record, "reminded").await
    }

    pub async fn study<'a>(&self, candidate: &'a Candidate) -> Result<Study<'a>> {
        let (Surroundings { base, tree, links }, place) = (self.surroundings().await?, &candidate.hotspot);
        let mut deposits = self.deposits(&place.scope, &place.location).await?;
        // Only what atta has read itself may be shown as a release's code.
        for deposit in &mut deposits {
            deposit.metadata.retain(|key, _| key != RELEASE_COMMIT && key != RELEASE_SOURCE);
        }
        if let Err(error) = self.releases().await?.read_stacks(candidate, &mut deposits, tree).await {
            tracing::warn!("a stack could not be read at its release: {error:#}");
        }
        if let Some(finding) = candidate.findings.iter().find(|it| place.scope == FOLDER && it.fingerprint == DRIFT)
            && let Some(mut folder) = self.bus().folder(&self.context.repository.name, &place.location).await?
        {
            folder.set_growth(&growth(self.context, PACE_DAYS).await?);
            deposits.insert(0, folder.as_deposit(finding, Language::named(&self.connections.config.language)));
        }
        let (mut of_strongest, mut commits) = (None, BTreeMap::new());
        for (fingerprint, frames, first) in new_errors(candidate, &deposits, tree) {
            let found = suspects(&self.context.repository.origin, base, &frames, first).await;
            // An issue without its likely commits is better than none.
            let likely = found
                .inspect_err(|error| tracing::warn!("the history could not be read: {error:#}"))
                .unwrap_or_default();
            let mut text =
                likely_commits(&likely, first, links.as_ref(), Language::named(&self.connections.config.language));
            self.connections.secrets().mask_in_place(&mut text);
            commits.insert(fingerprint, text);
            of_strongest.get_or_insert(likely);
        }
        let likely = of_strongest.unwrap_or_default();
        Ok(Study { ties: CandidateTies::new(candidate, &deposits, tree, &likely), candidate, deposits, commits })
    }

    /// Writes the task of a new run, with the related candidates and the issues that may cover the matter.
    pub async fn whole_task(
        &self,
        study: &Study<'_>,
        related: &[&Study<'_>],
        records: &[TriageRecord],
    ) -> Result<Task> {
        let open =
            records.iter().rev().filter_map(|it| Some((it.issue_title.clone(), it.own_open_issue()?.url.clone())));
        let (mut task, mut others) = (self.task(study, &Vec::from_iter(open)).await?, Vec::new());
        for other in related {
            others.extend(self.task(other, &[]).await?.hot_location().map(|subject| (subject.clone(), &other.ties)));
        }
        add_related(&mut task, &study.ties, others);
        let terms = search_terms(study.candidate, &study.deposits, &self.surroundings().await?.tree);
        let Found { urls, text, failure } = search(self.connections, &terms, &[]).await?;
        task.body += &format!("\n{}\n", english!("field.found", terms, found = text, failure).trim_end());
        self.connections.secrets().mask_in_place(&mut task.body);
        if let Some(Origin::HotLocation(subject)) = &mut task.origin {
            let ended = |scope: &str, location: &str| {
                let here = records.iter().filter(|record| record.is_settled() && record.is_at(scope, location));
                here.filter_map(|record| Some(record.issue.as_ref()?.url.clone())).collect()
            };
            (subject.shown_issues, subject.ended_issues) = (urls, ended(&subject.scope, &subject.location));
            subject.related.iter_mut().for_each(|other| other.ended_issues = ended(&other.scope, &other.location));
        }
        Ok(task)
    }

    async fn task(&self, study: &Study<'_>, open_issues: &[(String, String)]) -> Result<Task> {
        let (config, secrets) = (&self.connections.config, self.connections.secrets());
        let Surroundings { tree, links, .. } = self.surroundings().await?;
        let circumstances = Background {
            deposits: &study.deposits,
            open_issues,
            tree,
            settings: &config.field.settings(),
            links: links.as_ref(),
            commits: &study.commits,
            loop_tracker: habits(self.connections, true),
            people_tracker: habits(self.connections, false),
            language: &config.language,
            held: config.integrator.approve,
        };
        let mut task = task(study.candidate, &circumstances);
        [&mut task.title, &mut task.body].into_iter().for_each(|text| secrets.mask_in_place(text));
        if let Some(Origin::HotLocation(subject)) = &mut task.origin {
            secrets.mask_in_place(&mut subject.evidence);
            let watches = self.bus().watches(&self.context.repository.name).await?;
            subject.came_back = watch::came_back(&watches, (&subject.scope, &subject.location), &subject.findings);
        }
        Ok(task)
    }
}
