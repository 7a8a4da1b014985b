//! The question about changes that atta could not commit.

use atta_text::message;

use crate::run::Run;

pub(super) fn question(run: &Run) -> String {
    let changes = Vec::from_iter(run.work.uncommitted.iter());
    message!(run.language(), "branch.uncommitted_question", changes)
}
