//! Collects what the closed network has refused an attempt, for its report.

use std::sync::Arc;

use atta_net::{Reason, Refusal, Refusals};
use atta_wire::{NetworkRefusal, NetworkRefusals, RefusalReason};
use parking_lot::Mutex;

const MOST_LISTED: usize = 100;

/// Clones share one list.
#[derive(Clone, Default)]
pub(crate) struct RefusalLog(Arc<Mutex<NetworkRefusals>>);

impl RefusalLog {
    /// Moves a proxy's latest refusals here, as those of `command`, and returns them.
    pub fn collect(&self, from: &Refusals, command: &str) -> Vec<Refusal> {
        let (mut log, taken) = (self.0.lock(), from.take());
        log.unlisted = log.unlisted.saturating_add(from.take_unlisted());
        for (refusal, count) in &taken {
            match log.listed.len() < MOST_LISTED {
                true => log.listed.push(message(refusal, *count, command)),
                false => log.unlisted = log.unlisted.saturating_add(*count),
            }
        }
        taken.into_iter().map(|(refusal, _)| refusal).collect()
    }

    pub fn for_report(&self) -> Option<NetworkRefusals> {
        Some(self.0.lock().clone()).filter(|log| !log.listed.is_empty())
    }
}

fn message(refusal: &Refusal, count: u32, command: &str) -> NetworkRefusal {
    let reason = match refusal.reason {
        Reason::NotListed => RefusalReason::NotListed,
        Reason::Local => RefusalReason::Local,
        Reason::NotADownload => RefusalReason::NotADownload,
        Reason::TooLarge => RefusalReason::TooLarge,
        Reason::Certificate => RefusalReason::Certificate,
        Reason::Credential => RefusalReason::Credential,
    };
    NetworkRefusal {
        host: refusal.host.to_string(),
        port: refusal.port.map(u32::from),
        reason: reason.into(),
        entry: refusal.entry(),
        command: command.to_owned(),
        count,
    }
}
