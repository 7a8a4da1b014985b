//! Relates a hot location to earlier triage runs, and writes the task for a new one.

use anyhow::Result;
use atta_client::history::suspects;
use atta_client::intake::mask;
use atta_field::triage::{Background, TriageState, likely_commits, new_error, task};
use atta_field::{Candidate, Deposit, Hotspot};
use atta_text::Language;
use atta_wire::Task;

use super::outcomes::Outcomes;
use super::surroundings::{Surroundings, habits};
use crate::edge::comments::{Comments, marker_key};
use crate::edge::triage_record::TriageRecord;

const MAX_DEPOSITS: usize = 1000;

impl Outcomes<'_> {
    /// Finds open issues of a candidate that its name does not show. One kind is an issue that was reopened. The other
    /// is an issue about an endpoint or a query whose deposits now count towards this file.
    pub async fn find_hidden_issues(&self, candidate: &Candidate, records: &mut [TriageRecord]) -> Result<()> {
        let Hotspot { scope, location, .. } = &candidate.hotspot;
        let last = records.iter_mut().rfind(|record| record.is_at(scope, location) && record.issue.is_some());
        if let Some(record) = last.filter(|record| record.is_settled())
            && self.ending(record).await.is_none()
        {
            record.known.standing =
                TriageState::Open { url: record.issue.clone().unwrap_or_default().url, fixing: false };
        }
        let may_join = |record: &TriageRecord| record.known.scope != "file" && !record.is_settled();
        if scope != "file" || !records.iter().any(may_join) {
            return Ok(());
        }
        let deposits = self.deposits(candidate).await?;
        let counts_here = |(scope, location): &(String, String)| {
            deposits.iter().any(|deposit| deposit.scope == *scope && deposit.location == *location)
        };
        for record in records.iter_mut().filter(|record| may_join(record) && record.cited.iter().any(counts_here)) {
            (record.known.scope, record.known.location) = (scope.clone(), location.clone());
        }
        Ok(())
    }

    async fn deposits(&self, candidate: &Candidate) -> Result<Vec<Deposit>> {
        let Hotspot { scope, location, .. } = &candidate.hotspot;
        let (bus, repo) = (&self.context.process.bus, &self.context.repository.name);
        let places = bus.history(repo, Some(scope), location, MAX_DEPOSITS).await?;
        let own = places.into_iter().find(|(place, _)| place.location == *location);
        let mut deposits = own.map(|(_, deposits)| deposits).unwrap_or_default();
        let secrets = self.connections.secrets().and_logins();
        deposits.iter_mut().for_each(|deposit| mask(deposit, &secrets));
        Ok(deposits)
    }

    /// An issue whose fix was rejected stays open. If stronger evidence appears, this adds it to the issue, once.
    pub async fn remind(&self, candidate: &Candidate, records: &[TriageRecord]) -> Result<()> {
        let Hotspot { scope, location, .. } = &candidate.hotspot;
        let mut here = records.iter().filter(|record| record.is_at(scope, location));
        let Some((record, issue)) = here.find_map(|record| Some((record, record.open_issue()?))) else { return Ok(()) };
        if self.dry_run
            || candidate.overrules.is_empty()
            || !self.is_marked(record, "refused").await?
            || self.is_marked(record, "reminded").await?
        {
            return Ok(());
        }
        let comments = Comments::Ticket(self.tracker_of(record, issue)?, &issue.id);
        let evidence =
            self.task(candidate, &[]).await?.hot_location().map(|subject| subject.evidence.clone()).unwrap_or_default();
        comments.put(&comments.read().await?, &marker_key(&record.run, "returned"), &evidence, false).await?;
        self.mark(record, "reminded").await
    }

    /// Returns the title and URL of each open issue, so that the integrator can spot a duplicate.
    pub async fn open_issues(&self, records: &[TriageRecord]) -> Result<Vec<(String, String)>> {
        let own = records.iter().filter_map(|one| Some((one.issue_title.clone(), one.open_issue()?.url.clone())));
        let mut issues: Vec<(String, String)> = own.collect();
        for ticket in self.connections.issue_tracker(true)?.list().await?.into_iter().filter(|ticket| !ticket.private) {
            if !issues.iter().any(|(_, url)| *url == ticket.url) {
                issues.push((ticket.title, ticket.url));
            }
        }
        Ok(issues)
    }

    pub async fn task(&self, candidate: &Candidate, open_issues: &[(String, String)]) -> Result<Task> {
        let (config, secrets) = (&self.connections.config, self.connections.secrets());
        let Surroundings { base, tree, links } =
            self.surroundings.get_or_try_init(|| Surroundings::read(self.context, self.connections)).await?;
        let (deposits, mut commits) = (&self.deposits(candidate).await?, String::new());
        if let Some((frames, first)) = new_error(candidate, deposits, tree) {
            let suspects = suspects(&self.context.repository.origin, base, &frames, first).await;
            // An issue without its likely commits is better than none.
            let suspects = suspects.inspect_err(|error| tracing::warn!("the history could not be read: {error:#}"));
            commits =
                likely_commits(&suspects.unwrap_or_default(), first, links.as_ref(), Language::named(&config.language));
            secrets.mask_in_place(&mut commits);
        }
        let circumstances = Background {
            deposits,
            open_issues,
            tree,
            settings: &config.field.settings(),
            links: links.as_ref(),
            commits: &commits,
            loop_tracker: habits(self.connections, true),
            people_tracker: habits(self.connections, false),
            language: &config.language,
            held: config.integrator.approve,
        };
        let mut task = task(candidate, &circumstances);
        [&mut task.title, &mut task.body].into_iter().for_each(|text| secrets.mask_in_place(text));
        if let Some(atta_wire::task::Origin::HotLocation(subject)) = &mut task.origin {
            secrets.mask_in_place(&mut subject.evidence);
        }
        Ok(task)
    }
}
