//! Lists the tickets that atta should work on.

use std::collections::HashMap;

use anyhow::Result;
use atta_bus::Bus;
use atta_config::tracker::Shape as Configured;
use atta_connectors::Error;
use atta_connectors::tracker::{Shape, Ticket, Tracker};
use atta_flow::model::RepoName;
use atta_text::english;
use atta_wire::{Unit, WorkList};

use super::read;
use crate::edge::connections::Connections;
use crate::edge::errors::affects_all_items;

/// A ticket that cannot be read is listed as skipped, with the cause. It does not hold up the others.
pub(in crate::edge) async fn list(bus: &Bus, repo: &RepoName, connections: &Connections) -> Result<WorkList> {
    let tracker = connections.tracker()?;
    tracker.check().await?;
    let question = match (tracker.shape().await?, connections.config.tracker.shape) {
        (Shape::Hierarchical, Some(Configured::Flat)) => {
            english!("start_run.shape_not_flat")
        }
        (Shape::Flat, Some(Configured::Hierarchical)) => {
            english!("start_run.shape_not_hierarchical")
        }
        (Shape::Unclear(why), None | Some(Configured::Hierarchical)) => {
            english!("start_run.shape_unknown", why)
        }
        _ => String::new(),
    };
    if !question.is_empty() {
        return Ok(WorkList { question, units: Vec::new() });
    }
    let (listed, mut units) = (tracker.list().await?, Vec::new());
    let mut children: HashMap<_, _> = HashMap::from_iter(listed.iter().map(|ticket| (ticket.id.as_str(), Vec::new())));
    for child in &listed {
        child
            .parent
            .as_deref()
            .and_then(|id| children.get_mut(id))
            .into_iter()
            .for_each(|own| own.push(child.title.clone()));
    }
    for ticket in &listed {
        let mut unit = Unit {
            ticket: Some(read::reference(connections, ticket)),
            title: ticket.title.clone(),
            items: children[ticket.id.as_str()].clone(),
            ..Unit::default()
        };
        let checked = match is_work_item(bus, repo, tracker, &children, ticket).await {
            Ok(true) => continue,
            Ok(false) => fill_in_progress(bus, repo, connections, ticket, &mut unit).await,
            Err(error) => Err(error),
        };
        match checked {
            Ok(()) => {}
            Err(error) if affects_all_items(&error) => return Err(error),
            Err(error) => {
                tracing::warn!(repo = repo.as_str(), "ticket {} is skipped: {error:#}", ticket.id);
                unit.skipped = english!("start_run.unreadable", error = format!("{error:#}"));
            }
        }
        units.push(unit);
    }
    for (id, skipped) in tracker.unclear().await? {
        let ticket = Some(atta_wire::Ticket { id: id.clone(), ..atta_wire::Ticket::default() });
        units.push(Unit { ticket, title: id, skipped, ..Unit::default() });
    }
    Ok(WorkList { units, question })
}

/// Returns true if an ancestor is atta's ticket. That includes an ancestor that has left the list but still has a run.
async fn is_work_item(
    bus: &Bus,
    repo: &RepoName,
    tracker: &dyn Tracker,
    listed: &HashMap<&str, Vec<String>>,
    ticket: &Ticket,
) -> Result<bool> {
    let (mut parent, mut seen) = (ticket.parent.clone(), vec![ticket.id.clone()]);
    while let Some(id) = parent.filter(|id| !seen.contains(id)) {
        if listed.contains_key(id.as_str())
            || bus.runs_of_ticket(repo, &id).await?.0.is_some_and(|run| run.is_unfinished())
        {
            return Ok(true);
        }
        parent = match tracker.ticket(&id).await {
            // An ancestor that atta may not see cannot be atta's ticket.
            Err(Error::NotFound(_) | Error::Forbidden(_)) => None,
            ancestor => ancestor?.parent,
        };
        seen.push(id);
    }
    Ok(false)
}

/// Sets the run that has the ticket, or the reason why it gets no run.
async fn fill_in_progress(
    bus: &Bus,
    repo: &RepoName,
    connections: &Connections,
    ticket: &Ticket,
    unit: &mut Unit,
) -> Result<()> {
    match bus.runs_of_ticket(repo, &ticket.id).await?.0 {
        Some(run) if run.is_unfinished() => unit.run = run.header.id.into(),
        // A ticket that was rejected or could not be reproduced is taken again only after an edit.
        Some(run) if run.task().digest == read::digest_of(connections, &ticket.id).await? => {
            let reason = run.status.halt().map(|halt| halt.reason.to_string()).unwrap_or_default();
            unit.skipped = english!("start_run.run_ended", run = run.header.id, reason);
        }
        _ => unit.skipped = read::reason_to_skip(connections, ticket).await?.unwrap_or_default(),
    }
    Ok(())
}
