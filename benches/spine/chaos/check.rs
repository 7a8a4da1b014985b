//! The checker reads the stored events itself, so that it does not rely on atta's own view of them.

use std::collections::BTreeMap;

use anyhow::Result;
use atta_testbed::{Gitea, Hosting, Topic};
use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{Message, Record, State};
use serde_json::Value;

pub type Logs = BTreeMap<String, Vec<Event>>;

pub async fn read_logs(urls: &str) -> Result<Logs> {
    let broker = async_nats::jetstream::new(async_nats::connect(urls.split(',').collect::<Vec<_>>()).await?);
    let (stream, mut logs) = (broker.get_stream(broker.stream_by_subject("atta.v1.log.>").await?).await?, Logs::new());
    for sequence in 1..=stream.cached_info().state.last_sequence {
        let message = stream.get_raw_message(sequence).await?;
        let run = message.subject.rsplit('.').next().unwrap_or_default().to_owned();
        logs.entry(run)
            .or_default()
            .extend(Record::decode(message.payload)?.events.into_iter().filter_map(|event| event.kind));
    }
    Ok(logs)
}

fn twice(things: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    let mut counts = BTreeMap::<String, usize>::new();
    things.into_iter().for_each(|thing| *counts.entry(thing).or_default() += 1);
    counts.into_iter().filter(|(_, count)| *count > 1).map(|(thing, _)| thing)
}

/// No flow here has a loop, so each step is entered once and has one result.
pub fn faults_in_logs(logs: &Logs, accepted: &[String], expected: usize) -> Vec<String> {
    let mut faults: Vec<String> =
        accepted.iter().filter(|id| !logs.contains_key(*id)).map(|id| format!("lost: run {id}")).collect();
    faults.extend((logs.len() != expected).then(|| format!("lost: there are {} runs, not {expected}", logs.len())));
    for (id, events) in logs {
        let (mut step, mut ordered, mut facts) = ("", BTreeMap::new(), Vec::new());
        for event in events {
            match event {
                Event::Started(_) => facts.push("its start".to_owned()),
                Event::Entered(entered) => {
                    step = &entered.path;
                    facts.push(format!("entering {step}"));
                }
                Event::Ordered(order) => {
                    ordered.insert(order.attempt, step);
                    facts.push(format!("the order of attempt {}", order.attempt));
                }
                Event::Reported(report) => {
                    facts.push(format!("the report of attempt {}", report.attempt));
                    let is_result = matches!(report.body, Some(Body::Role(_) | Body::Checks(_)));
                    facts.extend(is_result.then(|| format!("the result of {:?}", ordered.get(&report.attempt))));
                }
                _ => {}
            }
        }
        faults.extend(twice(facts).map(|fact| format!("recorded twice: {fact} in run {id}")));
        match events.iter().rev().find_map(|event| if let Event::Halted(halt) = event { Some(halt) } else { None }) {
            Some(halt) if halt.state() == State::Done => {}
            Some(halt) => faults.push(format!("stuck: run {id} has halted: {} {}", halt.reason, halt.message)),
            None => faults.push(format!("stuck: run {id} has not got past {step}")),
        }
    }
    faults
}

/// Closed issues and pull requests are not counted. Also gives the number of comments, and of duplicates that atta
/// closed.
pub fn faults_on_forge(gitea: &Gitea, pulls: usize, issues: usize) -> (Vec<String>, usize, usize) {
    let page =
        |page: usize| gitea.repo("owner", "GET", &format!("/issues?type=issues&state=all&page={page}"), Value::Null);
    let mut filed: Vec<Value> = (1..)
        .map_while(|number| page(number).as_array().filter(|found| !found.is_empty()).cloned())
        .flatten()
        .collect();
    let (mut opened, mut faults) = (gitea.pulls(), Vec::new());
    let all = opened.len() + filed.len();
    opened.retain(|pull| pull.open);
    filed.retain(|issue| issue["state"] == "open");
    for (name, found, expected) in [("pull requests", opened.len(), pulls), ("issues", filed.len(), issues)] {
        faults.extend((found != expected).then(|| format!("on the forge: {found} {name}, not {expected}")));
    }
    let mut things: Vec<String> = opened.iter().map(|pull| format!("a pull request of {}", pull.branch)).collect();
    things.extend(filed.iter().map(|issue| format!("the issue {}", issue["title"])));
    for number in 1..=all as u64 {
        things.extend(gitea.comments(Topic::Issue(number)).iter().map(|said| format!("on #{number}: {:?}", said.body)));
    }
    let comments = things.len() - opened.len() - filed.len();
    faults.extend(twice(things).map(|thing| format!("standing twice: {thing:.200}")));
    (faults, comments, all - opened.len() - filed.len())
}
