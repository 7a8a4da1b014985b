//! Reads a ticket and its children as a task, and detects later changes to them.

use anyhow::Result;
use atta_config::tracker::{Markup, Shape};
use atta_connectors::tracker::{self, Stage};
use atta_flow::features::pull_request::slash_commands::is_slash_command;
use atta_flow::features::ticket::labels;
use atta_flow::features::triage::NEEDS_PERSON;
use atta_text::english;
use atta_wire::{Problem, ReadTicket, Task, Ticket, TicketNews, digest};

use super::blockers;
use super::open_pull::open_pull_of;
use crate::edge::comments::{Comments, WriteAccess};
use crate::edge::connections::Connections;
use crate::edge::deleted::find_stored_ticket;
use crate::edge::errors::is_not_found;

const MAX_ITEMS: usize = 100;

/// Holds a ticket and its descendants in order. Each descendant comes with whether it has children.
struct TicketTree {
    root: tracker::Ticket,
    descendants: Vec<(tracker::Ticket, bool)>,
    closes_children: bool,
}

impl TicketTree {
    async fn read(connections: &Connections, id: &str) -> Result<Self> {
        Self::read_below(connections, connections.tracker()?.ticket(id).await?).await
    }

    async fn read_below(connections: &Connections, root: tracker::Ticket) -> Result<Self> {
        let (tracker, id) = (connections.tracker()?, &root.id.clone());
        let mut tree =
            Self { root, descendants: Vec::new(), closes_children: connections.config.tracker.review_closes() };
        let mut unread = if connections.config.tracker.shape == Some(Shape::Flat) {
            Vec::new()
        } else {
            tracker.children(id).await?
        };
        unread.reverse();
        while let Some(child) = unread.pop() {
            if child.id == *id || tree.descendants.iter().any(|(known, _)| known.id == child.id) {
                continue;
            }
            if tree.descendants.len() == MAX_ITEMS {
                return Err(Problem::new(
                    english!("edge.too_many_children", max_items = MAX_ITEMS),
                    english!("edge.too_many_children_hint"),
                )
                .into());
            }
            let children = if child.stage.is_closed() { Vec::new() } else { tracker.children(&child.id).await? };
            tree.descendants.push((child, !children.is_empty()));
            unread.extend(children.into_iter().rev());
        }
        Ok(tree)
    }

    fn digest(&self) -> String {
        let all = [&self.root].into_iter().chain(self.descendants.iter().map(|(child, _)| child));
        digest(all.map(|ticket| self.significant_text(ticket)).collect::<Vec<_>>().join("\n"))
    }

    /// Returns the open descendants that have children, or those that have none.
    fn open(&self, with_children: bool) -> impl Iterator<Item = &tracker::Ticket> {
        self.descendants
            .iter()
            .filter(move |(child, has)| *has == with_children && !child.stage.is_closed())
            .map(|(child, _)| child)
    }

    fn open_groups(&self) -> impl Iterator<Item = &tracker::Ticket> {
        self.open(true)
    }

    fn open_leaves(&self) -> impl Iterator<Item = &tracker::Ticket> {
        self.open(false)
    }

    fn items(&self) -> impl Iterator<Item = &tracker::Ticket> {
        self.open_leaves().filter(|child| child.stage != Stage::InReview)
    }

    async fn task(&self, connections: &Connections, notes: &mut Vec<String>) -> Result<Task> {
        let mut access = WriteAccess::default();
        // Criteria may be anywhere in a tree of tickets, so only a ticket without items is warned about lacking them.
        let warns = self.open_leaves().next().is_none();
        let mut whole = task(connections, &self.root, &mut access, notes, warns).await?;
        for group in self.open_groups().filter(|group| group.stage != Stage::InReview) {
            let group = task(connections, group, &mut access, notes, warns).await?;
            whole.body += &format!("\n\n{}", group.body);
            whole.criteria.extend_from_slice(&group.criteria);
            whole.groups.extend(group.ticket().cloned());
        }
        for child in self.open_leaves() {
            let item = task(connections, child, &mut access, notes, warns).await?;
            whole.items.push(Task {
                digest: digest(self.significant_text(child)),
                in_review: child.stage == Stage::InReview,
                ..item
            });
        }
        let author = &self.root.author;
        let is_person = !author.ends_with("[bot]") && *author != connections.tracker()?.me().await?;
        Ok(Task { digest: self.digest(), author: if is_person { author.clone() } else { String::new() }, ..whole })
    }

