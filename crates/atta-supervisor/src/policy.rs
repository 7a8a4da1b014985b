//! When a failed child is restarted, and when the tree gives up. Nothing here has a clock or does I/O.

use std::time::Duration;

use atta_wire::Backoff;

/// What the tree does when a child fails.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Policy {
    /// The process is useless without this child. If restarts do not help, the process is unhealthy and then exits.
    Essential,
    /// The child is restarted forever. Its failures affect no other child.
    Helper,
    /// The child does one piece of work, and the tree does not start it again.
    Once,
}

/// The numbers behind the policies.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub delays: Backoff,
    /// Only the failures within this time are counted.
    pub window: Duration,
    /// After this many failures, an essential child makes the process unhealthy.
    pub unhealthy_after: u32,
    /// After this many failures, an essential child ends the process.
    pub give_up_after: u32,
    /// A child that works for this long without progress is stuck.
    pub stuck_after: Duration,
}

/// The answer to one failure.
#[derive(Debug, PartialEq)]
pub(crate) enum Response {
    Restart { delay: Duration, unhealthy: bool },
    GiveUp,
    Forget,
}

impl Rules {
    pub fn new(stuck_after: Duration) -> Self {
        Self {
            delays: Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(5) },
            window: Duration::from_secs(600),
            unhealthy_after: 10,
            give_up_after: 30,
            stuck_after,
        }
    }

    /// `failures` is the number of failures within the window, including this one.
    pub(crate) fn respond(&self, policy: Policy, failures: u32) -> Response {
        let delay = self.delays.delay(failures.saturating_sub(1));
        match policy {
            Policy::Essential if failures >= self.give_up_after => Response::GiveUp,
            Policy::Essential => Response::Restart { delay, unhealthy: failures >= self.unhealthy_after },
            Policy::Helper => Response::Restart { delay, unhealthy: false },
            Policy::Once => Response::Forget,
        }
    }
}
