//! Collects the values for a pull request's description, and for the comment on each hand-over.

use std::collections::BTreeMap;

use atta_text::markdown::{before_code, inert, line};
use atta_text::{Language, english, headline, message};
use atta_wire::{Description, Finding, Reply};

use crate::definition::ForgeRules;
use crate::features::{acceptance, evidence};
use crate::model::ItemKey;
use crate::run::{HumanAction, Round, RoundPart, Run};

/// With these limits, all parts together fit into a forge's 65,536 characters.
const PART_BYTES: usize = 15_000;
const QUESTION_BYTES: usize = 1500;
const REFUSAL_BYTES: usize = 6000;
const COMMENT_BYTES: usize = 50_000;

/// Makes a role's text safe, and cuts it to `bytes`.
fn shortened(text: &str, bytes: usize) -> String {
    let kept = inert(&text[..text.floor_char_boundary(bytes)]);
    if text.len() > bytes { english!("pull_request.shortened", kept) } else { kept }
}

/// Makes each item safe and short enough for one line of a list.
fn list(items: impl IntoIterator<Item = String>) -> Vec<String> {
    items.into_iter().take(100).map(|item| line(&headline(&item.replace('\n', " "), 600))).collect()
}

fn finding(finding: &Finding) -> String {
    let place = if finding.file.is_empty() { String::new() } else { format!(" `{}`", finding.place()) };
    format!("{} [{}]{place}: {}", finding.id, finding.severity().word(), finding.text)
}

pub(super) fn hand_over(run: &Run, round: &Round, part: &RoundPart) -> String {
    let item = round.path.item().filter(|_| run.items.has_children()).and_then(|key| run.items.get(key.as_str()));
    let text = message!(
        run.language(),
        "pull_request.hand_over",
        role = part.role,
        item = item.map(|item| line(&item.title)),
        round = part.round,
        objects = part.objects(&run.review.waived),
        summary = shortened(&part.summary().unwrap_or_default(), COMMENT_BYTES),
        findings = list(part.findings().iter().map(finding))
    );
    text.trim_end().to_owned()
}

/// Returns how many of the last texts fit into `room` bytes.
fn fitting(texts: &[String], mut room: usize) -> usize {
    texts.iter().rev().take_while(|text| room.checked_sub(text.len()).inspect(|left| room = *left).is_some()).count()
}

/// Folds the latest hand-overs, as many as fit into one comment.
pub(super) fn folded(run: &Run, hand_overs: &[String]) -> String {
    let left_out = hand_overs.len().saturating_sub(fitting(hand_overs, COMMENT_BYTES).max(1));
    message!(run.language(), "pull_request.folded", left_out, hand_overs = hand_overs[left_out..].join("\n\n---\n\n"))
}

/// A revision that gives no description keeps the last one.
fn filled_template(run: &Run) -> Option<String> {
    let filled =
        |part: &RoundPart| Some(part.output()["description"].as_str()?.trim().to_owned()).filter(|own| !own.is_empty());
    run.history.parts().rev().filter(|part| part.writes).find_map(filled)
}

/// Shows a writing role the description that it may have to bring up to date.
pub(crate) fn advice(run: &Run) -> Option<String> {
    filled_template(run).map(|description| english!("note.description", description))
}

atta_text::patterns! {
    // The integrator's issue links to each of its errors in this form.
    SENTRY_LINK = r"\[sentry\\?-worker\]\((https?://[!#-&*-;=?-Z_a-z~]+)\)";
}

fn error_links(run: &Run) -> Vec<String> {
    let urls = SENTRY_LINK.captures_iter(&run.task().body).map(|found| found[1].to_owned());
    let urls = std::collections::BTreeSet::from_iter(urls.take(12));
    urls.into_iter().map(|url| message!(run.language(), "pull_request.error_link", url)).collect()
}

