//! The run of set-up and the checks on the base, before the first step.

use atta_wire::{ChecksOrder, ChecksResult, State};

use crate::definition::RunPlan;
use crate::model::{Change, Halt, HaltReason, check_results};
use crate::run::Run;

pub(crate) fn order(run: &Run, plan: &RunPlan) -> ChecksOrder {
    ChecksOrder {
        fresh: run.header.trial,
        for_evidence: plan.flow.takes_evidence(),
        observer: run.task().observer().unwrap_or_default().to_owned(),
        ..ChecksOrder::default()
    }
}

/// A check that cannot run on the base could never judge a change, so the run fails before any agent is paid.
pub(crate) fn after_result(result: &ChecksResult) -> Option<Change> {
    let check = check_results::unrunnable(result)?;
    let message = format!(
        "check `{}` (`{}`) cannot run on the base: {}\n{}",
        check.name, check.command, check.detail, check.tail
    );
    Some(Change::Halt(Halt::new(State::Failed, HaltReason::CheckUnrunnable, message.trim_end())))
}
