//! The tasks of the runs that find proposals and that offer one.

use atta_text::english;
use atta_wire::{Decided, Lesson, Proposal, Task};

/// Returns the title and the text of a learning run's task.
pub(super) fn reading_task(lessons: &[Lesson], earlier: &[(&Proposal, Option<&Decided>)]) -> (String, String) {
    let title = english!("learning.title");
    let comments = lessons.iter().map(|one| (&one.id, &one.author, &one.origin, &one.file, &one.text));
    let earlier = earlier.iter().map(|(proposal, decided)| {
        let rejection = decided.filter(|decided| !decided.accepted);
        (proposal.text.replace('\n', " "), rejection.is_some(), rejection.map(|decided| &decided.reason))
    });
    let body = english!("learning.task", title, comments = Vec::from_iter(comments), earlier = Vec::from_iter(earlier));
    (title, body + "\n")
}

/// Returns the task of the run that offers an accepted proposal to the team.
pub fn offer(proposal: &Proposal) -> Task {
    let comments = Vec::from_iter(proposal.lessons.iter().map(|one| (&one.author, &one.origin, &one.text)));
    Task {
        title: english!("learning.offer_title", role = proposal.role, title = proposal.title),
        body: english!("learning.offer", text = proposal.text, comments) + "\n",
        ..Task::default()
    }
}
