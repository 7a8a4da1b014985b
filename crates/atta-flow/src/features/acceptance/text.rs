//! The criteria with their verdicts, as Markdown for a pull request or a ticket.

use atta_text::markdown::line;
use atta_text::{headline, message};

use super::verdicts::{CriterionView, judged};
use crate::run::Run;

/// The list must fit into a forge's 65,536 characters, together with the other parts.
const LIST_BYTES: usize = 15_000;

/// The list is empty for a task without criteria.
pub(crate) fn checklist(run: &Run) -> String {
    let (criteria, language) = (judged(run), run.language());
    let short = |text: &str| headline(&text.replace('\n', " "), 600);
    let entry = |criterion: &CriterionView| {
        let text = message!(
            language,
            "acceptance.criterion",
            text = short(&criterion.label()),
            judged = criterion.met.is_some(),
            met = criterion.met,
            note = criterion.note.as_deref().map(short)
        );
        // The line is escaped as a whole, because a code span may begin in the text and end in the note.
        (criterion.met, line(&text))
    };
    let (mut shown, mut bytes) = (Vec::new(), 0);
    for criterion in &criteria {
        if bytes > LIST_BYTES {
            break;
        }
        let (met, text) = entry(criterion);
        bytes += "- [x] \n".len() + text.len();
        shown.push((met, text));
    }
    let keeps_ticket_open =
        run.task().ticket().is_some() && criteria.iter().any(|criterion| criterion.met != Some(true));
    message!(
        language,
        "acceptance.checklist",
        has_more = shown.len() < criteria.len(),
        criteria = shown,
        keeps_ticket_open
    )
}

/// Returns the checklist under its heading, to follow a comment's other text.
pub(crate) fn appendix(run: &Run) -> String {
    let list = checklist(run);
    if list.is_empty() { list } else { format!("\n\n{}", message!(run.language(), "acceptance.appendix", list)) }
}
