//! What a run has written outside, and what it has seen there.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::{CiState, Delivery, Pull, PullState, Remark, Report, Sighting, Task, TicketNews, Write};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outside {
    pub pull: Option<Pull>,
    /// People's remarks that have not been acted on.
    pub pending: Vec<Remark>,
    pub heard: BTreeSet<String>,
    pub pushed_at: i64,
    /// When the pull request was first seen merged or closed.
    pub ended_at: Option<i64>,
    /// The ticket as it is now, until a person has said what to do about that.
    pub edited: Option<Task>,
    pub(crate) ticket_closed: bool,
    /// Every commit that the run has had on its branch.
    pub(crate) pushed: BTreeSet<String>,
    /// A person has committed to the branch, or asked for a change.
    pub(crate) touched: bool,
    pub(crate) queued: Vec<Write>,
    pub(crate) delivered: BTreeMap<String, Delivery>,
    /// Findings and line comments that were handed to the writing role.
    pub(crate) taken: Vec<Remark>,
    /// When atta last did something that should start CI.
    pub(crate) nudged_at: i64,
    pub(crate) ci_changed_at: i64,
    /// The head that the forge showed when the branch was last read.
    pub(crate) adopted_at: String,
    /// Those of `taken` whose file has been changed since.
    pub(crate) worked_on: BTreeSet<String>,
    /// The commit on which a person has accepted CI as it is.
    pub(crate) excused: String,
    /// The checks that gave a verdict on an earlier commit.
    pub(crate) ci_known: BTreeSet<String>,
}

pub(crate) const HANDED_OVER: &str = "handed-over";
pub(crate) const READY: &str = "ready";
pub(crate) const RERUN: &str = "rerun";
pub(crate) const UNDRAFT: &str = "undraft";

impl Outside {
    pub fn pull_has_ended(&self) -> bool {
        self.pull.as_ref().is_some_and(|pull| pull.state() != PullState::Open)
    }

    pub fn is_new(&self, remark: &Remark) -> bool {
        !self.heard.contains(&remark.id) && !self.pending.iter().any(|known| known.id == remark.id)
    }

    /// How the pull request fared, once it has ended.
    pub fn outcome(&self) -> Option<&'static str> {
        let pull = self.pull.as_ref()?;
        match pull.state() {
            PullState::Merged if self.touched || !self.pushed.contains(&pull.head) => Some("merged_after_changes"),
            PullState::Merged => Some("merged_untouched"),
            PullState::Closed => Some("rejected"),
            _ => None,
        }
    }

    pub(crate) fn owes(&self, write: &Write) -> bool {
        self.delivered.get(&write.key).is_none_or(|delivery| delivery.version != write.version)
    }

    pub(crate) fn has_queued(&self, key: &str) -> bool {
        self.queued.iter().any(|write| write.key == key)
    }

    pub(crate) fn was_ready(&self) -> bool {
        self.queued.iter().any(|write| write.key.starts_with(READY))
    }

    /// The ticket has been moved on, and is people's again.
    pub fn handed_over(&self) -> bool {
        self.queued.iter().any(|write| write.key.starts_with(HANDED_OVER))
    }

    pub(crate) fn reply_key(remark: &Remark) -> String {
        format!("reply-{}", &atta_wire::digest(&remark.id)[..12])
    }

    pub(crate) fn awaits_reply(&self, remark: &Remark) -> bool {
        !self.has_queued(&Self::reply_key(remark))
    }

    pub(super) fn sighted(&mut self, sighting: &Sighting, now: i64) {
        let new: Vec<Remark> = sighting.remarks.iter().filter(|remark| self.is_new(remark)).cloned().collect();
        self.pending.extend(new);
        sighting.ticket.iter().for_each(|news| self.ticket_news(news));
        if let Some(pull) = &sighting.pull {
            self.see(pull.clone(), now);
        }
    }

    fn ticket_news(&mut self, news: &TicketNews) {
        (self.ticket_closed, self.edited) = (news.closed, news.edited.clone());
    }

    fn see(&mut self, pull: Pull, now: i64) {
        let known = self.pull.take().unwrap_or_default();
        if known.head != pull.head {
            let judged = known.ci.iter().filter(|check| matches!(check.state(), CiState::Passed | CiState::Failed));
            self.ci_known.extend(judged.map(|check| check.name.clone()));
        }
        if known.ci != pull.ci {
            self.ci_changed_at = now;
        }
        self.ended_at = self.ended_at.or((pull.state() != PullState::Open).then_some(now));
        self.pull = Some(pull);
    }

    pub(super) fn hear(&mut self, ids: &[String]) {
        self.heard.extend(ids.iter().cloned());
        self.pending.retain(|remark| !self.heard.contains(&remark.id));
    }

    pub(super) fn reported(&mut self, report: &Report, now: i64) {
        report.ticket.iter().for_each(|news| self.ticket_news(news));
        let touched = |remark: &&Remark| {
            report.files.contains(&remark.file) || (remark.file.is_empty() && !report.files.is_empty())
        };
        self.worked_on.extend(self.taken.iter().filter(touched).map(|remark| remark.id.clone()));
        if matches!(report.body, Some(atta_wire::report::Body::Adopted(_))) {
            (self.adopted_at, self.nudged_at) = (self.pull.clone().unwrap_or_default().head, now);
        }
        for delivery in &report.deliveries {
            if [RERUN, UNDRAFT].iter().any(|start| delivery.key.starts_with(start)) {
                self.nudged_at = now;
            }
            self.delivered.insert(delivery.key.clone(), delivery.clone());
        }
        // The courier sees less of it than the watcher does.
        match (&report.pull, &mut self.pull) {
            (Some(pull), Some(known)) if known.head == pull.head => {
                (known.state, known.draft) = (pull.state, pull.draft);
                self.ended_at = self.ended_at.or((pull.state() != PullState::Open).then_some(now));
            }
            (Some(pull), _) => self.see(pull.clone(), now),
            (None, _) => {}
        }
    }
}
