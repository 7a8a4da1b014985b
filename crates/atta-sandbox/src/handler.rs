//! The interface between the listener and each concern that needs a command's system calls.

use crate::access::Access;
use crate::calls::{Answer, Call};
use crate::filter::Rule;
use crate::notice::Notice;

pub(crate) trait Handler: Send {
    /// Selects the calls that this handler needs. It also sees the calls that other handlers select.
    fn rules(&self) -> Vec<Rule>;

    /// Returns `None` to leave the call to the next handler. If all of them do, the call runs normally.
    /// `access` is what the call does to a path. A handler must not block: it can answer `Answer::Later`.
    fn handle(&mut self, call: &Call, access: Option<&Access>) -> Option<Answer>;

    /// Runs after all the command's processes have ended.
    fn finish(&mut self) -> Option<Notice> {
        None
    }
}
