//! The `field` group: it folds the deposits and answers questions about them.

mod keeper;
mod kept;

use std::sync::Arc;

use crate::supervise::Child;
use crate::worker::Worker;

pub(crate) fn children(worker: &Arc<Worker>) -> Vec<Child> {
    vec![Child::job("keeper", worker, keeper::run)]
}
