//! Decides which run has a ticket, from the keys of the comments on it. All colonies read the same comments in the same
//! order, so they agree.

use atta_text::{Language, message};

use crate::model::{RunId, WriteKey};

/// A comment that a run of any colony has left on the ticket.
pub struct Mark {
    pub run: RunId,
    pub key: WriteKey,
    pub account: String,
}

impl Mark {
    pub fn is_claim_of(&self, run: &RunId) -> bool {
        self.run == *run && [WriteKey::Claim, WriteKey::TakeOver].contains(&self.key)
    }
}

/// The latest claim that counts.
pub struct Claim<'a> {
    pub mark: &'a Mark,
    /// The key of the comment that has ended the claim.
    pub release: Option<&'a WriteKey>,
}

/// A plain claim counts only on a free ticket, so the first of two simultaneous ones wins.
pub fn latest(marks: &[Mark]) -> Option<Claim<'_>> {
    marks.iter().fold(None, |known: Option<Claim>, mark| {
        let is_free = known.as_ref().is_none_or(|known| known.release.is_some());
        match known {
            _ if mark.key == WriteKey::TakeOver || (mark.key == WriteKey::Claim && is_free) => {
                Some(Claim { mark, release: None })
            }
            Some(known) if known.mark.run == mark.run && matches!(mark.key, WriteKey::Released { .. }) => {
                Some(Claim { release: Some(&mark.key), ..known })
            }
            known => known,
        }
    })
}

/// Returns the run that has the ticket now, if `run` has claimed it and lost it.
pub fn successor<'a>(marks: &'a [Mark], run: &RunId) -> Option<&'a RunId> {
    let holder = &latest(marks)?.mark.run;
    (holder != run && marks.iter().any(|mark| mark.is_claim_of(run))).then_some(holder)
}

/// Returns the claim's text. `from` is another colony's run that loses the ticket.
pub fn comment(language: Language, run: &RunId, from: Option<&RunId>) -> String {
    match from {
        Some(from) => message!(language, "ticket.taken_over", run = run.to_string(), from = from.to_string()),
        None => message!(language, "ticket.started", run = run.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(text: &str) -> Vec<Mark> {
        let mark =
            |(run, key): (&str, &str)| Mark { run: run.into(), key: WriteKey::parse(key), account: String::new() };
        text.split(' ').filter_map(|word| word.split_once(':')).map(mark).collect()
    }

    #[test]
    fn the_first_claim_holds_until_its_own_run_releases_it_or_it_is_taken_over() {
        for (text, holder) in [
            ("a:started", None),
            ("a:claim b:claim", Some(("a", false))),
            ("a:claim b:claim b:released-1-x", Some(("a", false))),
            ("a:claim b:claim a:released-1-x", Some(("a", true))),
            ("a:claim a:released-1-x b:claim c:claim", Some(("b", false))),
            ("a:claim b:take-over a:released-0-x", Some(("b", false))),
        ] {
            let marks = marks(text);
            assert_eq!(
                latest(&marks).map(|claim| (claim.mark.run.as_str(), claim.release.is_some())),
                holder,
                "{text}"
            );
        }
    }

    #[test]
    fn only_a_run_that_has_claimed_the_ticket_can_lose_it() {
        let marks = marks("plan:started a:claim b:take-over");
        assert_eq!(["plan", "a", "b"].map(|run| successor(&marks, &run.into())), [None, Some(&"b".into()), None]);
    }
}
