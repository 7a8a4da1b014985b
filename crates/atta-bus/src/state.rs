//! Small shared values, such as live limits, stops, canaries, paused agents and baselines.

use std::collections::HashSet;
use std::future::ready;
use std::sync::OnceLock;

use anyhow::Result;
use atta_flow::model::{Micros, RepoName};
use atta_wire::{Approvals, Canary, DayRaise, Limits, Message, Observers, Pause, Stops};
use futures_util::TryStreamExt;

use crate::bucket::Bucket;
use crate::keys::{Mark, RepoKey, TimeKey};
use crate::{Bus, RunKey};

/// A value and its revision, which is 0 for a key that was never written.
pub struct Stored<M> {
    pub value: Option<M>,
    pub revision: u64,
}

pub(crate) async fn read<M: Message + Default>(bucket: &Bucket, key: &str) -> Result<Stored<M>> {
    let entry = bucket.get(key).await?;
    Ok(Stored { value: entry.value.as_deref().map(M::decode).transpose()?, revision: entry.revision })
}

/// Writes a value by compare-and-set. Returns the new revision, or `None` if the key is no longer at `revision`.
pub(crate) async fn swap(bucket: &Bucket, key: &str, value: &impl Message, revision: u64) -> Result<Option<u64>> {
    bucket.write(key, value.encode_to_vec().into(), Some(revision)).await
}

/// Applies `change` by compare-and-set, and repeats it after a conflict. An unchanged value is not written.
pub(crate) async fn update<M: Message + Default + Clone + PartialEq, T>(
    bucket: &Bucket,
    key: &str,
    change: impl Fn(&mut M) -> T,
) -> Result<T> {
    update_with(bucket, key, || ready(Ok(())), move |value, ()| change(value)).await
}

async fn update_with<M: Message + Default + Clone + PartialEq, G: Future<Output = Result<F>>, F, T>(
    bucket: &Bucket,
    key: &str,
    gather: impl Fn() -> G,
    change: impl Fn(&mut M, F) -> T,
) -> Result<T> {
    loop {
        let Stored { value, revision } = read::<M>(bucket, key).await?;
        let (known, facts) = (value.unwrap_or_default(), gather().await?);
        let mut value = known.clone();
        let answer = change(&mut value, facts);
        if value == known || swap(bucket, key, &value, revision).await?.is_some() {
            return Ok(answer);
        }
    }
}

impl Bus {
    /// Returns the limits that apply now. A person may have raised `day_usd` for today.
    pub async fn limits(&self, repo: &RepoName) -> Result<Option<Limits>> {
        let today = Micros(jiff::Timestamp::now().as_microsecond()).day();
        Ok(read(&self.0.state, &RepoKey::Limits.of(repo)).await?.value.map(|stored: Limits| {
            let raised = stored.raise.filter(|raise| raise.day == today);
            Limits { day_usd: raised.map_or(stored.day_usd, |raise| raise.usd), raise: None, ..stored }
        }))
    }

    /// Returns the limits as atta.toml has set them.
    pub async fn configured_limits(&self, repo: &RepoName) -> Result<Option<Limits>> {
        let stored = read(&self.0.state, &RepoKey::Limits.of(repo)).await?.value;
        Ok(stored.map(|stored| Limits { raise: None, ..stored }))
    }

    /// Returns the configured limits that it has replaced. A new `day_usd` ends a raise.
    pub async fn set_limits(&self, repo: &RepoName, limits: &Limits) -> Result<Option<Limits>> {
        let set = |stored: &mut Limits| {
            let raise = stored.raise.filter(|_| stored.day_usd == limits.day_usd);
            let before = Limits { raise: None, ..std::mem::replace(stored, Limits { raise, ..*limits }) };
            (before != Limits::default()).then_some(before)
        };
        self.update(&RepoKey::Limits.of(repo), set).await
    }

