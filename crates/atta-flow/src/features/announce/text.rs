//! The comment that announces a halt.

use atta_text::markdown::inert;
use atta_text::{headline, message};
use atta_wire::State;

use crate::features::acceptance;
use crate::features::pull_request::slash_commands;
use crate::model::{Halt, HaltReason};
use crate::run::Run;

pub(super) fn announcement(run: &Run, halt: &Halt, mentions: &str) -> String {
    let language = run.language();
    let heading = match halt.state {
        State::Waiting if !halt.choices.is_empty() && halt.reason != HaltReason::Question => {
            message!(language, "announce.deciding")
        }
        State::Waiting => message!(language, "announce.waiting"),
        State::Done if halt.reason == HaltReason::CannotReproduce => message!(language, "announce.cannot_reproduce"),
        State::Done => message!(language, "announce.no_change"),
        State::Stopped => message!(language, "announce.stopped"),
        State::Cancelled => message!(language, "announce.cancelled"),
        State::Failed | State::Running | State::Unspecified => message!(language, "announce.failed"),
    };
    let commands = slash_commands::fitting(halt);
    // The later lines of a failure are a program's output, which may reveal details of the worker's machine.
    let message = if halt.state == State::Failed { headline(&halt.message, 500) } else { halt.message.clone() };
    let criteria = if halt.reason == HaltReason::NoChange { acceptance::text::appendix(run) } else { String::new() };
    message!(
        language,
        "announce.comment",
        mentions,
        heading,
        run = run.header.id.to_string(),
        is_over = run.task().ticket().is_some() && [State::Done, State::Cancelled].contains(&halt.state),
        message = inert(&message),
        criteria,
        has_both = halt.takes_text && halt.choices.len() == 1,
        commands
    )
    .trim_end()
    .to_owned()
}
