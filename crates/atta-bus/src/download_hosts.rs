//! The hosts that each repository's base has downloaded from. A branch's code may download from them too.

use std::collections::BTreeSet;

use anyhow::Result;
use atta_flow::model::RepoName;
use atta_wire::DownloadHosts;

use crate::state::read;
use crate::{Bus, random_id};

/// Past this number, the hosts that have gone unused for longest are forgotten.
const MOST_HOSTS: usize = 1000;

/// The key is among the baselines, because an earlier users.conf lets agents write no other key of a repository.
fn key(repo: &RepoName) -> String {
    format!("baseline.{repo}.hosts")
}

fn add(known: &mut DownloadHosts, host: &str, day: i64) {
    known.last_used.insert(host.to_owned(), day);
    while known.last_used.len() > MOST_HOSTS {
        let oldest = known.last_used.iter().filter(|(own, _)| *own != host).min_by_key(|(_, day)| **day);
        let Some(oldest) = oldest.map(|(own, _)| own.clone()) else { break };
        known.last_used.remove(&oldest);
    }
}

impl Bus {
    /// Returns an id that lasts as long as the repository's list does.
    pub async fn download_hosts_id(&self, repo: &RepoName) -> Result<String> {
        let create = |known: &mut DownloadHosts| {
            if known.id.is_empty() {
                known.id = random_id(10);
            }
            known.id.clone()
        };
        self.update(&key(repo), create).await
    }

    /// Returns each remembered host as `host:port`, in alphabetical order.
    pub async fn download_hosts(&self, repo: &RepoName) -> Result<BTreeSet<String>> {
        let known: Option<DownloadHosts> = read(&self.0.state, &key(repo)).await?.value;
        Ok(known.unwrap_or_default().last_used.into_keys().collect())
    }

    pub async fn remember_download_host(&self, repo: &RepoName, host: &str, day: i64) -> Result<()> {
        self.update(&key(repo), |known| add(known, host, day)).await
    }

    /// Returns true if the host is in the list, and then notes its use.
    pub async fn use_download_host(&self, repo: &RepoName, host: &str, day: i64) -> Result<bool> {
        let touch = |known: &mut DownloadHosts| known.last_used.get_mut(host).map(|last| *last = day).is_some();
        self.update(&key(repo), touch).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_list_forgets_the_host_that_was_unused_for_longest() {
        let mut known = DownloadHosts::default();
        (0..MOST_HOSTS as i64).for_each(|day| add(&mut known, &format!("{day}.example:443"), day));
        add(&mut known, "0.example:443", 2000);
        add(&mut known, "new.example:443", 2000);
        let has = |name: &str| known.last_used.contains_key(&format!("{name}.example:443"));
        assert_eq!((known.last_used.len(), has("0"), has("1"), has("new")), (MOST_HOSTS, true, false, true));
    }
}
