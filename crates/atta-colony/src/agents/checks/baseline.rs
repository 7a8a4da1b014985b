//! Runs checks without the change. The results are shared through the broker.

use anyhow::Result;
use atta_config::{Check, Config, Full};
use atta_flow::features::checks::{Reference, Tests};
use atta_flow::model::CommitId;
use atta_flow::model::check_results::{makes_a_run_wait, unrunnable};
use atta_git::Purpose;
use atta_text::english;
use atta_wire::{CheckResult, ChecksOrder, ChecksResult, Failure, FailureKind, Message, digest};
use futures_util::future::try_join_all;

use super::command;
use crate::agents::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

/// The commit that a change is compared with: the base, or the commit of the work item before.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    pub attempt: &'a ActiveAttempt,
    pub config: &'a Config,
    pub commit: &'a CommitId,
}

/// A run of one check that is not part of the baseline.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Sample<'a> {
    /// The first run of the focused command for these files.
    Focused(&'a [String]),
    /// A second run, for these files or in full, which shows the names that vary.
    Rerun(&'a [String]),
}

impl Start<'_> {
    /// Returns the results of the checks that the run may need in full. With `fresh`, which is for `doctor`, no stored
    /// result is used, and the formatter is tried too.
    pub async fn baseline(&self, order: &ChecksOrder) -> Result<Result<ChecksResult, Failure>> {
        let (checks, setup_key) = (&self.config.checks, self.key(""));
        let _exclusive =
            self.attempt.worker.exclusive(format!("baseline {} {setup_key}", self.attempt.order.repo)).await;
        let evidence = if order.for_evidence { checks.for_evidence() } else { Vec::new() };
        let mut wanted = checks.all();
        wanted.retain(|check| check.full != Full::Ci || evidence.iter().any(|test| test.name == check.name));
        let (mut result, mut missing) = (ChecksResult::default(), Vec::new());
        let known = try_join_all(wanted.iter().map(|check| self.stored(self.check_key(check, None)))).await?;
        for (check, known) in wanted.iter().zip(known) {
            match known.filter(|_| !order.fresh) {
                Some(known) => result.checks.extend(known.checks),
                None => missing.push(check.clone()),
            }
        }
        let only_setup = wanted.is_empty() && (order.fresh || self.stored(setup_key.clone()).await?.is_none());
        if only_setup || !missing.is_empty() {
            let fresh = match self.run(&missing, &[]).await? {
                Ok(fresh) => fresh,
                Err(failure) => return Ok(Err(failure)),
            };
            if only_setup {
                self.store(setup_key, &[]).await?;
            }
            for (check, own) in missing.iter().zip(fresh.chunks(1)) {
                self.store(self.check_key(check, None), own).await?;
            }
            result.checks.extend(fresh);
        }
        if order.fresh {
            result.checks.extend(super::format::try_out(self.attempt, self.config).await?);
        }
        Ok(Ok(result))
    }

    /// Returns the run's results on this commit. A check runs again if its output has expired, as it has when an old
    /// run is continued.
    pub async fn renew(&self, known: &[CheckResult]) -> Result<Vec<CheckResult>> {
        let (checks, mut results) = (self.config.checks.all(), Vec::new());
        for result in known {
            let check = checks.iter().find(|check| check.name == result.name);
            let (Some(check), false) = (check, self.has_output(result).await?) else {
                results.push(result.clone());
                continue;
            };
            match self.stored(self.check_key(check, None)).await? {
                Some(stored) => results.extend(stored.checks),
                None => {
                    let fresh = self.run(std::slice::from_ref(check), &[]).await??;
                    self.store(self.check_key(check, None), &fresh).await?;
                    results.extend(fresh);
                }
            }
        }
        Ok(results)
    }

    async fn has_output(&self, result: &CheckResult) -> Result<bool> {
        let names = [&result.log, &result.tests].into_iter().filter(|name| !name.is_empty());
        Ok(!try_join_all(names.map(|name| self.attempt.worker.bus.has_blob(name))).await?.contains(&false))
    }

    /// Returns `None` if no worker has stored that sample.
    pub async fn recall(&self, check: &Check<'_>, sample: Sample<'_>) -> Result<Option<Reference>> {
        match self.stored(self.check_key(check, Some(sample))).await? {
            Some(result) => Ok(Some(reference(self.attempt, result.checks.first()).await?)),
            None => Ok(None),
        }
    }

    /// Runs the check now. The reference is empty if this commit has none of the files.
    pub async fn sample(&self, check: &Check<'_>, sample: Sample<'_>) -> Result<Reference> {
        let (Sample::Focused(focus) | Sample::Rerun(focus)) = sample;
        let results = self.run(std::slice::from_ref(check), focus).await??;
        self.store(self.check_key(check, Some(sample)), &results).await?;
        reference(self.attempt, results.first()).await
    }

    /// With a `focus`, the checks run only for those of its files that this commit has.
    pub async fn run(&self, checks: &[Check<'_>], focus: &[String]) -> Result<Result<Vec<CheckResult>, Failure>> {
        let workspace = match Workspace::open(self.attempt, Purpose::Check, self.commit, self.config).await? {
            Ok(workspace) => workspace,
            Err(failure) => return Ok(Err(failure)),
        };
        if let Some(setup) = workspace.set_up(self.attempt, self.config).await? {
            let message =
                english!("worker.setup_failed", command = setup.command, detail = setup.detail, tail = setup.tail);
            return Ok(Err(Failure::new(FailureKind::Setup, message.trim_end())));
        }
        let mut results = Vec::new();
        for check in checks {
            let dir = workspace.checkout.path().join(check.dir);
            let files: Vec<String> = focus.iter().filter(|file| dir.join(file).exists()).cloned().collect();
            if focus.is_empty() || !files.is_empty() {
                results.push(command::run(self.attempt, &workspace, check, &files).await?);
            }
        }
        Ok(Ok(results))
    }

    /// Each check has a key of its own, so a change to the linter's command does not run the whole suite again.
    fn check_key(&self, check: &Check, sample: Option<Sample>) -> String {
        let sample = sample.map(|sample| (sample, check.focused));
        self.key(&format!("{:?}", (check.name, check.run, check.dir, check.junit, &check.services, sample)))
    }

    /// The key includes the pool, because a check that fails without a tool may pass in a pool that has the tool.
    fn key(&self, check: &str) -> String {
        let (base, checks) = (&self.attempt.base, &self.config.checks);
        let setup = (checks.setup().map(|setup| setup.run), &checks.copy, &checks.setup_env, &checks.setup_files);
        let surroundings = (&self.attempt.worker.settings.pool, &self.config.sandbox);
        // The key is stored, and `CommitId` has another debug form than its text.
        let tree = (self.commit.as_str(), base.lfs_content, &base.tags, &base.refs);
        digest(format!("{tree:?} {surroundings:?} {setup:?} {check}"))
    }

    /// Returns a stored result, unless it could not run or would make a run wait. The cause of that may be gone.
    async fn stored(&self, key: String) -> Result<Option<ChecksResult>> {
        let bus = &self.attempt.worker.bus;
        let Some(blob) = bus.baseline(&self.attempt.key.repo, &key).await? else { return Ok(None) };
        let Some(bytes) = bus.blob_if_kept(&blob).await? else { return Ok(None) };
        let result = ChecksResult::decode(bytes.as_slice())?;
        let is_whole = !try_join_all(result.checks.iter().map(|check| self.has_output(check))).await?.contains(&false);
        Ok((is_whole && unrunnable(&result).is_none() && !result.checks.iter().any(makes_a_run_wait)).then_some(result))
    }

    async fn store(&self, key: String, results: &[CheckResult]) -> Result<()> {
        if !self.attempt.stop.is_cancelled() {
            let blob = self.attempt.keep(&ChecksResult { checks: results.to_vec() }.encode_to_vec()).await?;
            self.attempt.worker.bus.set_baseline(&self.attempt.key.repo, &key, blob).await?;
        }
        Ok(())
    }
}

/// Returns the tests in a result's report, or none if it has no report.
pub(crate) async fn tests_of(attempt: &ActiveAttempt, result: &CheckResult) -> Result<Tests> {
    match result.tests.as_str() {
        "" => Ok(Tests::default()),
        blob => Ok(serde_json::from_slice(&attempt.worker.bus.blob(blob).await?)?),
    }
}

pub(crate) async fn reference(attempt: &ActiveAttempt, result: Option<&CheckResult>) -> Result<Reference> {
    let Some(result) = result else { return Ok(Reference::default()) };
    Ok(Reference::new(result, tests_of(attempt, result).await?))
}
