//! Runs checks without the change. The results are shared through the broker.

use anyhow::Result;
use atta_config::{Check, Config, Full};
use atta_flow::checks::{Reference, Tests, unrunnable};
use atta_git::Purpose;
use atta_wire::{CheckResult, ChecksOrder, ChecksResult, Failure, FailureKind, Message, Unproven, digest};

use super::check;
use super::workspace::Workspace;
use crate::attempt::Attempt;

/// The commit that a change is compared with: the base, or the commit of the work item before.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub attempt: &'a Attempt,
    pub config: &'a Config,
    pub commit: &'a str,
}

/// Which run of one check, besides the baseline.
#[derive(Debug, Clone, Copy)]
pub(super) enum Sample<'a> {
    /// The first run of the focused command for these files.
    Focused(&'a [String]),
    /// A second run, for these files or in full, which shows the names that vary.
    Rerun(&'a [String]),
}

impl Start<'_> {
    /// Gives the results of the checks that the run may need in full. With `fresh`, which is for `doctor`, no stored
    /// result is used, and the formatter is tried too.
    pub async fn baseline(&self, order: &ChecksOrder) -> Result<Result<ChecksResult, Failure>> {
        let (key, checks) = (self.key(""), &self.config.checks);
        let _turn = self.attempt.worker.turn(format!("baseline {} {key}", self.attempt.order.repo)).await;
        let known = if order.fresh { None } else { self.stored(&key).await? };
        let evidence = if order.for_evidence { checks.for_evidence() } else { Vec::new() };
        let mut wanted = checks.all();
        wanted.retain(|check| check.full != Full::Ci || evidence.iter().any(|test| test.name == check.name));
        // The cause of an unproven result may have gone since, and a person would be asked for nothing.
        let holds = |result: &CheckResult| matches!(result.unproven(), Unproven::Unspecified | Unproven::NothingPassed);
        let (is_first, mut result) = (known.is_none(), known.unwrap_or_default());
        result.checks.retain(holds);
        let is_missing = |check: &&Check| result.checks.iter().all(|known| known.name != check.name);
        let missing: Vec<Check> = wanted.iter().filter(is_missing).cloned().collect();
        if is_first || !missing.is_empty() {
            match self.run(&missing, &[]).await? {
                Ok(fresh) => result.checks.extend(fresh),
                Err(failure) => return Ok(Err(failure)),
            }
            self.store(&key, &result).await?;
        }
        result.checks.retain(|result| wanted.iter().any(|check| check.name == result.name));
        if order.fresh {
            result.checks.extend(super::format::try_out(self.attempt, self.config).await?);
        }
        Ok(Ok(result))
    }

    /// Gives `None` if no worker has stored that sample.
    pub async fn recall(&self, check: &Check<'_>, sample: Sample<'_>) -> Result<Option<Reference>> {
        match self.stored(&self.sample_key(check, sample)).await? {
            Some(result) => Ok(Some(reference(self.attempt, result.checks.first()).await?)),
            None => Ok(None),
        }
    }

    /// Runs the check now. The reference is empty if this commit has none of the files.
    pub async fn sample(&self, check: &Check<'_>, sample: Sample<'_>) -> Result<Reference> {
        let (Sample::Focused(focus) | Sample::Rerun(focus)) = sample;
        let result = ChecksResult { checks: self.run(std::slice::from_ref(check), focus).await?? };
        if result.checks.iter().all(|check| check.unproven() == Unproven::Unspecified) {
            self.store(&self.sample_key(check, sample), &result).await?;
        }
        reference(self.attempt, result.checks.first()).await
    }

    /// With a `focus`, the checks run only for those of its files that this commit has.
    pub async fn run(&self, checks: &[Check<'_>], focus: &[String]) -> Result<Result<Vec<CheckResult>, Failure>> {
        let workspace = match Workspace::open(self.attempt, Purpose::Check, self.commit, self.config).await? {
            Ok(workspace) => workspace,
            Err(failure) => return Ok(Err(failure)),
        };
        if let Some(setup) = workspace.set_up(self.attempt, self.config).await? {
            let message = format!("set-up (`{}`) failed: {}\n{}", setup.command, setup.detail, setup.tail);
            return Ok(Err(Failure::new(FailureKind::Setup, message.trim_end())));
        }
        let mut results = Vec::new();
        for check in checks {
            let dir = workspace.checkout.path().join(check.dir);
            let files: Vec<String> = focus.iter().filter(|file| dir.join(file).exists()).cloned().collect();
            if focus.is_empty() || !files.is_empty() {
                results.push(check::run(self.attempt, &workspace, check, &files).await?);
            }
        }
        Ok(Ok(results))
    }

    fn sample_key(&self, check: &Check, sample: Sample) -> String {
        self.key(&format!("{} {:?} {sample:?}", check.name, check.focused))
    }

    /// The key has the pool, because what fails for want of a tool must be tried again where the tool is.
    fn key(&self, sample: &str) -> String {
        let (base, checks) = (&self.attempt.base, &self.config.checks);
        let commands = checks.setup().into_iter().chain(checks.all());
        let commands: Vec<_> =
            commands.map(|check| (check.name, check.run, check.dir, check.junit, check.full, check.services)).collect();
        let given = (&checks.copy, &checks.setup_env, &checks.setup_files);
        let surroundings = (&self.attempt.worker.settings.pool, &self.config.sandbox, given);
        let tree = (self.commit, base.lfs_content, &base.tags, &base.refs);
        digest(format!("{tree:?} {surroundings:?} {commands:?} {sample}"))
    }

    async fn stored(&self, key: &str) -> Result<Option<ChecksResult>> {
        let bus = &self.attempt.worker.bus;
        let Some(blob) = bus.baseline(&self.attempt.order.repo, key).await? else { return Ok(None) };
        Ok(Some(ChecksResult::decode(bus.blob(&blob).await?.as_slice())?))
    }

    async fn store(&self, key: &str, result: &ChecksResult) -> Result<()> {
        if unrunnable(result).is_none() && !self.attempt.stop.is_cancelled() {
            let blob = self.attempt.keep(&result.encode_to_vec()).await?;
            self.attempt.worker.bus.set_baseline(&self.attempt.order.repo, key, blob).await?;
        }
        Ok(())
    }
}

/// The tests of a result's report. They are empty if it has none.
pub(super) async fn tests_of(attempt: &Attempt, result: &CheckResult) -> Result<Tests> {
    match result.tests.as_str() {
        "" => Ok(Tests::default()),
        blob => Ok(serde_json::from_slice(&attempt.worker.bus.blob(blob).await?)?),
    }
}

pub(super) async fn reference(attempt: &Attempt, result: Option<&CheckResult>) -> Result<Reference> {
    let Some(result) = result else { return Ok(Reference::default()) };
    Ok(Reference::new(result, tests_of(attempt, result).await?))
}
