//! Reads a ticket and its children as a task, and files tasks as children.

use anyhow::Result;
use atta_config::tracker::{Markup, Shape};
use atta_connectors::Error;
use atta_connectors::tracker::{self, NewTicket, Stage};
use atta_flow::features::pull_request::slash_commands::is_order;
use atta_flow::features::triage::NEEDS_PERSON;
use atta_screen::secrets::Secrets;
use atta_wire::{Description, Filing, Problem, ReadTicket, Task, Ticket, TicketNews, digest};
use regex::Regex;

use crate::edge::comments::{Conversation, Writers};
use crate::edge::connections::Connections;

const MAX_ITEMS: usize = 100;

/// A ticket, and its descendants in order, each with whether it has children of its own.
struct Tree {
    root: tracker::Ticket,
    below: Vec<(tracker::Ticket, bool)>,
    closes_children: bool,
}

fn is_closed(ticket: &tracker::Ticket) -> bool {
    matches!(ticket.stage, Stage::Merged | Stage::Dropped)
}

impl Tree {
    async fn read(connections: &Connections, id: &str) -> Result<Self> {
        let tracker = connections.tracker()?;
        let mut tree = Self {
            root: tracker.ticket(id).await?,
            below: Vec::new(),
            closes_children: connections.config.tracker.review_closes(),
        };
        let mut unread = if connections.config.tracker.shape == Some(Shape::Flat) {
            Vec::new()
        } else {
            tracker.children(id).await?
        };
        unread.reverse();
        while let Some(child) = unread.pop() {
            if child.id == id || tree.below.iter().any(|(known, _)| known.id == child.id) {
                continue;
            }
            if tree.below.len() == MAX_ITEMS {
                return Err(Problem::new(format!("the ticket has more than {MAX_ITEMS} children"), "split it").into());
            }
            let children = if is_closed(&child) { Vec::new() } else { tracker.children(&child.id).await? };
            tree.below.push((child, !children.is_empty()));
            unread.extend(children.into_iter().rev());
        }
        Ok(tree)
    }

    fn digest(&self) -> String {
        let all = [&self.root].into_iter().chain(self.below.iter().map(|(child, _)| child));
        digest(all.map(|ticket| self.substance(ticket)).collect::<Vec<_>>().join("\n"))
    }

    /// The open descendants that have children, or those that have none.
    fn open(&self, with_children: bool) -> impl Iterator<Item = &tracker::Ticket> {
        self.below.iter().filter(move |(child, has)| *has == with_children && !is_closed(child)).map(|(child, _)| child)
    }

    fn items(&self) -> impl Iterator<Item = &tracker::Ticket> {
        self.open(false).filter(|child| child.stage != Stage::InReview)
    }

    async fn task(&self, connections: &Connections, notes: &mut Vec<String>) -> Result<Task> {
        let mut writers = Writers::default();
        let mut whole = task(connections, &self.root, &mut writers, notes).await?;
        for group in self.open(true).filter(|group| group.stage != Stage::InReview) {
            let group = task(connections, group, &mut writers, notes).await?;
            whole.body += &format!("\n\n{}", group.body);
            whole.criteria.extend(group.criteria);
            whole.groups.extend(group.ticket);
        }
        for child in self.open(false) {
            let item = task(connections, child, &mut writers, notes).await?;
            whole.items.push(Task {
                digest: digest(self.substance(child)),
                in_review: child.stage == Stage::InReview,
                ..item
            });
        }
        notes.retain(|note| whole.items.is_empty() || !note.contains("acceptance criteria"));
        Ok(Task { digest: self.digest(), ..whole })
    }

    /// Ticking a box, or a change of status, is no edit. A person's closing of a child is.
    fn substance(&self, ticket: &tracker::Ticket) -> String {
        let words: Vec<&str> = ticket.title.split_whitespace().chain(ticket.body.split_whitespace()).collect();
        let text = words.join(" ").replace("[x]", "[ ]").replace("[X]", "[ ]");
        let closed = if self.closes_children { ticket.stage == Stage::Dropped } else { is_closed(ticket) };
        format!("{} {closed} {text}", ticket.id)
    }
}

async fn task(
    connections: &Connections,
    ticket: &tracker::Ticket,
    writers: &mut Writers,
    notes: &mut Vec<String>,
) -> Result<Task> {
    let conversation = Conversation::Ticket(connections.tracker()?, &ticket.id);
    let heading = format!("# {}", ticket.title);
    let text = format!("\n{}\n", ticket.body.trim_start().trim_start_matches(&heading).trim());
    let (mut pieces, mut left_out) = (vec![heading + "\n", text], 0);
    for said in conversation.read().await?.iter().filter(|said| said.key.is_none() && !is_order(&said.body)) {
        match !said.private && !said.author.bot && writers.include(conversation, &said.author.login).await? {
            true => pieces.push(format!("\n## Comment by {}\n\n{}\n", said.author.login, said.body)),
            false => left_out += 1,
        }
    }
    let secrets = connections.secrets();
    pieces.iter_mut().for_each(|piece| secrets.mask_in_place(piece));
    let (task, warnings) =
        atta_flow::task::parse_pieces(&pieces, connections.config.tracker.markup == Some(Markup::Textile))?;
    notes.extend(warnings);
    notes.extend(
        (left_out > 0).then(|| {
            format!("comments that are private, or by people without write access, were left out ({left_out})")
        }),
    );
    Ok(Task { ticket: Some(reference(connections, ticket)), ..task })
}

pub(in crate::edge) fn reference(connections: &Connections, ticket: &tracker::Ticket) -> Ticket {
    let reference = if connections.tracks_on_forge() { format!("#{}", ticket.id) } else { String::new() };
    Ticket { id: ticket.id.clone(), url: ticket.url.clone(), reference }
}

