//! Frees what the broker no longer needs. Logs and checkpoints stay, because they may be the only copy of some work.
//!
//! The name of a blob moves from a running attempt to an input, perhaps to the shared state, and then to a log. A pass
//! reads these in the same order, so a name that moves meanwhile is still seen. Any number of passes may run at once.

mod needs;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use atta_bus::{Body, Bus, LogHead, RunKey, StateEntry};
use atta_flow::model::RepoName;
use atta_flow::run::AttemptStatus;
use atta_git::packs::holds_work;
use atta_supervisor::activity;
use atta_text::english;
use atta_wire::{Problem, State};

use self::needs::{DAY, Expiry, Garbage, Needs, expiry, names_in};
use crate::clock::now;

/// An attempt that no worker takes must not hold up the whole colony's clean-up for longer than this.
const LONGEST_ATTEMPT: i64 = 30 * DAY;

/// Each repository's `keep_transcripts`. Nothing expires in a repository that is not listed.
pub type Keeps = BTreeMap<RepoName, Duration>;

/// Bytes by kind.
#[derive(Debug, Default, PartialEq)]
pub struct Freed {
    pub transcripts: u64,
    /// The output of checks and CI jobs.
    pub output: u64,
    /// Blobs that nothing names.
    pub blobs: u64,
}

pub async fn keeps(bus: &Bus) -> Result<Keeps> {
    let all = bus.all_limits().await?.into_iter();
    Ok(all.map(|(repo, limits)| (repo, Duration::from_millis(limits.keep_transcripts_millis))).collect())
}

/// Makes one pass over the whole colony. With `dry_run`, it only counts.
pub async fn free(bus: &Bus, keeps: &Keeps, dry_run: bool) -> Result<Freed> {
    let (began, mut needs, mut freed) = (now(), Needs::default(), Freed::default());
    let cutoff = |repo: &RepoName| Some(began - i64::try_from(keeps.get(repo)?.as_micros()).ok()?);
    // These are listed first, so nothing that is stored during the pass is deleted.
    let (blobs, mut transcripts) = (bus.stored_blobs().await?, bus.stored_transcripts().await?);
    let heads = bus.log_heads(None, 0).await?;
    let busy_since = oldest_attempt(bus, &heads).await?.unwrap_or(i64::MAX).max(began - LONGEST_ATTEMPT);
    let expire = |head: LogHead| expiry(&head.summary, cutoff(&head.key.repo)?).map(|expiry| (head.key, expiry));
    let expired: BTreeMap<RunKey, Expiry> = heads.into_iter().filter_map(expire).collect();

    for (key, transcript) in &transcripts {
        transcript.blobs.iter().for_each(|name| needs.add(name, expired.get(key).map(|expiry| expiry.cutoff)));
    }
    transcripts.retain(|key, _| expired.contains_key(key));
    add_inputs(bus, &mut needs).await?;
    let baselines = add_state(bus, &mut needs, cutoff).await?;
    add_logs(bus, &mut needs, &expired).await?;

    // A backup that began earlier may name what the colony has since given up.
    let backup = || Problem::new(english!("storage.backup_under_way"), english!("storage.backup_under_way_hint"));
    ensure!(dry_run || !bus.is_backing_up().await?, backup());
    for baseline in baselines.iter().filter(|_| !dry_run) {
        bus.drop_entry(baseline).await?;
    }
    for blob in blobs.iter().filter(|blob| blob.stored_at < busy_since) {
        let total = match needs.judge(&blob.name, blob.stored_at, began) {
            None => continue,
            Some(Garbage::Output) => &mut freed.output,
            Some(Garbage::Unnamed) => &mut freed.blobs,
        };
        // The work of a lost attempt is in no log, and exists nowhere else.
        if !holds_work(&bus.first_chunk(blob).await?) && (dry_run || bus.drop_blob(blob).await?) {
            *total += blob.bytes;
        }
        activity::progress();
    }
    for (key, transcript) in &transcripts {
        if !dry_run {
            bus.drop_transcript(key, transcript).await?;
        }
        freed.transcripts += transcript.bytes;
        activity::progress();
    }
    Ok(freed)
}

/// Returns when the oldest open attempt was ordered. It may have stored any blob since then, and not yet reported it.
async fn oldest_attempt(bus: &Bus, heads: &[LogHead]) -> Result<Option<i64>> {
    let running = heads.iter().filter(|head| head.summary.state() == State::Running);
    let journals = bus.journals(Vec::from_iter(running.map(|head| head.key.clone()))).await?;
    let attempts = journals.iter().flat_map(|journal| &journal.run).flat_map(|run| &run.history.attempts);
    Ok(attempts.filter(|attempt| attempt.status == AttemptStatus::Open).map(|attempt| attempt.ordered_at.0).min())
}

/// Records the use of a blob, and of the blobs that it names.
async fn add_with_content(bus: &Bus, needs: &mut Needs, name: &str, cutoff: Option<i64>) -> Result<()> {
    needs.add(name, cutoff);
    names_in(&bus.blob_if_kept(name).await?.unwrap_or_default()).for_each(|inner| needs.add(inner, cutoff));
    Ok(())
}

async fn add_inputs(bus: &Bus, needs: &mut Needs) -> Result<()> {
    for input in bus.queued_inputs().await? {
        match input {
            Body::Inline(bytes) => names_in(&bytes).for_each(|name| needs.add(name, None)),
            Body::Blob(name) => add_with_content(bus, needs, &name, None).await?,
        }
    }
    Ok(())
}

/// Returns the baselines that have expired.
async fn add_state(bus: &Bus, needs: &mut Needs, cutoff: impl Fn(&RepoName) -> Option<i64>) -> Result<Vec<StateEntry>> {
    let mut expired = Vec::new();
    for entry in bus.state_entries().await? {
        let cutoff = entry.baseline_of().and_then(|repo| cutoff(&repo)).filter(|cutoff| entry.stored_at < *cutoff);
        for name in Vec::from_iter(names_in(&entry.value)) {
            add_with_content(bus, needs, name, cutoff).await?;
        }
        expired.extend(cutoff.map(|_| entry));
    }
    Ok(expired)
}

async fn add_logs(bus: &Bus, needs: &mut Needs, expired: &BTreeMap<RunKey, Expiry>) -> Result<()> {
    let mut large = Vec::new();
    bus.each_record(|key, body| match body {
        Body::Inline(bytes) => needs.add_record(&key, &bytes, expired.get(&key).copied()),
        Body::Blob(name) => large.push((key, name)),
    })
    .await?;
    for (key, name) in large {
        needs.add(&name, None);
        needs.add_record(&key, &bus.blob_if_kept(&name).await?.unwrap_or_default(), expired.get(&key).copied());
    }
    needs.keep_evidence();
    Ok(())
}
