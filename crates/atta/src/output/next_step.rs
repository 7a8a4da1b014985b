//! Tells the person what to do next about a run.

use atta_flow::model::HaltReason as Reason;
use atta_flow::view::RunView;
use atta_text::english;
use atta_wire::State;

use super::terminal::safe;

pub(super) fn next_step(run: &RunView) -> Option<String> {
    let (id, reason) = (&run.id, run.halt_reason().unwrap_or(Reason::Completed));
    match run.state() {
        State::Running => Some(format!("`atta wait {id}`")),
        _ if id.starts_with(atta_wire::SEALED_PREFIX) => Some(english!("eval.see_report")),
        State::Waiting => Some(after_question(run, &reason)),
        State::Done => after_end(run, &reason),
        State::Stopped | State::Failed => after_problem(run, &reason),
        State::Cancelled | State::Unspecified => None,
    }
}

/// Returns true if a built-in flow file gave the run one of these endings.
fn is_ending(reason: &Reason, names: &[&str]) -> bool {
    matches!(reason, Reason::Custom(name) if names.contains(&name.as_str()))
}

fn after_question(run: &RunView, reason: &Reason) -> String {
    let (id, answer) = (&run.id, format!("`atta answer {} \"…\"`", run.id));
    if [Reason::Screen, Reason::SetupSecrets].contains(reason) {
        return english!("next_step.review_change", id, answer);
    } else if *reason == Reason::Unproven {
        return english!(
            "next_step.unproven",
            resume = resume_after_fix(id),
            id,
            new_base = english!("next_step.new_base")
        );
    } else if run.report.is_some() {
        return english!("next_step.read_report", id);
    }
    match run.choices.as_slice() {
        [] => answer,
        [only] => english!("next_step.approve", id, only = safe(only), answer),
        choices => english!("next_step.choose", id, choices = safe(&choices.join("|")), answer),
    }
}

fn after_end(run: &RunView, reason: &Reason) -> Option<String> {
    let mut planners = run.steps.iter().filter(|step| step.role.as_deref() == Some("fix-planner"));
    if is_ending(reason, &["posted", "reported"]) && planners.any(|step| step.verdict.as_deref() == Some("done")) {
        Some(english!("next_step.fix", id = run.id))
    } else if is_ending(reason, &["learnt"]) {
        Some("`atta proposals`".to_owned())
    } else if *reason == Reason::Completed && run.pr_url.is_some() {
        Some(english!("next_step.review_pull_request"))
    } else {
        run.commit.as_ref().map(|_| english!("next_step.diff", id = run.id))
    }
}

fn resume_after_fix(id: &str) -> String {
    english!("next_step.resume_after_fix", id)
}

fn after_problem(run: &RunView, reason: &Reason) -> Option<String> {
    let (id, is_stopped) = (&run.id, run.state() == State::Stopped);
    let read_logs = english!("next_step.read_logs", id, resume = resume_after_fix(id));
    Some(match reason {
        Reason::FlowEnded => return None,
        Reason::Custom(_) if is_ending(reason, &["not_confirmed"]) => return None,
        Reason::ForgeRefused => english!("next_step.credential", id),
        Reason::RunUsd | Reason::TicketUsd => format!("`atta resume {id} --add-usd N`"),
        Reason::DayUsd | Reason::ColonyDayUsd | Reason::DaySteps => {
            english!("next_step.daily_limit", reason)
        }
        Reason::StepUsd => {
            english!("next_step.step_limit", id)
        }
        Reason::RunSteps => english!("next_step.raise_limit", reason, id),
        Reason::Secret => english!("next_step.secret", id),
        Reason::LowDisk => english!("next_step.disk"),
        Reason::BranchMoved => english!("next_step.branch_moved", id),
        // Every other reason gets the general advice for its state.
        _ if is_stopped && !run.refusals.is_empty() => resume_after_fix(id),
        _ if is_stopped && run.on_side_branch => format!("`atta resume {id}`"),
        Reason::SetupFailed => format!("{read_logs}. {}", english!("next_step.new_base")),
        _ if is_stopped => english!("next_step.resume", id),
        _ => read_logs,
    })
}
