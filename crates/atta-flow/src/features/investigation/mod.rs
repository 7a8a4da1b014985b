//! An investigation: from a bug report to a report on its root cause.

mod brief;
mod course;
pub(super) mod effects;
mod evidence;
mod faults;
pub(super) mod gates;
pub(crate) mod go_on;
mod report;
mod reproduction;
mod roles;

pub(super) use self::brief::narrow_down;
pub(super) use self::course::mask;
pub use self::course::{Ending, FLOW, REPORT_PREFIX, is_dry};
pub use self::effects::{fix_task, posting};
pub use self::evidence::{Place, cited};
pub use self::go_on::takes_facts;
pub use self::report::file_name;
pub use self::reproduction::{claimed_reproduction, is_reproduced};
