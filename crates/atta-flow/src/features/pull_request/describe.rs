//! The words of a pull request: its description, and a comment for each hand-over.

use std::collections::BTreeMap;

use atta_text::headline;
use atta_text::markdown::{inert, line};
use atta_wire::{Description, Finding};

use crate::definition::ForgeRules;
use crate::features::language::say;
use crate::features::{acceptance, evidence};
use crate::model::ItemKey;
use crate::run::{Round, RoundPart, Run};

/// So that every part fits in a forge's 65,536 characters.
const PART_BYTES: usize = 15_000;
const COMMENT_BYTES: usize = 50_000;

fn shortened(text: &str, bytes: usize) -> String {
    let kept = inert(&text[..text.floor_char_boundary(bytes)]);
    if text.len() > bytes { kept + "\n\n… (`atta show` has the rest)" } else { kept }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().take(100).map(|item| format!("- {}\n", line(&headline(&item.replace('\n', " "), 600)))).collect()
}

fn finding(finding: &Finding) -> String {
    let place = if finding.file.is_empty() { String::new() } else { format!(" `{}`", finding.place()) };
    format!("{} [{}]{place}: {}", finding.id, finding.severity().word(), finding.text)
}

pub(super) fn hand_over(round: &Round, part: &RoundPart) -> String {
    let who = if part.role.is_empty() { "atta" } else { &part.role };
    let heading = format!("**{who}** · {} · round {} · {}", round.path, part.round, part.verdict().unwrap_or_default());
    let summary = shortened(&part.summary().unwrap_or_default(), COMMENT_BYTES);
    format!("{heading}\n\n{summary}\n\n{}", list(part.findings().iter().map(finding))).trim_end().to_owned()
}

/// The latest that fit into one comment.
pub(super) fn folded(hand_overs: &[String]) -> String {
    let mut room = COMMENT_BYTES;
    let fitting =
        hand_overs.iter().rev().take_while(|text| room.checked_sub(text.len()).inspect(|left| room = *left).is_some());
    hand_overs[hand_overs.len().saturating_sub(fitting.count().max(1))..].join("\n\n---\n\n")
}

pub(super) fn description(run: &Run, rules: &ForgeRules) -> Description {
    let written = run.last_written();
    let (output, summary) = (
        written.map(RoundPart::output).unwrap_or_default(),
        written.and_then(RoundPart::summary).unwrap_or_else(|| run.task().body.clone()),
    );
    let summary = if !run.items.finished.is_empty() { item_summaries(run) } else { summary };
    let proposed = |key: &str| {
        output[key]
            .as_str()
            .filter(|text| !text.trim().is_empty() && (run.task().items.is_empty() || key == "description"))
    };
    let title = headline(proposed("title").or(proposed("commit_message")).unwrap_or(&run.task().title), 200);
    let opening = match proposed("description") {
        Some(filled) => shortened(filled, PART_BYTES),
        None => with_summary(&rules.template, &shortened(&summary, PART_BYTES), say(run, "Summary", "概要")),
    };
    let unfinished = acceptance::unfinished_tickets(run);
    let ticket = [run.task()].into_iter().chain(&run.task().items).filter_map(|task| task.ticket()).map(|ticket| {
        match ticket.reference.as_str() {
            "" if ticket.url.starts_with("http") => format!("{} {}", say(run, "Ticket:", "チケット:"), ticket.url),
            "" => format!("{} {}", say(run, "Ticket:", "チケット:"), line(&ticket.id)),
            reference if unfinished.contains(&ticket) => format!("Refs {reference}"),
            reference => format!("Closes {reference}"),
        }
    });
    let design = run.history.parts().rev().filter(|part| part.role == "director").find_map(RoundPart::role_result);
    let sections = [
        (say(run, "Design", "設計"), design.map(|design| shortened(&design.summary, PART_BYTES)).unwrap_or_default()),
        (say(run, "Evidence", "エビデンス"), evidence::text::table(run)),
        (acceptance::text::heading(run), acceptance::text::checklist(run)),
        (say(run, "Assumptions", "前提"), list(run.dialogue.assumptions())),
        (say(run, "Checks", "チェック"), checks(run)),
        (say(run, "Open findings", "未対応の指摘"), list(run.open_findings().into_iter().map(finding))),
        (
            say(run, "Notes", "備考"),
            list(run.dialogue.notes.iter().filter(|note| note.may_be_published()).map(|note| note.text.clone())),
        ),
        (say(run, "Cost", "コスト"), cost(run)),
    ];
    let sections = sections
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(heading, text)| format!("## {heading}\n\n{}", text.trim_end()));
    Description {
        title: atta_text::markdown::title(&title),
        body: ticket.chain([opening]).chain(sections).collect::<Vec<_>>().join("\n\n"),
    }
}

/// The last word on each item, and on what was changed afterwards.
fn item_summaries(run: &Run) -> String {
    let last = |item: Option<&ItemKey>| {
        let parts =
            run.history.rounds.iter().filter(|round| round.path.item().as_ref() == item).flat_map(|round| &round.parts);
        parts
            .filter(|part| part.writes)
            .filter_map(RoundPart::role_result)
            .next_back()
            .map(|result| result.summary.clone())
    };
    let titled = |(key, task): (ItemKey, &atta_wire::Task)| {
        Some(if run.task().items.is_empty() {
            last(Some(&key))?
        } else {
            format!("### {}\n\n{}", task.title, last(Some(&key))?)
        })
    };
    run.items.all().filter_map(titled).chain(last(None)).collect::<Vec<_>>().join("\n\n")
}

/// Under the template's first heading, with the rest of it as the team wrote it.
fn with_summary(template: &str, summary: &str, heading: &str) -> String {
    let lines: Vec<&str> = template.trim().lines().collect();
    match lines.iter().position(|line| line.starts_with('#')) {
        Some(first) => {
            format!("{}\n\n{summary}\n\n{}", lines[..=first].join("\n"), lines[first + 1..].join("\n").trim())
        }
        None => format!("## {heading}\n\n{summary}\n\n{}", template.trim()),
    }
    .trim_end()
    .to_owned()
}

fn checks(run: &Run) -> String {
    let current =
        run.history.rounds.iter().filter(|round| round.tree == run.work.head.tree).flat_map(|round| &round.parts);
    let latest: BTreeMap<_, _> = current.flat_map(RoundPart::checks).map(|check| (&check.name, check)).collect();
    let own = latest.into_values().map(|check| {
        let command =
            if check.command.is_empty() { String::new() } else { format!(" (`{}`)", headline(&check.command, 200)) };
        format!(
            "{}{command}: {}{}{}",
            check.name,
            check.status().word(),
            if check.detail.is_empty() { "" } else { "; " },
            check.detail
        )
    });
    // Not while CI is under way, which would cost an edit for each job.
    let settled = run.pull.latest.iter().filter(|pull| pull.head == run.work.head.commit && run.outbox.was_ready());
    list(
        own.chain(
            settled.flat_map(|pull| &pull.ci).map(|check| format!("CI, {}: {}", check.name, check.state().word())),
        ),
    )
}

fn cost(run: &Run) -> String {
    let total = run.usage();
    let more = if total.complete { "" } else { "+" };
    let usd = total.usd.map_or_else(|| say(run, "unknown", "不明").to_owned(), |usd| format!("${usd:.2}{more}"));
    let tokens = total.tokens.map(|tokens| format!(", {tokens}{more} tokens")).unwrap_or_default();
    format!("{usd}{tokens}, {} {} (run `{}`)", total.attempts, say(run, "agent sessions", "セッション"), run.header.id)
}
