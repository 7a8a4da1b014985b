//! The parts of a run.

use atta_wire::Started;

use super::contest::Contest;
use super::dialogue::Dialogue;
use super::evidence::Evidence;
use super::grading::Grading;
use super::header::{Header, Placement};
use super::history::History;
use super::items::Items;
use super::outbox::Outbox;
use super::pull::PullRequest;
use super::refusals::Refusals;
use super::results::Results;
use super::review::Review;
use super::status::Status;
use super::steers::Steers;
use super::work::Work;
use crate::model::Micros;

/// A run is never stored. Only its log is, so these types can change without a migration.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub header: Header,
    pub placement: Placement,
    pub status: Status,
    pub history: History,
    pub work: Work,
    pub contest: Contest,
    pub dialogue: Dialogue,
    pub steers: Steers,
    pub review: Review,
    pub items: Items,
    pub evidence: Evidence,
    pub outbox: Outbox,
    pub pull: PullRequest,
    pub results: Results,
    pub refusals: Refusals,
    pub grading: Grading,
}

impl Run {
    /// Makes the run that the first event of a log describes.
    pub fn new(started: &Started, at: Micros) -> Self {
        Self {
            header: Header::new(started, at),
            placement: Placement::new(started),
            status: Status::new(at),
            history: History::default(),
            work: Work::new(started),
            contest: Contest::default(),
            dialogue: Dialogue::new(started),
            steers: Steers::default(),
            review: Review::default(),
            items: Items::new(started),
            evidence: Evidence::default(),
            outbox: Outbox::default(),
            pull: PullRequest::default(),
            results: Results::default(),
            refusals: Refusals::default(),
            grading: Grading::default(),
        }
    }
}