pub(super) fn description(run: &Run, rules: &ForgeRules) -> Description {
    let (language, written) = (run.language(), run.last_written());
    let (output, summary) = (
        written.map(RoundPart::output).unwrap_or_default(),
        written.and_then(RoundPart::summary).unwrap_or_else(|| run.task().body.clone()),
    );
    let summary =
        if run.task().items.is_empty() || run.items.finished.is_empty() { summary } else { item_summaries(run) };
    let proposed =
        |key: &str| output[key].as_str().filter(|text| !text.trim().is_empty() && run.task().items.is_empty());
    let title = headline(proposed("title").or(proposed("commit_message")).unwrap_or(&run.task().title), 200);
    let opening = match filled_template(run) {
        Some(filled) => shortened(&filled, PART_BYTES),
        None => with_summary(&rules.template, &shortened(&summary, PART_BYTES), language),
    };
    let unfinished = acceptance::unfinished_tickets(run);
    let ticket = [run.task()].into_iter().chain(&run.task().items).filter_map(|task| task.ticket()).map(|ticket| {
        match ticket.reference.as_str() {
            "" if ticket.url.starts_with("http") => message!(language, "pull_request.ticket", ticket = ticket.url),
            "" => message!(language, "pull_request.ticket", ticket = line(&ticket.id)),
            // Forges act on these two words, so they are not in a template.
            reference if unfinished.contains(&ticket) => format!("Refs {reference}"),
            reference => format!("Closes {reference}"),
        }
    });
    let design = run.history.parts().rev().filter(|part| part.role == "director").find_map(RoundPart::role_result);
    let notes = run.dialogue.notes.iter().filter(|note| note.may_be_published()).map(|note| note.text.clone());
    let body = message!(
        language,
        "pull_request.description",
        tickets = Vec::from_iter(ticket.chain(error_links(run))),
        opening,
        decisions = decisions(run),
        design = design.map(|design| shortened(&design.summary, PART_BYTES).trim_end().to_owned()),
        evidence = evidence::text::table_and_pairs(run),
        criteria = acceptance::text::checklist(run),
        assumptions = list(run.dialogue.assumptions()),
        checks = checks(run),
        findings = list(run.open_findings().into_iter().map(finding)),
        refused = refused(run, language),
        notes = list(notes),
        cost = cost(run, language)
    );
    Description { title: atta_text::markdown::title(&title), body }
}

/// Lists each answer and approval, with the person who gave it.
fn decisions(run: &Run) -> Vec<String> {
    let decision = |action: &HumanAction| {
        let reply @ Reply { question, choice, text, private, .. } = action.reply.as_ref()?;
        let (by, text) = (line(&action.by), list([if *private { String::new() } else { text.clone() }]).concat());
        if reply.is_steer() {
            return Some(message!(run.language(), "pull_request.steer", by, text));
        }
        let question = shortened(before_code(question), QUESTION_BYTES);
        // A question of several lines keeps its form, as a quotation inside the list's item.
        let question = match question.contains('\n') {
            true => question.lines().map(|line| format!("\n  > {line}")).collect(),
            false => format!(" {question}"),
        };
        Some(message!(run.language(), "pull_request.decision", by, question, choice, text))
    };
    let all = Vec::from_iter(run.history.human_actions.iter().filter_map(decision));
    let left_out = all.len() - fitting(&all, PART_BYTES);
    let earlier = (left_out > 0).then(|| message!(run.language(), "pull_request.earlier_decisions", left_out));
    earlier.into_iter().chain(all.into_iter().skip(left_out)).collect()
}

/// Returns the last summary of each work item, and of any change after the items.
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
    let titled =
        |(key, task): (ItemKey, &atta_wire::Task)| Some(format!("### {}\n\n{}", task.title, last(Some(&key))?));
    run.items.all().filter_map(titled).chain(last(None)).collect::<Vec<_>>().join("\n\n")
}

/// Puts the summary under the first heading of the team's template, and keeps the rest of the template.
fn with_summary(template: &str, summary: &str, language: Language) -> String {
    let lines: Vec<&str> = template.trim().lines().collect();
    match lines.iter().position(|line| line.starts_with('#')) {
        Some(first) => {
            format!("{}\n\n{summary}\n\n{}", lines[..=first].join("\n"), lines[first + 1..].join("\n").trim())
        }
        None => message!(language, "pull_request.summary", summary, template = template.trim()),
    }
    .trim_end()
    .to_owned()
}

fn checks(run: &Run) -> Vec<String> {
    let current =
        run.history.rounds.iter().filter(|round| round.tree == run.work.head.tree).flat_map(|round| &round.parts);
    let latest: BTreeMap<_, _> = current.flat_map(RoundPart::checks).map(|check| (&check.name, check)).collect();
    let own = latest.into_values().map(|check| {
        english!(
            "pull_request.check",
            name = check.name,
            command = headline(&check.command, 200),
            status = check.status().word(),
            detail = check.detail
        )
    });
    // CI is listed only once the pull request is ready. Before that, each job's result would cause an edit.
    let settled = run.pull.latest.iter().filter(|pull| pull.head == run.work.head.commit && run.outbox.was_ready());
    list(
        own.chain(
            settled
                .flat_map(|pull| &pull.ci)
                .map(|check| english!("pull_request.ci_check", name = check.name, state = check.state().word())),
        ),
    )
}

fn refused(run: &Run, language: Language) -> Option<String> {
    let refusals = run.refusals.describe(language, REFUSAL_BYTES);
    (!refusals.is_empty()).then(|| message!(language, "closed_network.section", refusals).trim_end().to_owned())
}

fn rounded(count: u64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

fn cost(run: &Run, language: Language) -> String {
    let total = run.usage();
    message!(
        language,
        "pull_request.cost",
        usd = total.usd.map(atta_text::dollars),
        tokens = total.tokens.map(rounded),
        complete = total.complete,
        sessions = total.attempts,
        run = run.header.id.to_string()
    )
}
