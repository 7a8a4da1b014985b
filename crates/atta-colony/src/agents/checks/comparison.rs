//! Runs checks on the work, and judges them by the same commands without the change. All flows use this.

use anyhow::Result;
use atta_config::{Check, Config, Full};
use atta_flow::features::checks::{Doubt, Judgement, Reference, Standard};
use atta_flow::model::CommitId;
use atta_git::Purpose;
use atta_wire::{CheckResult, CheckStatus};

use super::baseline::{Sample, Start, reference};
use super::command::{self, Tries};
use crate::agents::workspace::Workspace;

pub(crate) struct Comparison<'a> {
    pub start: Start<'a>,
    /// The results of whole checks on the start.
    pub known: &'a [CheckResult],
    /// Results of earlier work on the branch, whose passing tests must still pass.
    pub passed: &'a [CheckResult],
    /// Results of earlier work that only say what its tests are called.
    pub named: &'a [CheckResult],
    /// The names that roles gave in `output.removed_tests`.
    pub removed: &'a [String],
}

/// One check to run. Both lists of files are empty when it runs in full.
pub(crate) struct Request<'a> {
    pub check: Check<'a>,
    pub focus: Vec<String>,
    /// The test files that the change has deleted.
    pub deleted: Vec<String>,
}

/// The files in which a commit differs from an earlier one.
pub(crate) struct Touched {
    pub all: Vec<String>,
    present: Vec<String>,
    deleted_tests: Vec<String>,
}

impl Touched {
    /// `workspace` has the later commit.
    pub fn new(all: Vec<String>, workspace: &Workspace, config: &Config) -> Self {
        let (present, mut deleted_tests): (Vec<String>, Vec<String>) =
            all.iter().cloned().partition(|path| workspace.checkout.path().join(path).is_file());
        deleted_tests.retain(|path| config.checks.is_test(path));
        Self { all, present, deleted_tests }
    }

    /// Returns `None` if the check has no focused command, or that command takes none of the files.
    pub fn focused<'a>(&self, check: &Check<'a>) -> Option<Request<'a>> {
        let (focus, deleted) = (check.focus(&self.present), check.focus(&self.deleted_tests));
        (!focus.is_empty()).then(|| Request { check: check.clone(), focus, deleted })
    }
}

/// The earlier results that one check is judged by.
struct Basis {
    start: Reference,
    /// The result of the whole check, when `start` is for some files only.
    whole: Option<Reference>,
    passed: Vec<Reference>,
    named: Vec<Reference>,
}

impl Basis {
    fn reference(&self) -> Reference {
        let mut reference = self.start.clone();
        self.whole.iter().for_each(|whole| reference.add_failures(whole));
        self.passed.iter().for_each(|work| reference.add_passes(work));
        self.named.iter().for_each(|work| reference.add_names(work));
        reference
    }
}

/// Returns true if a change to these files requires the check.
pub(crate) fn concerns(check: &Check, changed: &[String]) -> bool {
    check.paths.is_none_or(|paths| changed.iter().any(|path| paths.is_match(path)))
}

impl<'a> Request<'a> {
    pub fn whole(check: Check<'a>) -> Self {
        Self { check, focus: Vec::new(), deleted: Vec::new() }
    }

    /// Returns true if this request runs every test that `result` has.
    fn covers(&self, result: &CheckResult) -> bool {
        self.focus.is_empty() || (!result.is_whole() && result.focus.iter().all(|file| self.focus.contains(file)))
    }

    fn files_at_start(&self) -> Vec<String> {
        [&self.focus[..], &self.deleted].concat()
    }
}

