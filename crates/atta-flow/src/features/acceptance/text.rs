//! The criteria with their verdicts, as Markdown for a pull request or a ticket.

use atta_text::headline;
use atta_text::markdown::line;

use super::verdicts::{CriterionView, judged};
use crate::features::language::say;
use crate::run::Run;

/// The list must fit into a forge's 65,536 characters, together with the other parts.
const LIST_BYTES: usize = 15_000;

pub(crate) fn heading(run: &Run) -> &'static str {
    say(run, "Acceptance criteria", "受け入れ条件")
}

/// It is empty for a task without criteria.
pub(crate) fn checklist(run: &Run) -> String {
    let criteria = judged(run);
    let entry = |criterion: &CriterionView| {
        let (tick, status) = match criterion.met {
            Some(true) => ('x', ""),
            Some(false) => (' ', say(run, " — **not met**", " — **未達成**")),
            None => (' ', say(run, " — **not judged**", " — **未判定**")),
        };
        let short = |text: &str| headline(&text.replace('\n', " "), 600);
        let note = criterion.note.as_ref().map(|note| format!(" — {}", short(note))).unwrap_or_default();
        // One call defuses the whole line, since a code span may begin in the text and end in the note.
        format!("- [{tick}] {}\n", line(&format!("{}{status}{note}", short(&criterion.label()))))
    };
    let mut text = String::new();
    for criterion in &criteria {
        if text.len() > LIST_BYTES {
            text += "- … (`atta show` has the rest)\n";
            break;
        }
        text += &entry(criterion);
    }
    if run.task().ticket().is_some() && criteria.iter().any(|criterion| criterion.met != Some(true)) {
        text += "\n";
        text += say(
            run,
            "Until a reviewer has found every criterion met, a merge leaves the ticket open.",
            "すべての条件がレビューで確認されるまでは、マージしてもチケットは閉じられません。",
        );
    }
    text
}

/// The checklist under its heading, to follow a comment's other text.
pub(crate) fn appendix(run: &Run) -> String {
    let list = checklist(run);
    if list.is_empty() { list } else { format!("\n\n**{}**\n\n{}", heading(run), list.trim_end()) }
}