    /// Returns the text whose change counts as an edit. Ticking a box or changing the status is no edit, but a person
    /// closing a child is one.
    fn significant_text(&self, ticket: &tracker::Ticket) -> String {
        let words: Vec<&str> = ticket.title.split_whitespace().chain(ticket.body.split_whitespace()).collect();
        let text = words.join(" ").replace("[x]", "[ ]").replace("[X]", "[ ]");
        let closed = if self.closes_children { ticket.stage == Stage::Dropped } else { ticket.stage.is_closed() };
        format!("{} {closed} {text}", ticket.id)
    }
}

async fn task(
    connections: &Connections,
    ticket: &tracker::Ticket,
    access: &mut WriteAccess,
    notes: &mut Vec<String>,
    warns: bool,
) -> Result<Task> {
    let comments = Comments::Ticket(connections.tracker()?, &ticket.id);
    let heading = format!("# {}", ticket.title);
    let text = format!("\n{}\n", ticket.body.trim_start().trim_start_matches(&heading).trim());
    let (mut pieces, mut left_out) = (vec![heading + "\n", text], 0);
    for comment in
        comments.read().await?.iter().filter(|comment| !comment.has_marker() && !is_slash_command(&comment.body))
    {
        match !comment.private && !comment.author.bot && access.is_granted(comments, &comment.author.login).await? {
            true => {
                let text = english!("start_run.comment", author = comment.author.login, body = comment.body);
                pieces.push(format!("\n{text}\n"));
            }
            false => left_out += 1,
        }
    }
    let secrets = connections.secrets().and_logins();
    pieces.iter_mut().for_each(|piece| secrets.mask_in_place(piece));
    let (task, warnings) =
        atta_flow::task::parse_pieces(&pieces, connections.config.tracker.markup == Some(Markup::Textile))?;
    notes.extend(warnings.into_iter().filter(|_| warns));
    notes.extend((left_out > 0).then(|| english!("start_run.comments_left_out", left_out)));
    Ok(Task { origin: Some(atta_wire::task::Origin::Ticket(reference(connections, ticket))), ..task })
}

pub(in crate::edge) fn reference(connections: &Connections, ticket: &tracker::Ticket) -> Ticket {
    let reference = if connections.tracks_on_forge() { format!("#{}", ticket.id) } else { String::new() };
    Ticket { id: ticket.id.clone(), url: ticket.url.clone(), reference }
}

