//! The texts about a run's branch.

use atta_text::{english, message};
use atta_wire::Concern;

use crate::run::Run;

pub(super) fn screen_question(run: &Run, concerns: &[Concern]) -> String {
    message!(
        run.language(),
        "branch.screen_question",
        concerns = Vec::from_iter(concerns.iter().map(|concern| &concern.text)),
        diffs = Vec::from_iter(concerns.iter().map(|concern| &concern.diff).filter(|diff| !diff.is_empty()))
    )
}

pub(super) fn earlier_work_is_committed() -> String {
    english!("note.earlier_work_committed")
}
