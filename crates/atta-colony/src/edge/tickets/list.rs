//! Which tickets are atta's to work on.

use anyhow::Result;
use atta_bus::Bus;
use atta_config::tracker::Shape as Configured;
use atta_connectors::Error;
use atta_connectors::tracker::Shape;

use atta_wire::{Unit, WorkList};

use crate::edge::connections::Connections;
use crate::edge::tickets;

pub(in crate::edge) async fn list(bus: &Bus, repo: &str, connections: &Connections) -> Result<WorkList> {
    let tracker = connections.tracker()?;
    tracker.check().await?;
    let question = match (tracker.shape().await?, connections.config.tracker.shape) {
        (Shape::Hierarchical, Some(Configured::Flat)) => {
            r#"Tickets have children, but [tracker] says shape = "flat", which would lose them. Which is right?"#
                .to_owned()
        }
        (Shape::Flat, Some(Configured::Hierarchical)) => {
            r#"No ticket has a parent, but [tracker] says shape = "hierarchical". Is the parent relation another one?"#
                .to_owned()
        }
        (Shape::Unclear(why), None | Some(Configured::Hierarchical)) => {
            format!("atta cannot tell how tickets have children: {why}")
        }
        _ => String::new(),
    };
    if !question.is_empty() {
        return Ok(WorkList { question, units: Vec::new() });
    }
    let (listed, mut units) = (tracker.list().await?, Vec::new());
    let mut above = Vec::new();
    for ticket in &listed {
        // A descendant of a ticket of atta's is an item of that, also once it has left the list.
        let (mut parent, mut seen, mut has_unit) = (ticket.parent.clone(), vec![ticket.id.clone()], false);
        while let Some(id) = parent.take().filter(|id| !has_unit && !seen.contains(id)) {
            has_unit = listed.iter().any(|other| other.id == id)
                || bus.runs_of_ticket(repo, &id).await?.0.is_some_and(|run| run.is_unfinished());
            if !has_unit {
                parent = match tracker.ticket(&id).await {
                    Err(Error::NotFound(_)) => None,
                    ancestor => ancestor?.parent,
                };
            }
            seen.push(id);
        }
        above.extend((!has_unit).then_some(ticket));
    }
    for ticket in above {
        let items = listed
            .iter()
            .filter(|child| child.parent.as_ref() == Some(&ticket.id))
            .map(|child| child.title.clone())
            .collect();
        let mut unit = Unit {
            ticket: Some(tickets::read::reference(connections, ticket)),
            title: ticket.title.clone(),
            items,
            ..Unit::default()
        };
        match bus.runs_of_ticket(repo, &ticket.id).await?.0 {
            Some(run) if run.is_unfinished() => unit.run = run.id,
            // What was rejected, or could not be reproduced, returns only with something new.
            Some(run) if run.task.digest == tickets::read::digest_of(connections, &ticket.id).await? => {
                unit.skipped = format!(
                    "run {} has ended ({}); edit the ticket to have it taken again",
                    run.id,
                    run.halt.unwrap_or_default().reason
                );
            }
            _ => unit.skipped = tickets::read::reservation(connections, ticket).await?.unwrap_or_default(),
        }
        units.push(unit);
    }
    Ok(WorkList { units, question })
}
