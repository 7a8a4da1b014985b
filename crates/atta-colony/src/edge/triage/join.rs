//! Joins an issue or a pull request that exists, and keeps atta's one comment on it up to date.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Schedule;
use atta_connectors::forge::PullState;
use atta_connectors::tracker::Stage;
use atta_field::triage::summaries;
use atta_flow::features::triage;
use atta_text::markdown::{inert, line};
use atta_text::{Language, english, headline, message, without_local_paths};
use atta_wire::{HotLocation, Joined, Ticket, digest};

use super::outcomes::Outcomes;
use crate::edge::comments::Comments;
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use crate::edge::deleted::{find_pull, find_ticket};
use crate::edge::triage_record::TriageRecord;
use crate::queue::attempt::ActiveAttempt;

/// The comment's key starts with this, and goes on with a hash of its facts. Posted comments contain it.
const KEY: &str = "evidence-";
/// A tracker that cannot edit a comment gets a new one in its place, and that notifies people.
const REPLACE_EVERY: Duration = Duration::from_secs(24 * 3600);

/// Returns what `reference` names, and its stage. An open pull request counts as in review.
async fn find(connections: &Connections, reference: &str, shown: &[String]) -> Result<Option<(Joined, Stage)>> {
    let joined = |id, url, is_pull| Joined { ticket: Some(Ticket { id, url, reference: String::new() }), is_pull };
    let mut named =
        Vec::from_iter(connections.issue_trackers().into_iter().filter_map(|it| Some((it, it.id_of(reference)?))));
    // Two trackers can have the same number.
    named.sort_by_key(|(tracker, id)| !shown.iter().any(|url| tracker.id_of(url).as_ref() == Some(id)));
    for (tracker, id) in named {
        if let Some(ticket) = find_ticket(tracker, &id).await? {
            return Ok(Some((joined(ticket.id, ticket.url, false), ticket.stage)));
        }
    }
    let (start, number) = reference.trim_end_matches('/').rsplit_once(['/', '#', '!']).unwrap_or(("", reference));
    let Some((forge, number)) = connections.forge().ok().zip(number.parse().ok()) else { return Ok(None) };
    let pull = find_pull(forge, number).await?.filter(|pull| pull.state == PullState::Open);
    let pull = pull.filter(|pull| start.is_empty() || pull.url == reference.trim_end_matches('/'));
    Ok(pull.map(|pull| (joined(pull.number.to_string(), pull.url, true), Stage::InReview)))
}

/// The inner error says why the run cannot join it.
pub(in crate::edge) async fn join(
    context: &RepoContext,
    attempt: &ActiveAttempt,
    connections: &Connections,
    reference: &str,
) -> Result<Result<Joined, String>> {
    let run = context.process.bus.journal(attempt.key.clone()).await?.into_run()?;
    let places = triage::places(&run);
    let Some((joined, stage)) = find(connections, reference, &places[0].shown_issues).await? else {
        return Ok(Err(english!("field.no_such_issue", reference = line(&headline(reference, 200)))));
    };
    let ticket = joined.ticket.clone().unwrap_or_default();
    // Signals that have outlasted an issue's end would otherwise be cooled by it again and again.
    let is_spent = |place: &HotLocation| place.returned || place.ended_issues.contains(&ticket.url);
    if stage.is_closed() && places.iter().any(is_spent) {
        return Ok(Err(english!("field.issue_has_ended", url = ticket.url)));
    }
    if stage != Stage::Dropped {
        let record = TriageRecord { issue: Some(ticket), is_pull: joined.is_pull, ..TriageRecord::of(&run) };
        Outcomes::new(context, connections, false).comment(&[&record], Wanted::First(stage)).await?;
    }
    Ok(Ok(joined))
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    /// A comment that exists also speaks for other runs, so it is left to the next pass.
    First(Stage),
    Update,
}

