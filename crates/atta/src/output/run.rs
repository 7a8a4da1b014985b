//! A run in words: how it stands, and what the person can do next.

use atta_flow::features::acceptance;
use atta_flow::features::acceptance::CriterionView;
use atta_flow::view::{FindingView, RunView, StepView};
use atta_wire::Task;
use console::style;

use super::{dollars, safe};

fn indented(text: &str) -> String {
    safe(text.trim()).lines().map(|line| format!("  {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn list(heading: &str, items: impl IntoIterator<Item = String>) -> Option<String> {
    let items: Vec<String> =
        items.into_iter().map(|item| indented(&format!("- {}", item.replace('\n', "\n  ")))).collect();
    (!items.is_empty()).then(|| format!("{heading}\n{}", items.join("\n")))
}

fn finding(finding: &FindingView) -> String {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = finding.file.as_ref().map(|file| format!(" {file}{line}")).unwrap_or_default();
    format!("{} [{}, {}]{place}: {}", finding.id, finding.severity, finding.role, finding.text)
}

/// The criteria that atta has read from a task, so that a person can stop a run that has misread them.
pub fn task_criteria(task: &Task) -> Option<String> {
    numbered(&acceptance::unjudged(task), CriterionView::label)
}

fn verdicts(run: &RunView) -> Option<String> {
    let describe = |criterion: &CriterionView| {
        let note = criterion.note.as_ref().map(|note| format!(" — {note}")).unwrap_or_default();
        format!("{}: {}{note}", criterion.status(), criterion.label())
    };
    numbered(&run.criteria, describe).filter(|_| run.is_held_to_criteria())
}

fn numbered(criteria: &[CriterionView], describe: impl Fn(&CriterionView) -> String) -> Option<String> {
    let lines = criteria.iter().map(|one| indented(&format!("{}. {}", one.number, describe(one).replace('\n', " "))));
    (!criteria.is_empty()).then(|| format!("Acceptance criteria:\n{}", lines.collect::<Vec<_>>().join("\n")))
}

pub fn outcome(run: &RunView) -> String {
    let state = match run.state.as_str() {
        "done" => style(&run.state).green(),
        "failed" | "cancelled" => style(&run.state).red(),
        _ => style(&run.state).yellow(),
    };
    let reason = run.reason.as_ref().filter(|reason| !["completed", "cancelled"].contains(&reason.as_str()));
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let mut notes: Vec<String> = run.notes.clone();
    for step in &run.steps {
        notes.extend(step.notes.iter().map(|note| format!("{}: {note}", step.role.as_ref().unwrap_or(&step.path))));
    }
    let mut seen = std::collections::BTreeSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    let latest: std::collections::BTreeMap<_, _> =
        run.steps.iter().flat_map(|step| &step.checks).map(|check| (&check.name, check)).collect();
    let checks = latest.into_values().filter(|check| check.name != "setup" || run.state != "done").map(|check| {
        format!("{}: {}{}{}", check.name, check.status, if check.detail.is_empty() { "" } else { "; " }, check.detail)
    });
    let total = &run.usage.total;
    let cost = match (total.usd, total.complete) {
        (None, _) => "unknown: the agent reported no priced usage".to_owned(),
        (usd, complete) => dollars(usd) + if complete { "" } else { " or more" },
    };
    let mut facts = vec![format!("Cost:   {cost}")];
    if let (Some(branch), Some(commit)) = (&run.branch, &run.commit) {
        facts.insert(0, format!("Branch: {branch} at {commit:.10}, from {}", safe(&run.base)));
    }
    facts.splice(..0, run.pr_url.iter().map(|url| format!("Pull:   {}", safe(url))));
    facts.extend(next_move(run).map(|next| format!("Next:   {next}")));
    let parts = [
        Some(format!("Run {} {}{reason}: {}", run.id, state.bold(), safe(&run.title))),
        run.question
            .as_ref()
            .or(run.message.as_ref())
            .or(run.waiting_for.as_ref().map(|sleep| &sleep.message))
            .filter(|text| !text.trim().is_empty())
            .map(|text| indented(text)),
        list(
            "Not on the branch until you approve it:",
            run.withheld.iter().filter(|_| run.reason.as_deref() != Some("screen")).cloned(),
        ),
        verdicts(run),
        list("Evidence:", run.evidence.iter().map(|evidence| evidence.summary.clone())),
        list("Checks:", checks),
        list("Open findings:", run.findings.iter().map(finding)),
        list("Assumptions:", run.assumptions.clone()),
        list("Notes:", notes),
        Some(facts.join("\n")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn next_move(run: &RunView) -> Option<String> {
    let id = &run.id;
    Some(match (run.state.as_str(), run.reason.as_deref().unwrap_or_default()) {
        ("running", _) => format!("`atta wait {id}`"),
        ("waiting", "screen") => {
            format!("read `atta diff {id}`; then `atta approve {id}`, or `atta answer {id} \"…\"` with what to change")
        }
        ("waiting", "unproven") => format!(
            "mend the check, then `atta resume {id}` (with --reload if you changed atta.toml); or `atta approve {id}` to go on without that proof. If you mend it by a commit, cancel this run and start anew"
        ),
        ("waiting", _) if run.report.is_some() => {
            format!(
                "read the report; then `atta approve {id} --choice post|attach|none`, or `--choice edit --text \"…\"`"
            )
        }
        ("done", "posted" | "reported")
            if run
                .steps
                .iter()
                .any(|step| step.role.as_deref() == Some("fix-planner") && step.verdict.as_deref() == Some("done")) =>
        {
            format!("`atta fix {id}` has the fix plan carried out")
        }
        ("done", "learnt") => "`atta proposals`".to_owned(),
        ("waiting", _) => match run.choices.as_slice() {
            [] => format!("`atta answer {id} \"…\"`"),
            [only] => format!("`atta approve {id}` to {}, or `atta answer {id} \"…\"`", safe(only)),
            choices => {
                format!("`atta approve {id} --choice {}`, or `atta answer {id} \"…\"`", safe(&choices.join("|")))
            }
        },
        ("done", "completed") if run.pr_url.is_some() => {
            "review it; atta follows your comments until it is merged or closed".to_owned()
        }
        (_, "forge_refused") => format!("mend the credential or the permission, then `atta resume {id}`"),
        ("done", _) if run.commit.is_some() => format!("`atta diff {id}` shows the change"),
        ("done" | "cancelled", _) | (_, "flow_ended" | "not_confirmed") => return None,
        (_, "run_usd" | "ticket_usd") => format!("`atta resume {id} --add-usd N`"),
        (_, limit @ ("day_usd" | "day_steps")) => {
            format!("it goes on by itself tomorrow (UTC), or once you raise {limit} under [limits] in atta.toml")
        }
        (_, "step_usd") => {
            format!("`atta resume {id}` gives the step another session; step_usd under [limits] gives each more")
        }
        (_, limit @ "run_steps") => {
            format!("raise {limit} under [limits] in atta.toml, then `atta resume {id}`")
        }
        (_, "secret") => format!(
            "`atta resume {id}` gives the agent more tries; with `--from STEP` if the secret is committed already"
        ),
        (_, "low_disk") => "free some space, and it goes on by itself".to_owned(),
        (_, "branch_moved") => format!("`atta resume {id}` goes on from what is on the branch"),
        ("stopped", _) if run.branch.as_ref().is_some_and(|branch| branch.contains("-wip")) => {
            format!("`atta resume {id}`")
        }
        (_, "setup_failed") => format!(
            "`atta logs {id}` has the output; mend the cause, then `atta resume {id}` (with --reload if you changed atta.toml). If you mend it by a commit, cancel this run and start anew"
        ),
        ("stopped", _) => format!("`atta resume {id}`; commits that you add to the branch first are kept"),
        _ => format!(
            "`atta logs {id}` has the output; mend the cause, then `atta resume {id}` (with --reload if you changed atta.toml)"
        ),
    })
}

/// Every step with its hand-over.
pub fn history(run: &RunView) -> String {
    let describe = |step: &StepView| {
        let role = step.role.as_ref().map(|role| format!(", {role}")).unwrap_or_default();
        let verdict = step.verdict.as_deref().unwrap_or("unfinished");
        let heading = style(format!("{}{role}, round {}: {}", step.path, step.round, safe(verdict))).bold().to_string();
        let failures =
            step.failures.iter().map(|failure| format!("- an attempt failed ({}): {}", failure.kind, failure.message));
        let body = step
            .summary
            .clone()
            .into_iter()
            .chain(step.findings.iter().map(|item| format!("- {}", finding(item))))
            .chain(failures);
        [heading]
            .into_iter()
            .chain(body.filter(|text| !text.is_empty()).map(|text| indented(&text)))
            .collect::<Vec<_>>()
            .join("\n")
    };
    run.steps.iter().map(describe).collect::<Vec<_>>().join("\n\n")
}