    /// Returns false, and changes nothing, unless that day's limit is still `seen`.
    pub async fn raise_day_usd(&self, repo: &RepoName, seen: f64, raise: DayRaise) -> Result<bool> {
        let change = |stored: &mut Limits| {
            let current = stored.raise.filter(|known| known.day == raise.day).map_or(stored.day_usd, |known| known.usd);
            (current == seen).then(|| stored.raise = Some(raise)).is_some()
        };
        self.update(&RepoKey::Limits.of(repo), change).await
    }

    pub(crate) async fn update<M: Message + Default + Clone + PartialEq, T>(
        &self,
        key: &str,
        change: impl Fn(&mut M) -> T,
    ) -> Result<T> {
        update(&self.0.state, key, change).await
    }

    /// Like `update`, for a change that depends on other stored values. In each try, `gather` reads them after the key.
    pub(crate) async fn update_with<M: Message + Default + Clone + PartialEq, G: Future<Output = Result<F>>, F, T>(
        &self,
        key: &str,
        gather: impl Fn() -> G,
        change: impl Fn(&mut M, F) -> T,
    ) -> Result<T> {
        update_with(&self.0.state, key, gather, change).await
    }

    pub async fn stops(&self) -> Result<Stops> {
        Ok(read(&self.0.state, "stops").await?.value.unwrap_or_default())
    }

    pub async fn update_stops<T>(&self, change: impl Fn(&mut Stops) -> T) -> Result<T> {
        self.update("stops", change).await
    }

    pub async fn canary(&self, repo: &RepoName) -> Result<Canary> {
        Ok(read(&self.0.state, &RepoKey::Canary.of(repo)).await?.value.unwrap_or_default())
    }

    pub async fn update_canary<T>(&self, repo: &RepoName, change: impl Fn(&mut Canary) -> T) -> Result<T> {
        self.update(&RepoKey::Canary.of(repo), change).await
    }

    pub async fn observers(&self, repo: &RepoName) -> Result<Observers> {
        Ok(read(&self.0.state, &RepoKey::Observers.of(repo)).await?.value.unwrap_or_default())
    }

    pub async fn update_observers(&self, repo: &RepoName, change: impl Fn(&mut Observers)) -> Result<()> {
        self.update(&RepoKey::Observers.of(repo), change).await
    }

    pub async fn located(&self, repo: &RepoName) -> Result<atta_wire::Located> {
        Ok(read(&self.0.state, &RepoKey::Located.of(repo)).await?.value.unwrap_or_default())
    }

    pub async fn update_located(&self, repo: &RepoName, change: impl Fn(&mut atta_wire::Located)) -> Result<()> {
        self.update(&RepoKey::Located.of(repo), change).await
    }

    pub async fn pause(&self, pool: &str, agent: &str) -> Result<Stored<Pause>> {
        read(&self.0.state, &format!("pause.{pool}.{agent}")).await
    }

    /// Returns false if the pause has changed since `revision`.
    pub async fn swap_pause(&self, pause: &Pause, revision: u64) -> Result<bool> {
        Ok(swap(&self.0.state, &format!("pause.{}.{}", pause.pool, pause.agent), pause, revision).await?.is_some())
    }

    pub async fn lift_pause(&self, pool: &str, agent: &str) -> Result<()> {
        self.0.state.delete(format!("pause.{pool}.{agent}")).await
    }

    pub async fn pauses(&self) -> Result<Vec<Pause>> {
        self.all("pause.>").await
    }

    /// Returns the keys that match a subject pattern.
    pub(crate) async fn keys(&self, pattern: &str) -> Result<Vec<String>> {
        let state = self.0.state.direct()?;
        let subjects = state.stream.info_with_subjects(format!("{}{pattern}", state.prefix)).await?;
        Ok(subjects.map_ok(|(subject, _)| subject[state.prefix.len()..].to_owned()).try_collect().await?)
    }

