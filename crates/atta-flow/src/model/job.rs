//! The kinds of work that the engine orders, with one table of their properties.

use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::{FailureKind, Job as Stored};
use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

/// Who sent an input. Each sender has its own subject, so the broker's permissions vouch for it.
#[derive(Debug, Clone, Copy, PartialEq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Sender {
    Operator,
    Engine,
    Agents,
    Edge,
    Field,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter)]
pub enum Job {
    Role,
    Checks,
    Evidence,
    Merge,
    Baseline,
    Publish,
    Adopt,
    Notify,
    Grade,
}

/// Who does a job. This decides the lane of its orders, and whose reports count.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Worker {
    /// The `agents` group does it, in the lane of the role's agent.
    Agent,
    /// The `agents` group does it, in the lane `checks`.
    Checker,
    /// The `edge` group does it, in the lane `effects`.
    Edge,
}

/// The kinds of a report's body, other than a failure.
#[derive(Debug, Clone, Copy, PartialEq)]
enum BodyKind {
    Role,
    Checks,
    Judged,
    Published,
    Withheld,
    Behind,
    Adopted,
}

#[derive(Debug, Clone, Copy)]
pub struct JobSpec {
    /// Messages use this name. For a job outside any step, it is also the attempt's path, in parentheses.
    pub name: &'static str,
    stored: Stored,
    pub worker: Worker,
    /// A worker may end the job with one of these, or with a failure.
    bodies: &'static [BodyKind],
    /// The job belongs to a round of a step. The others are upkeep, which is in no flow.
    pub in_step: bool,
    /// The job's result holds results of the repository's checks.
    pub runs_checks: bool,
    /// The job may move the run's head. A role may do so only if it is a writing role.
    pub moves_head: bool,
    /// A cancellation stops the job. A write is left to finish, so that the log says what happened outside.
    pub recallable: bool,
}

impl Job {
    /// Names a failure of this job. An outage of any service is stored as the forge's.
    pub fn cause(self, kind: FailureKind) -> String {
        if self == Self::Notify && matches!(kind, FailureKind::ForgeDown | FailureKind::RateLimit) {
            "chat_down".into()
        } else {
            kind.word()
        }
    }

    pub const fn spec(self) -> JobSpec {
        const fn step(name: &'static str, stored: Stored, worker: Worker, bodies: &'static [BodyKind]) -> JobSpec {
            JobSpec {
                name,
                stored,
                worker,
                bodies,
                in_step: true,
                runs_checks: false,
                moves_head: false,
                recallable: true,
            }
        }
        const fn upkeep(name: &'static str, stored: Stored, worker: Worker, bodies: &'static [BodyKind]) -> JobSpec {
            JobSpec { in_step: false, ..step(name, stored, worker, bodies) }
        }
        const PUBLISHING: &[BodyKind] = &[BodyKind::Published, BodyKind::Withheld, BodyKind::Behind];
        match self {
            Self::Role => step("role", Stored::Role, Worker::Agent, &[BodyKind::Role]),
            Self::Checks => {
                JobSpec { runs_checks: true, ..step("checks", Stored::Checks, Worker::Checker, &[BodyKind::Checks]) }
            }
            Self::Evidence => JobSpec {
                runs_checks: true,
                ..step("evidence", Stored::Evidence, Worker::Checker, &[BodyKind::Judged])
            },
            Self::Merge => {
                JobSpec { moves_head: true, ..step("merge", Stored::Merge, Worker::Edge, &[BodyKind::Judged]) }
            }
            Self::Baseline => JobSpec {
                runs_checks: true,
                ..upkeep("baseline", Stored::Baseline, Worker::Checker, &[BodyKind::Checks])
            },
            Self::Grade => upkeep("hidden tests", Stored::Grade, Worker::Checker, &[BodyKind::Checks]),
            // Signing gives the head another id.
            Self::Publish => JobSpec {
                recallable: false,
                moves_head: true,
                ..upkeep("publish", Stored::Publish, Worker::Edge, PUBLISHING)
            },
            Self::Adopt => {
                JobSpec { moves_head: true, ..upkeep("adopt", Stored::Adopt, Worker::Edge, &[BodyKind::Adopted]) }
            }
            Self::Notify => {
                JobSpec { recallable: false, ..upkeep("notify", Stored::Notify, Worker::Edge, &[BodyKind::Published]) }
            }
        }
    }

    /// Returns the job that an order's work is for. A baseline counts as checks.
    pub fn of_work(work: &Work) -> Self {
        match work {
            Work::Role(_) => Self::Role,
            Work::Checks(_) => Self::Checks,
            Work::Evidence(_) => Self::Evidence,
            Work::Merge(_) => Self::Merge,
            Work::Publish(_) => Self::Publish,
            Work::Adopt(_) => Self::Adopt,
            Work::Notify(_) => Self::Notify,
        }
    }

    /// Returns `None` for a job that this version does not know.
    pub fn from_stored(stored: Stored) -> Option<Self> {
        Self::iter().find(|job| job.spec().stored == stored)
    }

    pub(crate) fn stored(self) -> Stored {
        self.spec().stored
    }

    /// Returns the label `kind` of the metrics on attempts.
    pub fn metric_label(self) -> &'static str {
        match self.spec().worker {
            Worker::Agent | Worker::Checker => self.spec().name,
            Worker::Edge => "effect",
        }
    }

    pub fn sender(self) -> Sender {
        match self.spec().worker {
            Worker::Agent | Worker::Checker => Sender::Agents,
            Worker::Edge => Sender::Edge,
        }
    }

    /// Returns true if `sender` may end this job with `body`. The engine may report failures, such as a lost worker.
    pub(crate) fn accepts(self, sender: Sender, body: &Body) -> bool {
        let kind = match body {
            Body::Failure(_) => return sender == self.sender() || sender == Sender::Engine,
            Body::Role(_) => BodyKind::Role,
            Body::Checks(_) => BodyKind::Checks,
            Body::Judged(_) => BodyKind::Judged,
            Body::Published(_) => BodyKind::Published,
            Body::Withheld(_) => BodyKind::Withheld,
            Body::Behind(_) => BodyKind::Behind,
            Body::Adopted(_) => BodyKind::Adopted,
        };
        sender == self.sender() && self.spec().bodies.contains(&kind)
    }
}
