//! The key of a write says what the write is for, so a repeat after a crash finds the first copy.
//!
//! Keys are stored as text in logs, and in the hidden markers of comments on forges and trackers. This file is the only
//! one that knows that text. The text of an existing key must never change.

use std::fmt;

use super::halt::HaltReason;
use super::time::Micros;

atta_wire::text_ids! {
    /// The first digits of a commit's hash. Each kind of key has its own number of them, which must never change.
    ShortCommit;
}

/// Digests in keys are shortened. A round is its index in the run's history.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum WriteKey {
    /// The pull request's title and description.
    Description,
    /// The comment that tells a ticket that a run has started, if the run makes no claim.
    Started,
    /// The comment by which a run claims its ticket.
    Claim,
    /// A claim that replaces another, which has not been released.
    TakeOver,
    /// The comment that ends a claim. `halt` is 0 if the pull request's end is the cause. `text` is the ticket's digest.
    Released {
        halt: u32,
        text: String,
    },
    /// The one comment that holds all hand-overs.
    HandOvers,
    /// The issue that a triage run files.
    Issue,
    HandOver {
        round: usize,
        part: usize,
    },
    /// The comment that announces the run's halt of this number.
    Halt {
        number: u32,
        reason: HaltReason,
    },
    /// The chat notice for the same halt.
    Chat {
        number: u32,
        reason: HaltReason,
    },
    Stage {
        ticket: String,
    },
    /// Marks the pull request as ready for people.
    Ready {
        round: usize,
        commit: ShortCommit,
    },
    ReadyComment {
        round: usize,
        commit: ShortCommit,
    },
    /// Takes the pull request out of its draft state early, so that CI starts.
    Undraft {
        commit: ShortCommit,
    },
    UndraftComment {
        commit: ShortCommit,
    },
    /// Runs a CI check again. `check` is a digest of commit and name. The count starts anew at each `since`.
    Rerun {
        check: String,
        since: Micros,
        count: usize,
    },
    /// Answers a review comment. `comment` is a digest of its id.
    Reply {
        comment: String,
    },
    /// Says why a slash command was refused.
    Refusal {
        comment: String,
    },
    /// Says that a slash command was taken.
    Receipt {
        comment: String,
    },
    /// The comment that gives the ticket back to people.
    HandedOver {
        commit: ShortCommit,
    },
    /// A write that a step makes once in a round, and that no other rule depends on.
    InRound {
        name: String,
        round: usize,
    },
    /// A key that this version does not make.
    Unknown(String),
}

impl WriteKey {
    pub fn parse(text: &str) -> Self {
        Self::read(text).filter(|key| key.to_string() == text).unwrap_or_else(|| Self::Unknown(text.to_owned()))
    }

    fn read(text: &str) -> Option<Self> {
        let words: Vec<&str> = text.split('-').collect();
        let reason = |words: &[&str]| HaltReason::parse(&words.join("-"));
        Some(match words.as_slice() {
            ["description"] => Self::Description,
            ["started"] => Self::Started,
            ["claim"] => Self::Claim,
            ["take", "over"] => Self::TakeOver,
            ["released", halt, text] => Self::Released { halt: halt.parse().ok()?, text: (*text).to_owned() },
            ["receipt", comment] => Self::Receipt { comment: (*comment).to_owned() },
            ["hand", "overs"] => Self::HandOvers,
            ["issue"] => Self::Issue,
            ["step", round, part] => Self::HandOver { round: round.parse().ok()?, part: part.parse().ok()? },
            ["halt", number, rest @ ..] => Self::Halt { number: number.parse().ok()?, reason: reason(rest) },
            ["chat", "halt", number, rest @ ..] => Self::Chat { number: number.parse().ok()?, reason: reason(rest) },
            ["stage", ticket @ ..] => Self::Stage { ticket: ticket.join("-") },
            ["ready", round, commit @ .., "comment"] => {
                Self::ReadyComment { round: round.parse().ok()?, commit: commit.join("-").into() }
            }
            ["ready", round, commit @ ..] => {
                Self::Ready { round: round.parse().ok()?, commit: commit.join("-").into() }
            }
            ["undraft", commit @ ..] => Self::Undraft { commit: commit.join("-").into() },
            ["why", "undraft", commit @ ..] => Self::UndraftComment { commit: commit.join("-").into() },
            ["rerun", check, since, count] => Self::Rerun {
                check: (*check).to_owned(),
                since: Micros(since.parse().ok()?),
                count: count.parse().ok()?,
            },
            ["reply", comment] => Self::Reply { comment: (*comment).to_owned() },
            ["refusal", "reply", comment] => Self::Refusal { comment: (*comment).to_owned() },
            ["handed", "over", commit @ ..] => Self::HandedOver { commit: commit.join("-").into() },
            [name @ .., round] => Self::InRound { name: name.join("-"), round: round.parse().ok()? },
            [] => return None,
        })
    }

    pub(crate) fn in_round(name: &str, round: usize) -> Self {
        Self::InRound { name: name.to_owned(), round }
    }

    pub(crate) fn reply_to(comment_id: &str) -> Self {
        Self::Reply { comment: short_digest(comment_id) }
    }

    pub(crate) fn refusal_of(comment_id: &str) -> Self {
        Self::Refusal { comment: short_digest(comment_id) }
    }

    pub(crate) fn receipt_for(comment_id: &str) -> Self {
        Self::Receipt { comment: short_digest(comment_id) }
    }

    pub(crate) fn released(halt: u32, ticket_digest: &str) -> Self {
        Self::Released { halt, text: short_digest(ticket_digest) }
    }

