//! The keys of the shared state that a pool may read and write.

use anyhow::{Context, Result, ensure};
use atta_wire::clerk_answer::Entry;
use atta_wire::clerk_request::Write;
use atta_wire::{DownloadHosts, Message, Pause, Permit, Stops};

use super::allowance::ENTRY_BYTES;
use super::shared::Clerk;
use crate::permits::now;

/// A key is part of a subject, and the broker closes a connection that sends a very long one.
const KEY_BYTES: usize = 512;
/// The warden copies a pause's cause into the list of stops, which must stay small.
const PAUSE_BYTES: usize = 32 << 10;

/// A pool may drop a download host from a full list only after so many days without use.
const UNUSED_DAYS: i64 = 30;

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

/// Returns the stored key that `key` stands for, if the pool may use it. `repo` is the repository of the attempt that
/// the worker holds.
fn stored_key(pool: &str, repo: Option<&str>, key: &str, access: Access) -> Option<String> {
    let tokens: Vec<&str> = key.split('.').collect();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (key.len() <= KEY_BYTES && key.chars().all(is_plain) && !tokens.contains(&"")).then_some(())?;
    match tokens[..] {
        ["stops"] if access == Access::Read => Some(key.to_owned()),
        ["pause", own, _, ..] if own == pool => Some(key.to_owned()),
        // The agents of one pool download from the hosts that the base's checks used in another.
        ["baseline", own, "hosts"] if Some(own) == repo => Some(key.to_owned()),
        // Each pool has its own copy, so it cannot change what another pool trusts.
        ["baseline", own, _] if Some(own) == repo => Some(format!("{key}.{pool}")),
        _ => None,
    }
}

fn allowed(pool: &str, permit: Option<&Permit>, key: &str, access: Access) -> Result<String> {
    let repo = permit.map(|permit| permit.repo.as_str());
    stored_key(pool, repo, key, access).with_context(|| format!("this worker may not do that with `{key:.100}`"))
}

fn is_shared_hosts(stored_key: &str) -> bool {
    matches!(stored_key.split('.').collect::<Vec<_>>()[..], ["baseline", _, "hosts"])
}

/// Counts the hosts that `wanted` adds. It fails if `wanted` would take a host away from the runs of other pools.
fn new_hosts(known: &DownloadHosts, wanted: &DownloadHosts, today: i64) -> Result<usize> {
    let is_kept = |(host, day): (&String, &i64)| match wanted.last_used.get(host) {
        // Workers' clocks may differ around midnight.
        Some(later) => *later >= (*day).min(today - 1),
        None => today - day > UNUSED_DAYS,
    };
    let keeps_all = known.last_used.iter().all(is_kept) && (known.id.is_empty() || known.id == wanted.id);
    ensure!(keeps_all, "this worker may not remove a host that is in use");
    Ok(wanted.last_used.keys().filter(|host| !known.last_used.contains_key(*host)).count())
}

impl Clerk {
    pub async fn get_key(&self, pool: &str, permit: Option<&Permit>, key: &str) -> Result<Entry> {
        let mut entry = self.bus.0.state.get(&allowed(pool, permit, key, Access::Read)?).await?;
        // A worker needs only the stops of the whole colony.
        if let Some(value) = entry.value.as_mut().filter(|_| key == "stops") {
            let mut stops = Stops::decode(value.as_slice())?.stops;
            stops.retain(|stop| stop.repo.is_empty() && stop.holds);
            *value = Stops { stops, ..Stops::default() }.encode_to_vec();
        }
        Ok(entry)
    }

    /// Returns the new revision, or 0 if the key has changed.
    pub async fn put_key(&self, pool: &str, permit: &Permit, write: &Write, value: Vec<u8>) -> Result<u64> {
        let key = allowed(pool, Some(permit), &write.key, Access::Write)?;
        let Entry { value: known, revision } = self.bus.0.state.get(&key).await?;
        if write.revision.is_some_and(|expected| expected != revision) {
            return Ok(0);
        }
        let mut new_entries = usize::from(known.is_none());
        // Other workers read these values, and the engine takes a pause's pool from its value.
        if key.starts_with("pause.") {
            let pause = Pause::decode(value.as_slice())?;
            ensure!(pause.pool == pool && key == format!("pause.{pool}.{}", pause.agent), "that is another pause");
            ensure!(value.len() <= PAUSE_BYTES, "the pause is too large");
        } else if is_shared_hosts(&key) {
            let known = DownloadHosts::decode(known.unwrap_or_default().as_slice())?;
            new_entries = new_hosts(&known, &DownloadHosts::decode(value.as_slice())?, now().day())?;
            ensure!(write.revision.is_some(), "the hosts must be read before they are written");
        }
        self.charge(permit, new_entries * ENTRY_BYTES, false)?;
        Ok(self.bus.0.state.write(&key, value.into(), write.revision).await?.unwrap_or(0))
    }

    pub async fn delete_key(&self, pool: &str, permit: Option<&Permit>, key: &str) -> Result<()> {
        let key = allowed(pool, permit, key, Access::Write)?;
        ensure!(!is_shared_hosts(&key), "this worker may not delete the hosts");
        // Deleting a key that is not there would store a marker.
        if self.bus.0.state.get(&key).await?.value.is_some() { self.bus.0.state.delete(key).await } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_adds_hosts_and_takes_away_only_those_that_nobody_uses() {
        let hosts = |id: &str, days: &[(&str, i64)]| DownloadHosts {
            id: id.to_owned(),
            last_used: days.iter().map(|(host, day)| ((*host).to_owned(), *day)).collect(),
        };
        for (wanted, added) in [
            (hosts("a", &[("old", 1), ("used", 100), ("new", 100)]), Some(1)),
            (hosts("a", &[("used", 99)]), Some(0)),
            (hosts("a", &[("old", 1)]), None),
            (hosts("a", &[("old", 1), ("used", 2)]), None),
            (hosts("b", &[("old", 1), ("used", 99)]), None),
        ] {
            assert_eq!(new_hosts(&hosts("a", &[("old", 1), ("used", 99)]), &wanted, 100).ok(), added, "{wanted:?}");
        }
    }

    #[test]
    fn a_pool_reaches_only_its_own_keys_and_those_of_the_repository_that_it_works_on() {
        for (key, reads, writes) in [
            ("stops", true, false),
            ("limits.shop", false, false),
            ("baseline.accounts", false, false),
            ("pause.node.default.canary-of-shop", true, true),
            ("baseline.shop.abc", true, true),
            ("baseline.shop.hosts", true, true),
            ("baseline.blog.hosts", false, false),
            ("permits", false, false),
            ("limits.blog", false, false),
            ("approvals.shop", false, false),
            ("pause.default.default", false, false),
            ("pause.node.>", false, false),
            ("spend.shop.*", false, false),
            ("baseline.blog.abc", false, false),
            ("baseline.shop.abc.default", false, false),
        ] {
            let may = |access| stored_key("node", Some("shop"), key, access).is_some();
            assert_eq!((may(Access::Read), may(Access::Write)), (reads, writes), "{key}");
        }
        assert_eq!(stored_key("node", None, "baseline.shop.abc", Access::Read), None);
        assert_eq!(stored_key("node", Some("shop"), "baseline.shop.a", Access::Write).unwrap(), "baseline.shop.a.node");
    }
}