/// Why the loop leaves a ticket to people, if it does.
pub(in crate::edge) async fn reservation(
    connections: &Connections,
    ticket: &tracker::Ticket,
) -> Result<Option<String>> {
    let (me, chosen) = (connections.tracker()?.me().await?, &connections.config.tracker.filter.assignee);
    let is_ours = |name: &String| {
        name.eq_ignore_ascii_case(&me) || chosen.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    Ok(match ticket.assignees.first() {
        _ if ticket.private && connections.config.forge.is_some() => {
            Some(format!("{} is private, and a pull request would not be", ticket.id))
        }
        _ if ticket.body.contains(NEEDS_PERSON) && connections.tracker()?.children(&ticket.id).await?.is_empty() => {
            Some(format!("{} is for a person, until `{NEEDS_PERSON}` is taken out of its text", ticket.id))
        }
        Some(person) if !ticket.assignees.iter().any(is_ours) => Some(format!("{} is assigned to {person}", ticket.id)),
        _ => None,
    })
}

pub(in crate::edge) fn missing(id: &str) -> Problem {
    Problem::new(format!("the tracker has no ticket {id}"), "check its address, and that atta's account may see it")
}

pub(in crate::edge) async fn read(connections: &Connections, url: &str) -> Result<ReadTicket> {
    let unknown =
        || Problem::new("that is no ticket of this repository's tracker", "give a ticket's URL, or a Markdown file");
    let id = connections.tracker()?.id_of(url).ok_or_else(unknown)?;
    let tree = match Tree::read(connections, &id).await {
        Err(error) if matches!(error.downcast_ref(), Some(Error::NotFound(_))) => return Err(missing(&id).into()),
        tree => tree?,
    };
    if is_closed(&tree.root) {
        return Err(Problem::new(format!("ticket {} is closed", tree.root.id), "reopen it first").into());
    } else if !tree.below.is_empty() && tree.items().next().is_none() {
        return Err(
            Problem::new(format!("no child of ticket {} is left to do", tree.root.id), "close it, or add one").into()
        );
    }
    let mut read = ReadTicket::default();
    for ticket in [&tree.root].into_iter().chain(tree.open(true)).chain(tree.items()) {
        defer_to_pull(connections, ticket).await?;
        if let Some(reservation) = reservation(connections, ticket).await? {
            read.reservation = reservation;
        }
    }
    if let Some(child) = tree.items().find(|child| child.stage == Stage::Other) {
        read.reservation = format!("{} is neither to do nor in progress", child.id);
    }
    read.task.insert(tree.task(connections, &mut read.notes).await?).items.retain(|item| !item.in_review);
    Ok(read)
}

async fn defer_to_pull(connections: &Connections, ticket: &tracker::Ticket) -> Result<()> {
    let Some(forge) = connections.config.forge.as_ref().map(|_| connections.forge()).transpose()? else {
        return Ok(());
    };
    let names = match connections.tracks_on_forge() {
        true => {
            let closes = r"\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?";
            // atta's own description only refers to its tickets until their criteria are met.
            let refers = r"<!-- atta:[\w:-]+ -->\s*((closes|refs) #\d+\s+)*refs";
            format!(r"(?i-u)({closes}|{refers}) +#{}\b", regex::escape(&ticket.id))
        }
        false => format!("{}($|[^0-9A-Za-z])", regex::escape(&ticket.url)),
    };
    let (names, mut writers) = (Regex::new(&names)?, Writers::default());
    for pull in forge.open_pulls().await?.iter().filter(|pull| names.is_match(&pull.body)) {
        // A stranger could otherwise hold up any ticket.
        if !pull.fork || writers.include(Conversation::Pull(forge, pull.number), &pull.author.login).await? {
            return Err(Problem::new(
                format!("{} is open for this ticket already", pull.url),
                "revise or close that first",
            )
            .into());
        }
    }
    Ok(())
}

pub(in crate::edge) async fn digest_of(connections: &Connections, id: &str) -> Result<String> {
    Ok(Tree::read(connections, id).await?.digest())
}

/// What has become of a ticket that had this digest. Without one, only whether it is closed.
pub(in crate::edge) async fn news(connections: &Connections, id: &str, digest: Option<&str>) -> Result<TicketNews> {
    let tree = match digest {
        Some(_) => Tree::read(connections, id).await?,
        None => Tree {
            root: connections.tracker()?.ticket(id).await?,
            below: Vec::new(),
            closes_children: connections.config.tracker.review_closes(),
        },
    };
    let closed = is_closed(&tree.root);
    let edited = if !closed && digest.is_some_and(|known| known != tree.digest()) {
        Some(tree.task(connections, &mut Vec::new()).await?)
    } else {
        None
    };
    Ok(TicketNews { closed, edited })
}

/// Gives the parent's URL.
pub(in crate::edge) async fn file(
    connections: &Connections,
    key: &str,
    parent: Option<&Ticket>,
    filing: &Filing,
    secrets: &Secrets,
) -> Result<String> {
    let tracker = connections.tracker()?;
    let new = |key: String, task: &Description, parent: Option<String>| NewTicket {
        key,
        title: secrets.mask(&task.title).into(),
        body: secrets.mask(&task.body).into(),
        parent,
        matches_filter: true,
    };
    let parent = match (parent, &filing.parent) {
        (Some(ticket), _) => ticket.clone(),
        (None, task) => reference(
            connections,
            &tracker.create(&new(key.to_owned(), &task.clone().unwrap_or_default(), None)).await?,
        ),
    };
    for (index, child) in filing.children.iter().enumerate() {
        tracker.create(&new(format!("{key}-{index}"), child, Some(parent.id.clone()))).await?;
    }
    Ok(parent.url)
}
