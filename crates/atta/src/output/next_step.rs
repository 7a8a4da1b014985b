//! Tells the person what to do next about a run.

use atta_flow::view::RunView;

use super::terminal::safe;

pub(super) fn next_step(run: &RunView) -> Option<String> {
    let id = &run.id;
    Some(match (run.state.as_str(), run.reason.as_deref().unwrap_or_default()) {
        ("running", _) => format!("`atta wait {id}`"),
        ("waiting", "screen") => {
            format!("read `atta diff {id}`; then `atta approve {id}`, or `atta answer {id} \"…\"` with what to change")
        }
        ("waiting", "unproven") => format!(
            "fix the check, then `atta resume {id}` (with --reload if you changed atta.toml); or `atta approve {id}` to continue without that proof. If you fix it by a commit, cancel this run and start a new one"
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
            format!("`atta fix {id}` carries out the fix plan")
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
        (_, "forge_refused") => format!("fix the credential or the permission, then `atta resume {id}`"),
        ("done", _) if run.commit.is_some() => format!("`atta diff {id}` shows the change"),
        ("done" | "cancelled", _) | (_, "flow_ended" | "not_confirmed") => return None,
        (_, "run_usd" | "ticket_usd") => format!("`atta resume {id} --add-usd N`"),
        (_, limit @ ("day_usd" | "day_steps")) => {
            format!("it continues by itself tomorrow (UTC), or once you raise {limit} under [limits] in atta.toml")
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
        (_, "low_disk") => "free some space, and it continues by itself".to_owned(),
        (_, "branch_moved") => format!("`atta resume {id}` continues from what is on the branch"),
        ("stopped", _) if run.branch.as_ref().is_some_and(|branch| branch.contains("-wip")) => {
            format!("`atta resume {id}`")
        }
        (_, "setup_failed") => format!(
            "`atta logs {id}` has the output; fix the cause, then `atta resume {id}` (with --reload if you changed atta.toml). If you fix it by a commit, cancel this run and start a new one"
        ),
        ("stopped", _) => format!("`atta resume {id}`; commits that you add to the branch first are kept"),
        _ => format!(
            "`atta logs {id}` has the output; fix the cause, then `atta resume {id}` (with --reload if you changed atta.toml)"
        ),
    })
}
