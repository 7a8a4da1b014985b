//! Reads a ticket as a task.

use anyhow::Result;
use atta_connectors::Error;
use atta_connectors::forge::{Topic, issue_number};
use atta_flow::pull::orders::is_order;
use atta_wire::{Problem, ReadTicket, Task, Ticket};
use regex::Regex;

use super::Outlets;
use super::conversation::{Conversation, Writers};

pub(super) fn conversation<'a>(outlets: &'a Outlets, ticket: &Ticket) -> Result<Conversation<'a>> {
    Ok(Conversation { forge: outlets.forge()?, topic: Topic::Issue(ticket.id.parse()?) })
}

pub(super) async fn read(outlets: &Outlets, url: &str) -> Result<ReadTicket> {
    let (forge, settings) = (outlets.forge()?, outlets.forge_settings()?);
    let unknown = || {
        Problem::new(
            format!("that is no issue of {}/{}", settings.url, settings.repo),
            "give an issue's URL, or a Markdown file",
        )
    };
    let issue = match forge.issue(issue_number(settings, url).ok_or_else(unknown)?).await {
        Err(Error::NotFound(_)) => return Err(unknown().into()),
        issue => issue?,
    };
    if !issue.open {
        return Err(Problem::new(format!("issue #{} is closed", issue.number), "reopen it first").into());
    }
    let closes = Regex::new(&format!(r"(?i-u)\b(close[sd]?|fix(e[sd])?|resolve[sd]?):? +#{}\b", issue.number))?;
    let mut writers = Writers::of(forge);
    for pull in forge.open_pulls().await?.iter().filter(|pull| closes.is_match(&pull.body)) {
        // A stranger could otherwise hold up any issue.
        if !pull.fork || writers.include(&pull.author.login).await? {
            return Err(Problem::new(
                format!("{} is open for this issue already", pull.url),
                "revise or close that first",
            )
            .into());
        }
    }
    let ticket = Ticket { id: issue.number.to_string(), url: issue.url, reference: format!("#{}", issue.number) };
    let (mut body, mut left_out) = (format!("# {}\n\n{}\n", issue.title, issue.body), 0);
    for said in
        conversation(outlets, &ticket)?.read().await?.iter().filter(|said| said.key.is_none() && !is_order(&said.body))
    {
        match writers.include(&said.author).await? {
            true => body += &format!("\n## Comment by {}\n\n{}\n", said.author, said.body),
            false => left_out += 1,
        }
    }
    let (task, mut notes) = atta_flow::task::parse(body.as_bytes())?;
    notes.extend((left_out > 0).then(|| format!("comments by people without write access were left out ({left_out})")));
    Ok(ReadTicket { task: Some(Task { ticket: Some(ticket), ..task }), notes })
}
