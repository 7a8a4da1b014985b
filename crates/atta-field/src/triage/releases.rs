//! Says whether the code that an error came from had a fix.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::{Deployment, Watch};

use crate::deployments::environment_name;
use crate::{Deposit, Settings, meta};

/// For this long after a deployment, an error that names no release may still come from the one before.
const ROLLOUT_MICROS: i64 = 10 * 60_000_000;
/// Of the deployments of one service and environment, only the latest ones can be running.
const RECENT: usize = 5;

/// What is known of production.
pub struct Production<'a> {
    /// They are oldest first.
    pub deployments: &'a [Deployment],
    pub settings: &'a Settings,
    /// Returns one name for all the names of a service.
    pub service: &'a (dyn Fn(&str) -> String + Sync),
    /// How long after a fix an error is expected if nothing says which release it came from, in microseconds.
    pub grace: i64,
    pub now: i64,
}

/// For each [source](Production::source) whose commit is known, whether it contains the fix.
pub type Fixed = BTreeMap<String, bool>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Origin<'a> {
    WithFix(&'a str),
    WithoutFix,
    /// The release's commit is not known, but it was running before the fix was made.
    Older,
    /// Nothing is known, and the grace period had not passed.
    InGrace,
    Unknown,
}

impl<'a> Production<'a> {
    fn is_of(&self, deployment: &Deployment, service: &str) -> bool {
        let same = || (self.service)(&deployment.service) == (self.service)(service);
        deployment.service.is_empty() || service.is_empty() || same()
    }

    /// Lists the latest deployments of a service in an environment up to the time `until`, newest first.
    pub(super) fn recent(&self, service: &str, environment: &str, until: i64) -> Vec<&'a Deployment> {
        let environment = environment_name(environment);
        let is_there = |it: &&Deployment| it.since <= until && it.environment == environment && self.is_of(it, service);
        let mut there = self.deployments.iter().rev().filter(is_there);
        let mut recent = Vec::from_iter(there.by_ref().take(RECENT));
        if recent.iter().all(|it| it.by.is_empty()) {
            recent.extend(there.find(|it| !it.by.is_empty()));
        }
        recent
    }

    /// Returns what a release was built from: the commit that somebody has named, or else the release's own name.
    pub fn source(&self, release: &'a str, service: &str, at: i64) -> &'a str {
        let named = self.deployments.iter().filter(|it| it.release == release && !it.commit.is_empty());
        // A name such as `latest` is used again, and a pipeline may record a deployment only after its first error.
        let fit = |it: &&Deployment| (self.is_of(it, service), it.since <= at, -(it.since.abs_diff(at) as i64));
        named.max_by_key(fit).map_or(release, |it| &it.commit)
    }

    /// Returns the source of the release that an error names, if it names one.
    pub fn source_of(&self, error: &'a Deposit) -> Option<&'a str> {
        let release = Some(error.text(meta::RELEASE).trim()).filter(|release| !release.is_empty())?;
        Some(self.source(release, service_of(error), error.at.as_microsecond()))
    }

    fn source_of_deployment(&self, deployment: &'a Deployment) -> &'a str {
        self.source(&deployment.release, &deployment.service, deployment.since)
    }

    fn before(&self, error: &Deposit) -> Vec<&'a Deployment> {
        self.recent(service_of(error), error.text(meta::ENVIRONMENT), error.at.as_microsecond() - ROLLOUT_MICROS)
    }

    /// Returns all sources that [`Fixed`] should have for a watch and its errors.
    pub(super) fn sources(&self, watch: &Watch, errors: &[&'a Deposit]) -> BTreeSet<&'a str> {
        let running = watch.findings.iter().flat_map(|it| self.recent(&it.service, &it.environment, i64::MAX));
        let then = errors.iter().filter(|it| self.source_of(it).is_none()).flat_map(|error| self.before(error));
        let named = errors.iter().filter_map(|error| self.source_of(error));
        running.chain(then).map(|deployment| self.source_of_deployment(deployment)).chain(named).collect()
    }

    /// Returns what is running, and whether it has the fix. A release that was only seen in signals may be a straggler,
    /// so it counts only if it has the fix.
    pub(super) fn running(&self, recent: &[&'a Deployment], fixed: &Fixed) -> Option<(&'a Deployment, Option<bool>)> {
        let has_fix = |it: &&'a Deployment| (*it, fixed.get(self.source_of_deployment(it)).copied());
        recent.iter().map(has_fix).find(|(it, has_fix)| !it.by.is_empty() || *has_fix == Some(true))
    }

    pub(super) fn is_past_grace(&self, watch: &Watch, error: &Deposit) -> bool {
        error.at.as_microsecond() - watch.fixed_at > self.grace
    }

    pub(super) fn origin(&self, watch: &Watch, error: &'a Deposit, fixed: &Fixed) -> Origin<'a> {
        let known = match self.source_of(error) {
            Some(source) => Some((error.text(meta::RELEASE).trim(), fixed.get(source).copied())),
            None => self.running(&self.before(error), fixed).map(|(it, has_fix)| (it.release.as_str(), has_fix)),
        };
        // A name that has been deployed since may stand for new code.
        let is_older = |release: &str| {
            let mut named = self.deployments.iter().filter(|it| it.release == release);
            named.clone().any(|it| it.since <= watch.fixed_at)
                && !named.any(|it| it.since > watch.fixed_at && !it.by.is_empty())
        };
        match known {
            Some((release, Some(true))) => Origin::WithFix(release),
            Some((_, Some(false))) => Origin::WithoutFix,
            Some((release, None)) if is_older(release) => Origin::Older,
            Some(_) | None if !self.is_past_grace(watch, error) => Origin::InGrace,
            Some(_) | None => Origin::Unknown,
        }
    }
}

pub(super) fn service_of(deposit: &Deposit) -> &str {
    deposit.services().next().unwrap_or_default()
}
