//! The comments on a ticket, the question about an edit, and a planner's tasks in the form of the task template.

use atta_text::headline;
use atta_text::markdown::inert;
use atta_wire::Description;
use serde_json::Value;

use crate::features::language::say;
use crate::features::{acceptance, evidence};
use crate::run::Run;

/// Each section has a key in the role's output, an English heading and a Japanese heading.
const SECTIONS: [(&str, &str, &str); 6] = [
    ("background", "Background", "背景・目的"),
    ("goal", "Goal", "実現したいこと"),
    ("behaviour", "Expected behaviour", "期待する動作"),
    ("criteria", "Acceptance criteria", "受け入れ条件"),
    ("scope", "Scope", "対象範囲"),
    ("out_of_scope", "Out of scope", "対象外"),
];

/// Returns the tasks in a planner's output.
pub(crate) fn tasks(run: &Run, output: &Value) -> Vec<Description> {
    output["tasks"].as_array().into_iter().flatten().map(|one| task(run, one)).collect()
}

pub(crate) fn task(run: &Run, task: &Value) -> Description {
    let section = |(key, english, japanese): (&str, &'static str, &'static str)| {
        let text = match &task[key] {
            Value::Array(items) => items
                .iter()
                .filter_map(Value::as_str)
                .map(|item| format!("- [ ] {}\n", item.replace('\n', " ")))
                .collect(),
            other => other.as_str()?.to_owned(),
        };
        (!text.trim().is_empty()).then(|| format!("## {}\n{}\n", say(run, english, japanese), text.trim()))
    };
    let title = headline(task["title"].as_str().unwrap_or_default(), 200);
    Description { title, body: inert(&SECTIONS.into_iter().filter_map(section).collect::<Vec<_>>().join("\n")) }
}

pub(super) fn started(run: &Run) -> String {
    format!("{} (run `{}`)", say(run, "atta has started on this.", "atta が対応を開始しました。"), run.header.id)
}

pub(super) fn finished(run: &Run) -> String {
    let place = run.pull.url().map_or_else(|| format!("`{}`", run.work.branch), str::to_owned);
    format!(
        "{} {place}\n\n{}{}",
        say(run, "**atta has finished this.** The work is in", "**対応が完了しました。** 変更:"),
        evidence::text::table(run),
        acceptance::text::appendix(run)
    )
}

pub(super) fn edit_question(run: &Run) -> String {
    say(
        run,
        "The ticket has been edited since this run read it. Shall atta go through it again as it is now, keeping the work so far (restart), or go on by the old text (ignore)?",
        "実行開始後にチケットが編集されました。これまでの作業を残したまま、現在の内容で最初からやり直しますか (restart)、元の内容のまま続けますか (ignore)?",
    )
    .to_owned()
}
