//! Chooses the exit status, and prints errors.

use atta_wire::{Problem, Problems, State};
use console::style;
use serde_json::json;

use crate::output::{print_json, safe, tell};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Mistake = 2,
    Waiting = 3,
    Stopped = 4,
    Interrupted = 130,
}

impl Exit {
    /// Returns the status for several runs. A run that waits for a person counts first.
    pub fn of_several(any: impl Fn(State) -> bool) -> Self {
        [State::Waiting, State::Failed, State::Stopped]
            .into_iter()
            .find(|state| any(*state))
            .map_or(Self::Done, Self::of)
    }

    pub fn of(state: State) -> Self {
        match state {
            State::Done | State::Running => Self::Done,
            State::Waiting => Self::Waiting,
            State::Stopped => Self::Stopped,
            State::Failed | State::Cancelled | State::Unspecified => Self::Failed,
        }
    }
}

/// Means that `atta down` stopped the colony while this command was using it.
#[derive(Debug, thiserror::Error)]
#[error("the local colony was stopped; the next atta command starts it again, and the run continues")]
pub struct ShutDown;

/// Returns an error's messages, and the status that says whether the user can fix it.
pub fn problems_of(error: &anyhow::Error) -> (Vec<Problem>, Exit) {
    match (error.downcast_ref::<Problem>(), error.downcast_ref::<Problems>()) {
        (Some(problem), _) => (vec![problem.clone()], Exit::Mistake),
        (_, Some(problems)) => (problems.0.clone(), Exit::Mistake),
        _ => (
            vec![Problem::new(format!("{error:#}"), "")],
            if error.is::<ShutDown>() { Exit::Interrupted } else { Exit::Failed },
        ),
    }
}

pub fn explain(error: &anyhow::Error, json: bool) -> Exit {
    let (problems, exit) = problems_of(error);
    for problem in &problems {
        tell(&format!("{} {}", style("error:").for_stderr().red().bold(), safe(&problem.headline())));
        if !problem.hint.is_empty() {
            tell(&format!("{} {}", style("hint:").for_stderr().cyan(), safe(&problem.hint)));
        }
    }
    if json {
        let errors: Vec<_> =
            problems.iter().map(|problem| json!({"message": problem.headline(), "hint": problem.hint})).collect();
        print_json(&json!({"errors": errors}));
    }
    exit
}
