//! The comment that announces a halt.

use atta_text::headline;
use atta_text::markdown::inert;
use atta_wire::State;

use crate::features::acceptance;
use crate::features::language::say;
use crate::model::{Halt, HaltReason};
use crate::run::Run;

pub(super) fn announcement(run: &Run, halt: &Halt, mentions: &str) -> String {
    let heading = match halt.state {
        State::Waiting => say(run, "atta needs your answer", "atta から確認があります"),
        State::Done if halt.reason == HaltReason::CannotReproduce => {
            say(run, "atta cannot reproduce this", "再現できませんでした")
        }
        State::Done => say(run, "atta found nothing to change", "変更は不要と判断しました"),
        State::Stopped => say(run, "atta has stopped", "atta は停止しました"),
        State::Cancelled => say(run, "atta's run was cancelled", "実行はキャンセルされました"),
        State::Failed | State::Running | State::Unspecified => say(run, "atta's run has failed", "実行に失敗しました"),
    };
    let mut ways: Vec<String> = match halt.choices.as_slice() {
        [_] => vec!["`/atta approve`".to_owned()],
        choices => choices.iter().map(|choice| format!("`/atta approve {choice}`")).collect(),
    };
    ways.extend(halt.takes_text.then(|| "`/atta answer …`".to_owned()));
    ways.extend([State::Stopped, State::Failed].contains(&halt.state).then(|| "`/atta resume`".to_owned()));
    let reply = if ways.is_empty() {
        String::new()
    } else {
        format!("{} {}", say(run, "Reply with:", "返信方法:"), ways.join(" · "))
    };
    // The later lines of a failure are a program's output, which may reveal details of the worker's machine.
    let message = if halt.state == State::Failed { headline(&halt.message, 500) } else { halt.message.clone() };
    let criteria = if halt.reason == HaltReason::NoChange { acceptance::text::appendix(run) } else { String::new() };
    format!(
        "{mentions}**{heading}** (run `{}`, {})\n\n{}{criteria}\n\n{reply}",
        run.header.id,
        halt.reason,
        inert(&message)
    )
    .trim_end()
    .to_owned()
}