    /// Returns true if this key released a ticket whose text had this digest.
    pub fn releases(&self, ticket_digest: &str) -> bool {
        matches!(self, Self::Released { text, .. } if *text == short_digest(ticket_digest))
    }

    /// Returns the `check` of the keys that run this check again on this commit.
    pub(crate) fn rerun_check(commit: &str, name: &str) -> String {
        short_digest(&format!("{commit} {name}"))
    }

    /// Returns the number of the halt that this comment announces.
    pub fn halt_number(&self) -> Option<u32> {
        if let Self::Halt { number, .. } = self { Some(*number) } else { None }
    }

    /// Returns the write without which this one must not be made.
    pub fn requires(&self) -> Option<Self> {
        let Self::ReadyComment { round, commit } = self else { return None };
        Some(Self::Ready { round: *round, commit: commit.clone() })
    }

    pub(crate) fn role(&self) -> KeyRole {
        match self {
            Self::Ready { .. } | Self::ReadyComment { .. } => KeyRole::MarksReady,
            Self::HandedOver { .. } => KeyRole::HandsTicketOver,
            Self::Rerun { .. } | Self::Undraft { .. } => KeyRole::TriggersCi,
            Self::Description
            | Self::Started
            | Self::Claim
            | Self::TakeOver
            | Self::Released { .. }
            | Self::Receipt { .. }
            | Self::HandOvers
            | Self::Issue
            | Self::HandOver { .. }
            | Self::Halt { .. }
            | Self::Chat { .. }
            | Self::Stage { .. }
            | Self::UndraftComment { .. }
            | Self::Reply { .. }
            | Self::Refusal { .. }
            | Self::InRound { .. }
            | Self::Unknown(_) => KeyRole::Other,
        }
    }
}

/// What a write means for the rest of its run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum KeyRole {
    MarksReady,
    HandsTicketOver,
    TriggersCi,
    Other,
}

fn short_digest(text: &str) -> String {
    format!("{:.12}", atta_wire::digest(text))
}

impl fmt::Display for WriteKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Description => f.write_str("description"),
            Self::Started => f.write_str("started"),
            Self::Claim => f.write_str("claim"),
            Self::TakeOver => f.write_str("take-over"),
            Self::Released { halt, text } => write!(f, "released-{halt}-{text}"),
            Self::Receipt { comment } => write!(f, "receipt-{comment}"),
            Self::HandOvers => f.write_str("hand-overs"),
            Self::Issue => f.write_str("issue"),
            Self::HandOver { round, part } => write!(f, "step-{round}-{part}"),
            Self::Halt { number, reason } => write!(f, "halt-{number}-{reason}"),
            Self::Chat { number, reason } => write!(f, "chat-halt-{number}-{reason}"),
            Self::Stage { ticket } => write!(f, "stage-{ticket}"),
            Self::Ready { round, commit } => write!(f, "ready-{round}-{commit}"),
            Self::ReadyComment { round, commit } => write!(f, "ready-{round}-{commit}-comment"),
            Self::Undraft { commit } => write!(f, "undraft-{commit}"),
            Self::UndraftComment { commit } => write!(f, "why-undraft-{commit}"),
            Self::Rerun { check, since, count } => write!(f, "rerun-{check}-{}-{count}", since.0),
            Self::Reply { comment } => write!(f, "reply-{comment}"),
            Self::Refusal { comment } => write!(f, "refusal-reply-{comment}"),
            Self::HandedOver { commit } => write!(f, "handed-over-{commit}"),
            Self::InRound { name, round } => write!(f, "{name}-{round}"),
            Self::Unknown(text) => f.write_str(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_keeps_the_text_that_earlier_versions_wrote() {
        let commit = || ShortCommit::from("0123456789");
        for (text, key) in [
            ("description", WriteKey::Description),
            ("started", WriteKey::Started),
            ("claim", WriteKey::Claim),
            ("take-over", WriteKey::TakeOver),
            ("released-2-ba7816bf8f01", WriteKey::released(2, "abc")),
            ("receipt-ba7816bf8f01", WriteKey::receipt_for("abc")),
            ("hand-overs", WriteKey::HandOvers),
            ("issue", WriteKey::Issue),
            ("step-3-1", WriteKey::HandOver { round: 3, part: 1 }),
            ("halt-2-run_usd", WriteKey::Halt { number: 2, reason: HaltReason::RunUsd }),
            ("chat-halt-2-no-luck", WriteKey::Chat { number: 2, reason: HaltReason::parse("no-luck") }),
            ("stage-SHOP-12", WriteKey::Stage { ticket: "SHOP-12".to_owned() }),
            ("ready-9-0123456789", WriteKey::Ready { round: 9, commit: commit() }),
            ("ready-9-0123456789-comment", WriteKey::ReadyComment { round: 9, commit: commit() }),
            ("undraft-0123456789", WriteKey::Undraft { commit: commit() }),
            ("why-undraft-0123456789", WriteKey::UndraftComment { commit: commit() }),
            ("rerun-0123456789-17-0", WriteKey::Rerun { check: commit().into(), since: Micros(17), count: 0 }),
            ("reply-ba7816bf8f01", WriteKey::reply_to("abc")),
            ("refusal-reply-ba7816bf8f01", WriteKey::refusal_of("abc")),
            ("handed-over-0123456789", WriteKey::HandedOver { commit: commit() }),
            ("filing-4", WriteKey::in_round("filing", 4)),
            ("report-4-file", WriteKey::Unknown("report-4-file".to_owned())),
            ("halt-02-ci", WriteKey::Unknown("halt-02-ci".to_owned())),
            ("", WriteKey::Unknown(String::new())),
        ] {
            assert_eq!((WriteKey::parse(text), key.to_string()), (key, text.to_owned()));
        }
    }
}
