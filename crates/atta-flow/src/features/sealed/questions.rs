//! Answers a sealed run's questions with the proposal of the role that asks.

use atta_text::english;
use atta_wire::command::Action;
use atta_wire::{Answer, Approve, Command, State};

use crate::model::{Halt, Question};
use crate::run::Run;

/// Each answer starts the counts of rounds again, so a flow could otherwise ask forever.
const MOST_ANSWERS: usize = 5;
const BY: &str = "atta eval";

/// Returns the halt that replaces a question that gets no answer. Only a person may give secrets to set-up.
pub(crate) fn without_question(run: &Run, halt: &Halt) -> Option<Halt> {
    let question = halt.question().filter(|_| run.header.seal.is_some())?;
    (question == Question::SetupSecrets || run.answers() >= MOST_ANSWERS)
        .then(|| Halt::new(State::Stopped, halt.reason.clone(), &halt.message))
}

/// The first choice of each built-in question is the one that accepts the role's proposal.
pub(crate) fn own_reply(run: &Run) -> Option<Command> {
    let halt = run.status.halt().filter(|halt| run.header.seal.is_some() && halt.question().is_some())?;
    let action = match halt.choices.first() {
        Some(choice) => Action::Approve(Approve { choice: choice.clone(), text: String::new() }),
        None => Action::Answer(Answer { text: english!("eval.own_answer") }),
    };
    Some(Command { by: BY.to_owned(), halt: run.status.halts, action: Some(action), ..Command::default() })
}

impl Run {
    /// Counts the questions that were answered.
    pub fn answers(&self) -> usize {
        self.history.human_actions.iter().filter(|action| action.reply.is_some()).count()
    }
}
