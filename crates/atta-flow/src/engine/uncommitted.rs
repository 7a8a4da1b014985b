//! A change that atta could not commit stays open until a later commit holds it, or a person gives it up.

use atta_wire::{Halt, Reply, State, Verdict};

use super::Decision;
use crate::features::review::gates::say;
use crate::run::{Attempt, Status, Turn};

pub(crate) const UNCOMMITTED: &str = "uncommitted";

impl Decision<'_> {
    /// The question comes as soon as the role is done, before checks and reviewers look at half of its change.
    pub(super) fn owes_uncommitted_question(&self) -> bool {
        let is_done = |turn: &Turn| turn.part.writes && turn.result().is_some_and(|own| own.verdict() == Verdict::Done);
        let has_written =
            |attempt: &Attempt| attempt.status == Status::Succeeded && self.run.turn_of(attempt).is_some_and(is_done);
        !self.run.left_out.is_empty()
            && (self.is_delivering() || self.run.attempts[self.run.stretch.first_attempt..].iter().any(has_written))
    }

    pub(super) fn uncommitted_question(&self) -> Halt {
        let run = &*self.run;
        let message = format!(
            "{}{}\n\n{}",
            say(run, "atta could not commit these changes:", "次の変更はコミットできませんでした:"),
            run.left_out.iter().map(|(path, why)| format!("\n- `{path}`: {why}")).collect::<String>(),
            say(
                run,
                "Approve to go on without them, after committing them to the branch yourself if they are needed. Or answer with what the role should do instead.",
                "これらの変更なしで進める場合は承認してください。必要な変更は、先にブランチへコミットしてください。別の方法を指示する場合は回答してください。",
            ),
        );
        Halt {
            choices: vec!["approve".to_owned()],
            takes_text: true,
            ..Halt::new(State::Waiting, UNCOMMITTED, message)
        }
    }

    /// An answer in words goes to the role that wrote last.
    pub(super) fn reply_to_uncommitted(&mut self, reply: &Reply) {
        let writer = self.run.visits.iter().rfind(|visit| visit.turns.iter().any(|turn| turn.part.writes));
        if let Some(step) = writer.filter(|_| reply.choice.is_empty()).map(|visit| visit.path.clone()) {
            self.redirect(&step);
        }
    }
}