impl Outcomes<'_> {
    /// Updates the comment on each open issue that runs have joined.
    pub async fn update_comments(&self, records: &[TriageRecord]) {
        let mut issues = BTreeMap::<&str, Vec<&TriageRecord>>::new();
        for record in records.iter().filter(|record| record.known.has_joined && !self.dry_run) {
            record.open_issue().into_iter().for_each(|issue| issues.entry(&issue.url).or_default().push(record));
        }
        self.context.evidence_keys.lock().retain(|url, _| issues.contains_key(url.as_str()));
        for (url, records) in issues {
            if let Err(error) = self.comment(&records, Wanted::Update).await {
                tracing::warn!("the comment on {url} could not be updated: {error:#}");
            }
        }
    }

    /// Returns the comment's key and its text, or `None` if no signal is live.
    async fn evidence(&self, records: &[&TriageRecord], is_closed: bool) -> Result<Option<(String, String)>> {
        let (surroundings, language) = (self.surroundings().await?, Language::named(&self.connections.config.language));
        let (tree, links) = (&surroundings.tree, surroundings.links.as_ref());
        let (mut facts, mut parts) = (Vec::new(), Vec::new());
        for record in records {
            let mut lines = Vec::new();
            for (place, cited) in record.known.places.iter().zip(&record.findings) {
                let (scope, location) = (&place.scope, &place.location);
                let mut live = self.bus().situation(&self.context.repository.name, scope, location).await?.findings;
                live.retain(|finding| cited.contains(&finding.fingerprint));
                // The order of strength changes as the findings decay, which is no news.
                live.sort_by(|a, b| a.fingerprint.cmp(&b.fingerprint));
                let deposits = self.deposits(scope, location).await?;
                // The links name the base's commit, and a new commit is no news either.
                facts.extend(summaries(&live, &deposits, (tree, None), language));
                lines.extend(summaries(&live, &deposits, (tree, links), language));
            }
            let (reason, run) = (inert(&without_local_paths(&record.reasoning)), record.run.to_string());
            parts.push(message!(language, "triage.evidence_part", reason, summaries = lines, run));
        }
        let body = message!(language, "triage.evidence_comment", is_closed, parts);
        let body = self.connections.secrets().mask(body.trim_end()).into_owned();
        Ok((!facts.is_empty()).then(|| (format!("{KEY}{:.12}", digest(facts.join("\n"))), body)))
    }

    /// All `records` follow the same issue.
    async fn comment(&self, records: &[&TriageRecord], wanted: Wanted) -> Result<()> {
        let Some((record, issue)) = records.first().and_then(|it| Some((*it, it.issue.as_ref()?))) else {
            return Ok(());
        };
        let Some((key, body)) = self.evidence(records, wanted == Wanted::First(Stage::Merged)).await? else {
            return Ok(());
        };
        if self.context.evidence_keys.lock().get(&issue.url) == Some(&key) {
            return Ok(());
        }
        let comments = match record.is_pull {
            true => Comments::Pull(self.connections.forge()?, issue.id.parse()?),
            false => Comments::Ticket(self.tracker_of(record, issue)?, &issue.id),
        };
        let posted = comments.read().await?;
        let own =
            Vec::from_iter(posted.iter().filter(|posted| posted.key.as_ref().is_some_and(|key| key.starts_with(KEY))));
        let replacing = Schedule::evidence(&self.context.repository.name, &issue.url);
        match own.first() {
            None => comments.put(&posted, &key, &body, false).await?,
            Some(first) if first.key.as_ref() == Some(&key) => {}
            Some(_) if wanted != Wanted::Update => return Ok(()),
            Some(first) if comments.rewrite(first, &key, &body).await? => {}
            Some(first) => {
                if !self.context.process.is_due(&replacing, REPLACE_EVERY).await? {
                    return Ok(());
                }
                if comments.remove(first).await? {
                    comments.put(&[], &key, &body, false).await?;
                }
            }
        }
        // Two runs that join at the same time can both post one.
        for twin in own.iter().skip(1) {
            comments.remove(twin).await?;
        }
        if wanted == Wanted::Update {
            self.context.evidence_keys.lock().insert(issue.url.clone(), key);
        }
        Ok(())
    }
}
