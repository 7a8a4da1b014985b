//! Tells the person what to do next about a run.

use atta_flow::model::HaltReason as Reason;
use atta_flow::view::RunView;
use atta_wire::State;

use super::terminal::safe;

pub(super) fn next_step(run: &RunView) -> Option<String> {
    let (id, reason) = (&run.id, run.halt_reason().unwrap_or(Reason::Completed));
    match run.state() {
        State::Running => Some(format!("`atta wait {id}`")),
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
    if *reason == Reason::Screen {
        return format!("read `atta diff {id}`; then `atta approve {id}`, or {answer} with what to change");
    } else if *reason == Reason::Unproven {
        return format!(
            "fix the check, then {}; or `atta approve {id}` to continue without that proof. {NEW_BASE}",
            resume_after_fix(id)
        );
    } else if run.report.is_some() {
        return format!(
            "read the report; then `atta approve {id} --choice post|attach|none`, or `--choice edit --text \"…\"`"
        );
    }
    match run.choices.as_slice() {
        [] => answer,
        [only] => format!("`atta approve {id}` to {}, or {answer}", safe(only)),
        choices => format!("`atta approve {id} --choice {}`, or {answer}", safe(&choices.join("|"))),
    }
}

fn after_end(run: &RunView, reason: &Reason) -> Option<String> {
    let mut planners = run.steps.iter().filter(|step| step.role.as_deref() == Some("fix-planner"));
    if is_ending(reason, &["posted", "reported"]) && planners.any(|step| step.verdict.as_deref() == Some("done")) {
        Some(format!("`atta fix {}` carries out the fix plan", run.id))
    } else if is_ending(reason, &["learnt"]) {
        Some("`atta proposals`".to_owned())
    } else if *reason == Reason::Completed && run.pr_url.is_some() {
        Some("review it; atta follows your comments until it is merged or closed".to_owned())
    } else {
        run.commit.as_ref().map(|_| format!("`atta diff {}` shows the change", run.id))
    }
}

const NEW_BASE: &str = "If you fix it by a commit, cancel this run and start a new one";

fn resume_after_fix(id: &str) -> String {
    format!("`atta resume {id}` (with --reload if you changed atta.toml)")
}

fn after_problem(run: &RunView, reason: &Reason) -> Option<String> {
    let (id, is_stopped) = (&run.id, run.state() == State::Stopped);
    let read_logs = format!("`atta logs {id}` has the output; fix the cause, then {}", resume_after_fix(id));
    Some(match reason {
        Reason::FlowEnded => return None,
        Reason::Custom(_) if is_ending(reason, &["not_confirmed"]) => return None,
        Reason::ForgeRefused => format!("fix the credential or the permission, then `atta resume {id}`"),
        Reason::RunUsd | Reason::TicketUsd => format!("`atta resume {id} --add-usd N`"),
        Reason::DayUsd | Reason::DaySteps => {
            format!("it continues by itself tomorrow (UTC), or once you raise {reason} under [limits] in atta.toml")
        }
        Reason::StepUsd => {
            format!("`atta resume {id}` gives the step another session; step_usd under [limits] gives each more")
        }
        Reason::RunSteps => format!("raise {reason} under [limits] in atta.toml, then `atta resume {id}`"),
        Reason::Secret => format!(
            "`atta resume {id}` gives the agent more tries; with `--from STEP` if the secret is committed already"
        ),
        Reason::LowDisk => "free some space, and it continues by itself".to_owned(),
        Reason::BranchMoved => format!("`atta resume {id}` continues from what is on the branch"),
        // Every other reason gets the general advice for its state.
        _ if is_stopped && run.on_side_branch => format!("`atta resume {id}`"),
        Reason::SetupFailed => format!("{read_logs}. {NEW_BASE}"),
        _ if is_stopped => format!("`atta resume {id}`; commits that you add to the branch first are kept"),
        _ => read_logs,
    })
}