/// Returns the reason why the loop leaves this ticket to people, if there is one.
pub(in crate::edge) async fn reason_to_skip(
    connections: &Connections,
    ticket: &tracker::Ticket,
) -> Result<Option<String>> {
    let (me, chosen) = (connections.tracker()?.me().await?, &connections.config.tracker.filter.assignee);
    let is_ours = |name: &String| {
        name.eq_ignore_ascii_case(&me) || chosen.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    Ok(match ticket.assignees.first() {
        _ if ticket.private && connections.config.forge.is_some() => {
            Some(english!("start_run.private", ticket = ticket.id))
        }
        _ if ticket.body.contains(NEEDS_PERSON) && connections.tracker()?.children(&ticket.id).await?.is_empty() => {
            Some(english!("start_run.needs_person", ticket = ticket.id, needs_person = NEEDS_PERSON))
        }
        Some(person) if !ticket.assignees.iter().any(is_ours) => {
            Some(english!("start_run.assigned", ticket = ticket.id, person))
        }
        _ => None,
    })
}

pub(in crate::edge) fn missing(id: &str) -> Problem {
    Problem::new(english!("edge.no_ticket", id), english!("edge.no_ticket_hint"))
}

pub(in crate::edge) async fn read(connections: &Connections, url: &str) -> Result<ReadTicket> {
    let id = id_in(connections, url)?;
    let tree = match TicketTree::read(connections, &id).await {
        Err(error) if is_not_found(&error) => return Err(missing(&id).into()),
        tree => tree?,
    };
    if tree.root.stage.is_closed() {
        return Err(Problem::new(
            english!("edge.ticket_closed", id = tree.root.id),
            english!("edge.ticket_closed_hint"),
        )
        .into());
    } else if !tree.descendants.is_empty() && tree.items().next().is_none() {
        return Err(Problem::new(
            english!("edge.no_child_left", id = tree.root.id),
            english!("edge.no_child_left_hint"),
        )
        .into());
    }
    let flow = labels::flow_of(&tree.root.labels).unwrap_or_default().to_owned();
    let mut read = ReadTicket { flow, ..ReadTicket::default() };
    for ticket in [&tree.root].into_iter().chain(tree.open_groups()).chain(tree.items()) {
        if let Some(url) = open_pull_of(connections, &ticket.id, &ticket.url).await? {
            return Err(
                Problem::new(english!("edge.pull_request_open", url), english!("edge.pull_request_open_hint")).into()
            );
        }
        if let Some(reservation) = reason_to_skip(connections, ticket).await? {
            read.reservation = reservation;
        }
    }
    if let Some(child) = tree.items().find(|child| child.stage == Stage::Other) {
        read.reservation = english!("start_run.wrong_status", ticket = child.id);
    }
    read.task.insert(tree.task(connections, &mut read.notes).await?).items.retain(|item| !item.in_review);
    let descendants: Vec<&str> = tree.descendants.iter().map(|(child, _)| child.id.as_str()).collect();
    blockers::fill_in(connections, &descendants, &mut read).await?;
    Ok(read)
}

pub(in crate::edge) async fn digest_of(connections: &Connections, id: &str) -> Result<String> {
    Ok(TicketTree::read(connections, id).await?.digest())
}

/// Returns what has happened to a run's ticket. A deleted ticket counts as closed. Edits are looked for only if the
/// `digest` that the run knows is given.
pub(in crate::edge) async fn changes(
    connections: &Connections,
    ticket: &Ticket,
    digest: Option<&str>,
) -> Result<TicketNews> {
    let Some(root) = find_stored_ticket(connections.tracker()?, ticket).await?.filter(|root| !root.stage.is_closed())
    else {
        return Ok(TicketNews { closed: true, ..TicketNews::default() });
    };
    let Some(known) = digest else { return Ok(TicketNews::default()) };
    let tree = TicketTree::read_below(connections, root).await?;
    let edited = if known == tree.digest() { None } else { Some(tree.task(connections, &mut Vec::new()).await?) };
    Ok(TicketNews { edited, ..TicketNews::default() })
}

fn id_in(connections: &Connections, url: &str) -> Result<String> {
    let unknown = || Problem::new(english!("edge.not_a_ticket"), english!("edge.task_hint"));
    Ok(connections.tracker()?.id_of(url).ok_or_else(unknown)?)
}

/// Leaves out the comments, because those of a closed ticket often describe its fix.
pub(in crate::edge) async fn text_only(connections: &Connections, url: &str) -> Result<ReadTicket> {
    let tracker::Ticket { title, body, .. } = connections.tracker()?.ticket(&id_in(connections, url)?).await?;
    Ok(ReadTicket { task: Some(Task { title, body, ..Task::default() }), ..ReadTicket::default() })
}
