//! The run of set-up and the checks on the base, before the first step.

use atta_text::english;
use atta_wire::{ChecksOrder, ChecksResult, State};

use crate::definition::RunPlan;
use crate::model::{Change, Halt, HaltReason, check_results};
use crate::run::Run;

pub(crate) fn order(run: &Run, plan: &RunPlan) -> ChecksOrder {
    ChecksOrder {
        fresh: run.header.trial,
        for_evidence: plan.flow.takes_evidence(),
        observer: run.task().observer().unwrap_or_default().to_owned(),
        only_tries: run.header.only_tries,
        ..ChecksOrder::default()
    }
}

/// A check that cannot run on the base could never judge a change, so the run fails before any agent is paid.
pub(crate) fn after_result(result: &ChecksResult) -> Option<Change> {
    let check = check_results::unrunnable(result)?;
    let message = english!(
        "check.cannot_run_on_base",
        name = check.name,
        command = check.command,
        detail = check.detail,
        tail = check.tail
    );
    Some(Change::Halt(Halt::new(State::Failed, HaltReason::CheckUnrunnable, message.trim_end())))
}
