//! The findings of reviews, and the disputes about them.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::{Finding, Judged, RoleResult, Ruled};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Review {
    /// Every finding of the run, in its latest wording.
    pub(crate) findings: Vec<Finding>,
    /// The key is the finding's id.
    pub(crate) disputes: BTreeMap<String, OpenDispute>,
    /// A person has ruled that the findings with these ids need no fix.
    pub(crate) waived: BTreeSet<String>,
    /// A person has ruled that the findings with these ids must be fixed.
    pub(crate) upheld: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct OpenDispute {
    pub reason: String,
    /// The reviewer has read the reason and raised the finding again.
    pub stands: bool,
}

impl Review {
    pub(crate) fn finding(&self, id: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == id)
    }

    pub(super) fn apply_judged(&mut self, judged: &Judged) {
        self.findings.extend_from_slice(&judged.findings);
    }

    pub(super) fn apply_role_result(&mut self, role: &str, result: &RoleResult) {
        for finding in &result.findings {
            match self.findings.iter_mut().find(|known| known.id == finding.id) {
                Some(known) => known.clone_from(finding),
                None => self.findings.push(finding.clone()),
            }
        }
        // A dispute ends when the role that made the finding reviews again and leaves it out.
        if result.is_judgement() {
            let known = &self.findings;
            self.disputes.retain(|id, dispute| {
                let raised_again = result.findings.iter().any(|finding| finding.id == *id && finding.must_fix());
                dispute.stands |= raised_again;
                raised_again || known.iter().any(|finding| finding.id == *id && finding.role != role)
            });
        }
        for dispute in &result.disputes {
            let open = OpenDispute { reason: dispute.reason.clone(), stands: false };
            self.disputes.insert(dispute.finding.clone(), open);
        }
    }

    pub(super) fn apply_ruled(&mut self, ruled: &Ruled) {
        self.waived.extend(ruled.waived.iter().cloned());
        self.upheld.extend(ruled.upheld.iter().cloned());
        self.disputes.retain(|_, dispute| !dispute.stands);
    }
}
