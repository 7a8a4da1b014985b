//! The issue that a judged matter becomes.

use atta_text::markdown::{closing_nothing, inert};
use atta_wire::Issue;
use serde_json::json;

use super::class::{Class, NEEDS_PERSON, class, judgement, of, reasoning};
use crate::features::language::say;
use crate::features::ticket;
use crate::run::Run;

pub fn issue(run: &Run) -> Option<Issue> {
    let (class, matter, mut output) = (class(run)?, of(run), judgement(run)?.output());
    let criterion = say(
        run,
        "The signals below can no longer arise, and a test shows it.",
        "下記のシグナルが発生しなくなり、テストでそれを確認できる。",
    );
    let criteria = if class == Class::B1 { json!([criterion]) } else { json!(null) };
    for (key, otherwise) in
        [("title", json!(run.task().title)), ("background", json!(reasoning(run))), ("criteria", criteria)]
    {
        if [json!(null), json!(""), json!([])].contains(&output[key]) {
            output[key] = otherwise;
        }
    }
    let task = ticket::text::task(run, &output);
    let next = match class {
        _ if matter.returned => say(
            run,
            "This was set aside earlier, and stronger evidence has come since. It is yours to decide.",
            "以前に見送られた件ですが、その後より強い根拠が出ました。ご判断ください。",
        ),
        Class::B2 => say(
            run,
            "This needs a decision. Write it in a comment; `atta plan` with this issue's URL then turns it into tasks.",
            "設計上の判断が必要です。コメントで決定を書き、この URL で `atta plan` を実行するとタスクに分割されます。",
        ),
        Class::C => say(
            run,
            "The cause is not known yet. `atta investigate` with this issue's URL looks for it.",
            "原因はまだ分かっていません。この URL で `atta investigate` を実行すると調査します。",
        ),
        Class::A | Class::B1 => "",
    };
    let question = inert(output["question"].as_str().unwrap_or_default());
    let decide = format!("## {}\n{next}\n\n{question}", say(run, "For you", "お願い"));
    let origin = format!(
        "{} `atta why {}`",
        say(
            run,
            "Filed by atta. To refuse it, close it as not planned. Its history:",
            "atta が起票しました。不要なら「対応しない」として閉じてください。経緯:"
        ),
        run.header.id
    );
    let parts = [task.body.as_str(), if next.is_empty() { "" } else { &decide }, &matter.evidence, &origin];
    Some(Issue {
        title: closing_nothing(&task.title),
        body: parts
            .iter()
            .map(|part| part.trim())
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
            .replace(NEEDS_PERSON, &NEEDS_PERSON.replace(':', ": ")),
        for_loop: class == Class::B1,
        path: if matter.scope == "file" { matter.location } else { String::new() },
    })
}

pub(super) fn approval_question(run: &Run, class: &str, issue: &Issue) -> String {
    let ask = say(run, "Shall this issue be filed?", "この Issue を起票しますか?");
    format!("{ask} ({class})\n\n# {}\n\n{}", issue.title, issue.body)
}
