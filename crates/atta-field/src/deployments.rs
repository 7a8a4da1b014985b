//! Which release runs where. People and pipelines say so, and atta also learns it from the releases in signals.

use atta_text::english;
use atta_wire::{Deployment, Deployments, Problem};

use crate::{Deposit, meta};

pub const PRODUCTION: &str = "production";
/// With the limit on names, this many fit into one message of the broker.
const MOST_DEPLOYMENTS: usize = 1000;
const LONGEST_NAME: usize = 200;

/// Returns the name under which an environment's errors and deployments are compared.
pub fn environment_name(name: &str) -> String {
    match name.trim().to_lowercase() {
        name if matches!(name.as_str(), "" | "prod" | "prd" | "live") => PRODUCTION.to_owned(),
        name => name,
    }
}

/// Checks what a person or a pipeline has said. `commit` may be empty.
pub fn stated([release, commit, service, environment]: [&str; 4], by: &str, now: i64) -> Result<Deployment, Problem> {
    let [release, commit, service, environment] = [release, commit, service, environment].map(str::trim);
    let is_bad = |name: &str| name.len() > LONGEST_NAME || name.contains(char::is_control);
    if release.is_empty() || [release, service, environment].into_iter().any(is_bad) {
        return Err(Problem::new(english!("deposit.bad_deployment", most = LONGEST_NAME), ""));
    } else if !commit.is_empty() && !is_commit_id(commit) {
        return Err(Problem::new(english!("deposit.bad_commit"), english!("deposit.bad_commit_hint")));
    }
    Ok(Deployment {
        service: service.to_owned(),
        environment: environment_name(environment),
        release: release.to_owned(),
        commit: commit.to_lowercase(),
        since: now,
        by: atta_text::headline(by, 60),
    })
}

pub fn is_commit_id(text: &str) -> bool {
    (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns what a signal shows to be running, if it names a release.
pub fn seen_in(deposit: &Deposit) -> Option<Deployment> {
    let service = deposit.services().next().unwrap_or_default();
    let names = [deposit.text(meta::RELEASE), "", service, deposit.text(meta::ENVIRONMENT)];
    stated(names, "", deposit.at.as_microsecond()).ok()
}

/// Records a deployment. A release that was only seen adds nothing if it is known there, because an old release may
/// go on running beside the new one.
pub fn record(known: &mut Deployments, new: &Deployment) {
    let list = &mut known.deployments;
    let is_there = |own: &&Deployment| {
        own.environment == new.environment && (own.service.is_empty() || own.service.eq_ignore_ascii_case(&new.service))
    };
    let is_repeat = match new.by.is_empty() {
        true => list.iter().filter(is_there).any(|own| own.release == new.release),
        false => list.iter().rfind(is_there).is_some_and(|last| {
            (&last.release, &last.commit, last.by.is_empty()) == (&new.release, &new.commit, false)
        }),
    };
    if !is_repeat {
        list.insert(list.partition_point(|own| own.since <= new.since), new.clone());
    }
    if list.len() > MOST_DEPLOYMENTS {
        // Anyone who can send an event can make up releases, and that must not push out what a pipeline has said.
        let seen = list.iter().filter(|own| own.by.is_empty()).count();
        list.remove(list.iter().position(|own| own.by.is_empty() == (seen > MOST_DEPLOYMENTS / 2)).unwrap_or(0));
    }
}