impl Comparison<'_> {
    /// Sets up a checkout of `commit`, and runs the checks that `choose` returns. A failure of the step is an error of
    /// type `Failure`.
    pub async fn run<'c>(
        &self,
        commit: &CommitId,
        choose: impl AsyncFnOnce(&Workspace) -> Result<Vec<Request<'c>>>,
    ) -> Result<Vec<CheckResult>> {
        let Start { attempt, config, .. } = self.start;
        let workspace = Workspace::open(attempt, Purpose::Check, commit, config).await??;
        if let Some(setup) = workspace.set_up(attempt, config).await? {
            // Set-up worked without the change, so the role has to fix it.
            return Ok(vec![setup]);
        }
        let mut tried = Vec::new();
        for request in choose(&workspace).await? {
            let basis = self.basis(&request).await?;
            let reference = basis.reference();
            let tries =
                command::try_out(attempt, &workspace, &request.check, &request.focus, self.standard(&reference));
            let tries = tries.await?;
            tried.push((request, basis, tries));
        }
        // The checks may now have to run on the start, which can then reuse this warm checkout.
        drop(workspace);
        let mut results = Vec::new();
        for (request, basis, tries) in tried {
            let judgement = self.settle(&request, basis, &tries).await?;
            let deferred = !request.focus.is_empty() && request.check.full == Full::Last;
            results.push(CheckResult { deferred, ..tries.keep(attempt, judgement).await? });
        }
        Ok(results)
    }

    fn standard<'s>(&'s self, reference: &'s Reference) -> Standard<'s> {
        Standard { reference: Some(reference), removed: self.removed, focused: false }
    }

    /// Gathers what is known without running anything.
    async fn basis(&self, request: &Request<'_>) -> Result<Basis> {
        let (attempt, check) = (self.start.attempt, &request.check);
        let load = async |results: Vec<&CheckResult>| {
            let mut references = Vec::new();
            for result in results.into_iter().filter(|result| result.name == check.name) {
                references.push(reference(attempt, Some(result)).await?);
            }
            anyhow::Ok(references)
        };
        let (mut known, passed, named) = tokio::try_join!(
            load(self.known.iter().filter(|result| result.is_whole()).collect()),
            load(self.passed.iter().filter(|result| request.covers(result)).collect()),
            load(self.named.iter().collect()),
        )?;
        let mut whole = known.pop();
        let mut start = whole.take_if(|_| request.focus.is_empty()).unwrap_or_default();
        if !start.tests().is_empty() {
            self.start.recall(check, Sample::Rerun(&[])).await?.into_iter().for_each(|later| start.rerun(later));
        }
        Ok(Basis { start, whole, passed, named })
    }

    /// Judges the tries, after running the start again where that could change the result.
    async fn settle(&self, request: &Request<'_>, mut basis: Basis, tries: &Tries) -> Result<Judgement> {
        let (check, files) = (&request.check, request.files_at_start());
        let judge = |basis: &Basis| tries.judge(self.standard(&basis.reference()));
        let mut judgement = judge(&basis);
        let result = &judgement.result;
        if self.start.attempt.stop.is_cancelled() || !result.ended || !result.rewritten.is_empty() {
            return Ok(judgement);
        }
        // Only the same command on the start shows which tests a focused command was asked to run.
        let may_be_old = result.status() == CheckStatus::Failed && basis.whole.as_ref().is_none_or(Reference::fails);
        if !files.is_empty() && (judgement.tests.is_some() || may_be_old) {
            basis.start = match self.start.recall(check, Sample::Focused(&files)).await? {
                Some(known) => known,
                None => self.start.sample(check, Sample::Focused(&files)).await?,
            };
            self.start
                .recall(check, Sample::Rerun(&files))
                .await?
                .into_iter()
                .for_each(|later| basis.start.rerun(later));
            judgement = judge(&basis);
        }
        let needs_rerun = match judgement.doubt {
            Doubt::None => false,
            Doubt::Gone => !basis.start.was_rerun(),
            // An earlier rerun would not reveal a test whose name contains today's date.
            Doubt::Renamed => true,
        };
        if needs_rerun {
            basis.start.rerun(self.start.sample(check, Sample::Rerun(&files)).await?);
            judgement = judge(&basis);
        }
        Ok(judgement)
    }
}