    pub(crate) async fn all<M: Message + Default>(&self, pattern: &str) -> Result<Vec<M>> {
        let mut values = Vec::new();
        for key in self.keys(pattern).await? {
            values.extend(read(&self.0.state, &key).await?.value);
        }
        Ok(values)
    }

    /// Returns why the ticket loop cannot continue, or an empty text if it can.
    pub async fn loop_trouble(&self, repo: &RepoName) -> Result<String> {
        Ok(read(&self.0.state, &format!("trouble.{repo}")).await?.value.unwrap_or_default())
    }

    pub async fn set_loop_trouble(&self, repo: &RepoName, trouble: String) -> Result<()> {
        self.update(&format!("trouble.{repo}"), |known: &mut String| known.clone_from(&trouble)).await
    }

    /// Returns 0 for a time that was never set.
    pub async fn time(&self, key: &impl TimeKey) -> Result<i64> {
        Ok(read(&self.0.state, key.key()).await?.value.unwrap_or(0))
    }

    /// Sets a time to the result of `change`, unless that is `None`. Returns that result.
    pub async fn move_time(&self, key: &impl TimeKey, change: impl Fn(i64) -> Option<i64>) -> Result<Option<i64>> {
        self.update(key.key(), |time: &mut i64| change(*time).inspect(|new| *time = *new)).await
    }

    pub async fn is_marked(&self, mark: &Mark) -> Result<bool> {
        Ok(read::<i64>(&self.0.state, &mark.0).await?.value.is_some())
    }

    /// Returns the marks that say of any triage run that `what` has been done.
    pub async fn triage_marks(&self, repo: &RepoName, what: &str) -> Result<HashSet<Mark>> {
        Ok(self.keys(&Mark::triage(repo, &"*".into(), what).0).await?.into_iter().map(Mark).collect())
    }

    pub async fn mark(&self, mark: &Mark, now: i64) -> Result<()> {
        self.update(&mark.0, |at: &mut i64| *at = if *at == 0 { now } else { *at }).await
    }

    /// Returns the key of a ticket's run that has `earlier` runs before it. A run can start only once, so starting
    /// it claims the ticket.
    pub async fn ticket_run(&self, repo: &RepoName, ticket: &str, earlier: u32) -> Result<RunKey> {
        // The salt keeps another colony's run for the same ticket from being mistaken for ours.
        let salt = self.random_text("colony", &self.0.salt).await?;
        Ok(RunKey::new(repo, &atta_wire::digest(format!("{salt} {repo} {ticket} {earlier}"))[..10]))
    }

    /// Returns the random text under `key`. Its first reader creates it, and it never changes.
    pub(crate) async fn random_text<'a>(&self, key: &str, cache: &'a OnceLock<String>) -> Result<&'a str> {
        if let Some(text) = cache.get() {
            return Ok(text);
        }
        let create = |text: &mut String| {
            if text.is_empty() {
                *text = crate::random_id(26);
            }
            text.clone()
        };
        let text = self.update(key, create).await?;
        Ok(cache.get_or_init(|| text))
    }

    /// Returns the checks that people have accepted as unproven.
    pub async fn approvals(&self, repo: &RepoName) -> Result<Approvals> {
        Ok(read(&self.0.state, &format!("approvals.{repo}")).await?.value.unwrap_or_default())
    }

    pub async fn update_approvals(&self, repo: &RepoName, change: impl Fn(&mut Approvals)) -> Result<()> {
        self.update(&format!("approvals.{repo}"), change).await
    }

    /// Returns the name of the blob that holds a baseline.
    pub async fn baseline(&self, repo: &RepoName, key: &str) -> Result<Option<String>> {
        Ok(read(&self.0.state, &format!("baseline.{repo}.{key}")).await?.value)
    }

    pub async fn set_baseline(&self, repo: &RepoName, key: &str, blob: String) -> Result<()> {
        self.0.state.put(format!("baseline.{repo}.{key}"), blob.encode_to_vec().into()).await?;
        Ok(())
    }
}
