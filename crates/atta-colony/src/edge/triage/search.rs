//! Looks for the issues and the open pull requests that may cover a matter. No request lists a whole tracker.

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;
use atta_client::bug_report::BugReport;
use atta_connectors::forge::PullState;
use atta_connectors::tracker::{Stage, Ticket};
use atta_text::markdown::line;
use atta_text::marker::unmark;
use atta_text::{english, headline};

use crate::edge::connections::Connections;
use crate::edge::errors::is_permanent;

const MOST_SHOWN: usize = 12;
/// So many single words are tried, and one that finds more tickets than this is too common to count.
const MOST_WORDS: usize = 8;
const MOST_FOR_A_WORD: usize = 5;
const EXCERPT_CHARS: usize = 600;
/// Of all pull requests, those that were active last are searched.
const PULLS: usize = 100;

struct Hit {
    url: String,
    title: String,
    body: String,
    /// A pull request has none.
    stage: Option<Stage>,
    /// A term that finds little says more about each thing that it finds.
    weight: f64,
}

#[derive(Default)]
pub(in crate::edge) struct Found {
    pub urls: Vec<String>,
    /// A list in Markdown, which is masked.
    pub text: String,
    /// The cause, if a service refuses to search.
    pub failure: String,
}

/// Leaves out what is `shown` already. It also leaves out private tickets, because the new issue may be public.
pub(in crate::edge) async fn search(connections: &Connections, terms: &[String], shown: &[String]) -> Result<Found> {
    let (mut hits, mut failure) = (Vec::<Hit>::new(), String::new());
    let mut add = |found: Vec<Hit>| {
        let weight = 1.0 / found.len().max(1) as f64;
        for hit in found.into_iter().filter(|hit| !shown.contains(&hit.url)) {
            match hits.iter_mut().find(|known| known.url == hit.url) {
                Some(known) => known.weight += weight,
                None => hits.push(Hit { weight, ..hit }),
            }
        }
    };
    // A search that is refused would be refused again, and must not keep every matter from being judged.
    let mut unless_refused = |error: atta_connectors::Error| match anyhow::Error::from(error) {
        error if is_permanent(&error) => {
            failure = headline(&error.to_string(), 200);
            Ok(())
        }
        error => Err(error),
    };
    let secrets = connections.secrets().and_logins();
    let terms = Vec::from_iter(terms.iter().map(|term| secrets.mask(term).into_owned()));
    for tracker in connections.issue_trackers() {
        // A person seldom uses a term's very words, so the words of a term that finds nothing are tried alone.
        let (mut queue, mut words) =
            (VecDeque::from_iter(terms.iter().map(|term| (term.as_str(), false))), BTreeSet::new());
        while let Some((term, is_part)) = queue.pop_front() {
            atta_supervisor::activity::progress();
            let tickets = tracker.search(term).await.or_else(|error| unless_refused(error).map(|()| Vec::new()))?;
            if tickets.is_empty() && term.contains(' ') {
                let new = term.split_whitespace().filter(|word| words.len() < MOST_WORDS && words.insert(*word));
                queue.extend(new.map(|word| (word, true)));
            } else if !is_part || tickets.len() <= MOST_FOR_A_WORD {
                let hit = |it: Ticket| Hit {
                    url: it.url,
                    title: it.title,
                    body: it.body,
                    stage: Some(it.stage),
                    weight: 0.0,
                };
                add(tickets.into_iter().filter(|ticket| !ticket.private).map(hit).collect());
            }
        }
    }
    let mut pulls = match connections.forge() {
        Ok(forge) => forge.recent_pulls(PULLS).await.or_else(|error| unless_refused(error).map(|()| Vec::new()))?,
        Err(_) => Vec::new(),
    };
    pulls.retain(|pull| pull.state == PullState::Open);
    let texts = Vec::from_iter(pulls.iter().map(|pull| format!("{}\n{}", pull.title, pull.body).to_lowercase()));
    for term in terms.iter().map(|term| term.to_lowercase()) {
        let matching =
            pulls.iter().zip(&texts).filter(|(_, text)| term.split_whitespace().all(|word| text.contains(word)));
        let hits = matching.map(|(pull, _)| {
            let body = unmark(&pull.body).1.to_owned();
            Hit { url: pull.url.clone(), title: pull.title.clone(), body, stage: None, weight: 0.0 }
        });
        add(hits.collect());
    }
    hits.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    hits.truncate(MOST_SHOWN);
    let mask = BugReport::new(&[], connections.secrets());
    let text = Vec::from_iter(hits.iter().map(|hit| describe(hit, &mask))).join("\n");
    Ok(Found { urls: hits.into_iter().map(|hit| hit.url).collect(), text, failure: mask.masked(&failure) })
}

fn describe(hit: &Hit, mask: &BugReport) -> String {
    let short =
        |text: &str, chars| line(&headline(&Vec::from_iter(mask.masked(text).split_whitespace()).join(" "), chars));
    let text = english!(
        "field.found_issue",
        title = short(&hit.title, 200),
        url = hit.url,
        is_pull = hit.stage.is_none(),
        is_done = hit.stage == Some(Stage::Merged),
        is_dropped = hit.stage == Some(Stage::Dropped),
        text = short(&hit.body, EXCERPT_CHARS),
    );
    text.trim_end().to_owned()
}
