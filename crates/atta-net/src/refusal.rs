//! What a step was not allowed to reach.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use atta_text::english;
use atta_text::host::{Endpoint, Host, address_of, is_loopback};
use parking_lot::Mutex;

/// A command that tries more than this many different things gets no further entries.
const MOST_KEPT: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// No rule allows the host.
    NotListed,
    /// The host is loopback, link-local or a cloud's metadata service.
    Local,
    /// The host serves only downloads, and this was something else.
    NotADownload,
    /// The address, the headers or a fetch request are past their limit.
    TooLarge,
    /// The program does not trust the proxy's authority.
    Certificate,
    /// The host turned a download away after the proxy had dropped the command's own credential.
    Credential,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub host: Host,
    /// The look-up of a name has no port.
    pub port: Option<u16>,
    pub reason: Reason,
}

impl Refusal {
    pub fn new(host: Host, port: Option<u16>, reason: Reason) -> Self {
        Self { host, port, reason }
    }

    pub fn of(target: &Endpoint, reason: Reason) -> Self {
        Self::new(target.host.clone(), Some(target.port), reason)
    }

    /// Returns true for the ports of HTTP and HTTPS, and for a look-up.
    pub(crate) fn is_web(&self) -> bool {
        matches!(self.port, None | Some(80 | 443))
    }

    /// Returns the entry of `hosts` that would allow this. It has a port, unless it is a name on the web's ports.
    pub fn entry(&self) -> String {
        let is_name = address_of(&self.host).is_none() && !is_loopback(&self.host);
        match self.port.filter(|_| !(is_name && self.is_web())) {
            Some(port) => format!("{}:{port}", self.host),
            None => self.host.to_string(),
        }
    }

    /// Returns the answer for the command. It is one line of ASCII, so that it fits into a status line.
    pub fn explanation(&self) -> String {
        let cause = match self.reason {
            Reason::NotListed => english!("proxy.not_listed"),
            Reason::Local => english!("proxy.local"),
            Reason::NotADownload => english!("proxy.not_a_download"),
            Reason::TooLarge => english!("proxy.too_large"),
            Reason::Certificate => english!("proxy.certificate"),
            Reason::Credential => english!("proxy.credential"),
        };
        english!("proxy.refused", entry = self.entry(), cause)
    }
}

/// The refusals of one step, each with how often it happened. Clones share one list.
#[derive(Clone, Default)]
pub struct Refusals {
    listed: Arc<Mutex<Vec<(Refusal, u32)>>>,
    unlisted: Arc<AtomicU32>,
    /// Says for each host whether a program has sent anything after the proxy showed its certificate.
    greeted: Arc<Mutex<BTreeMap<Endpoint, bool>>>,
}

impl Refusals {
    pub fn add(&self, refusal: Refusal) {
        let mut known = self.listed.lock();
        match known.iter().position(|(known, _)| *known == refusal) {
            Some(place) => known[place].1 = known[place].1.saturating_add(1),
            None if known.len() < MOST_KEPT => known.push((refusal, 1)),
            None => _ = self.unlisted.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// Returns how many refusals since the last call found the list full.
    pub fn take_unlisted(&self) -> u32 {
        self.unlisted.swap(0, Ordering::Relaxed)
    }

    /// Takes back a refusal that has turned out to be part of another.
    pub(crate) fn withdraw(&self, refusal: &Refusal) {
        self.listed.lock().retain(|(known, _)| known != refusal);
    }

    /// Node sends no alert for a certificate that it does not trust, and only hangs up. Spare connections end in the same
    /// way, so a host counts as refused only if no connection to it has carried data.
    pub(crate) fn greeted(&self, target: &Endpoint, has_spoken: bool) {
        let mut greeted = self.greeted.lock();
        if let Some(known) = greeted.get_mut(target) {
            *known |= has_spoken;
        } else if greeted.len() < MOST_KEPT {
            greeted.insert(target.clone(), has_spoken);
        }
    }

    /// Returns the refusals since the last call.
    pub fn take(&self) -> Vec<(Refusal, u32)> {
        let silent = std::mem::take(&mut *self.greeted.lock()).into_iter().filter(|(_, has_spoken)| !has_spoken);
        for (target, _) in silent {
            let is_explained = self.listed.lock().iter().any(|(known, _)| known.host == target.host);
            if !is_explained {
                self.add(Refusal::of(&target, Reason::Certificate));
            }
        }
        std::mem::take(&mut self.listed.lock())
    }
}
