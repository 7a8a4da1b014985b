//! The tasks of the runs that find proposals and that offer one.

use atta_wire::{Decided, Lesson, Proposal, Task};

/// Returns the title and the text of a learning run's task.
pub(super) fn reading_task(lessons: &[Lesson], earlier: &[(&Proposal, Option<&Decided>)]) -> (String, String) {
    let title = "Find what reviewers keep asking for".to_owned();
    let mut body = format!("# {title}\n\n## Comments\n");
    for Lesson { id, author, text, file, origin } in lessons {
        body += &format!("- {id} ({author}, {origin}{}{file}): {text}\n", if file.is_empty() { "" } else { ", " });
    }
    body += "\n## Proposed before, and not to be proposed again\n";
    for (proposal, decided) in earlier {
        let why = decided.filter(|decided| !decided.accepted).map(|decided| format!(" (rejected) {}", decided.reason));
        body += &format!("- {}{}\n", proposal.text.replace('\n', " "), why.unwrap_or_default());
    }
    (title, body)
}

/// Returns the task of the run that offers an accepted proposal to the team.
pub fn offer(proposal: &Proposal) -> Task {
    let sources =
        proposal.lessons.iter().map(|lesson| format!("- {} ({}): {}\n", lesson.author, lesson.origin, lesson.text));
    let body = format!("{}\n\nThese comments led to it:\n\n{}", proposal.text, sources.collect::<String>());
    let kind = if proposal.role.is_empty() {
        "Add a review criterion".to_owned()
    } else {
        format!("Instruct the {}", proposal.role)
    };
    Task { title: format!("{kind}: {}", proposal.title), body, ..Task::default() }
}
