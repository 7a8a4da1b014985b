//! Asks a person before set-up gets its secrets on a change. The approval holds for exactly that change.

use atta_text::message;
use atta_wire::Failure;

use crate::model::{Halt, HaltReason};
use crate::run::Run;

pub(crate) fn question(run: &Run, failure: &Failure) -> Halt {
    let text = message!(run.language(), "setup_secrets.question", details = failure.message.trim_end());
    Halt::asking(HaltReason::SetupSecrets, text, &["approve"]).with_text_answer(run.last_writing_step().is_some())
}
