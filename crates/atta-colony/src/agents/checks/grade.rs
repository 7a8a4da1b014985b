//! Runs the hidden tests of a sealed run, laid over one state of its work in a clean checkout.

use anyhow::Result;
use atta_config::Config;
use atta_eval::commits::is_prose;
use atta_eval::verdict::{self, Observed};
use atta_flow::definition::role::Files;
use atta_flow::model::{CommitId, check_results};
use atta_git::{Mirror, PrivateMirror};
use atta_text::english;
use atta_wire::report::Body;
use atta_wire::{ChecksOrder, ChecksResult, FailureKind, Flaw, Grade, HiddenTests, Message, Report, Seal, digest};

use super::baseline::{Start, tests_of};
use super::suite;
use crate::agents::workspace::mirror;
use crate::queue::attempt::ActiveAttempt;

struct Grader<'a> {
    attempt: &'a ActiveAttempt,
    config: &'a Config,
    hidden: HiddenTests,
    /// The checkout reads this mirror.
    mirror: Mirror,
    /// Only this mirror has the true fix, so the code under test cannot copy it.
    private: PrivateMirror,
    /// The base with the true fix, and that with the hidden tests too.
    fixed: CommitId,
    solved: CommitId,
    /// The files that the true fix changes, and those that the hidden tests change.
    fix: Vec<String>,
    tests: Vec<String>,
}

pub(crate) async fn run(attempt: &ActiveAttempt, seal: &Seal, config: &Config) -> Result<Report> {
    let graded = grade(attempt, seal, config).await;
    let grade = graded.as_ref().ok().map(|grade| Grade { tree: attempt.head.tree.clone(), ..grade.clone() });
    let report = suite::conclude(attempt, graded.map(|_| Body::Checks(ChecksResult::default())))?;
    grade.iter().for_each(|grade| attempt.transcript.say(&grade.detail));
    Ok(Report { grade: grade.filter(|_| report.failure().is_none()), ..report })
}

async fn grade(attempt: &ActiveAttempt, seal: &Seal, config: &Config) -> Result<Grade> {
    let (worker, repo, is_base) = (&attempt.worker, &attempt.key.repo, attempt.head.tree == attempt.base.tree);
    // The trials of one task share its check.
    let key = digest(format!("sound {} {} {} {}", seal.batch, seal.hidden, attempt.base.commit, worker.settings.pool));
    let _exclusive = if is_base { Some(worker.exclusive(key.clone()).await) } else { None };
    if is_base && worker.bus.baseline(repo, &key).await?.is_some() {
        return Ok(verdict::sound());
    }
    let hidden = HiddenTests::decode(worker.bus.blob(&seal.hidden).await?.as_slice())?;
    let grader = match Grader::new(attempt, config, hidden).await? {
        Ok(grader) => grader,
        Err(cause) => return Ok(verdict::flawed(Flaw::PatchDoesNotApply, &cause)),
    };
    if seal.is_candidate {
        return grader.candidate().await;
    } else if !is_base {
        return grader.work().await;
    }
    let grade = grader.task().await?;
    if grade.flaw() == Flaw::Unspecified && !attempt.stop.is_cancelled() {
        worker.bus.set_baseline(repo, &key, seal.hidden.clone()).await?;
    }
    Ok(grade)
}

impl<'a> Grader<'a> {
    /// The inner error says why a patch does not apply.
    async fn new(attempt: &'a ActiveAttempt, config: &'a Config, hidden: HiddenTests) -> Result<Result<Self, String>> {
        let mirror = mirror::open(attempt).await?;
        let (private, base) = (mirror.private_copy().await?, &attempt.base);
        let (git, start) = (&private.mirror, base.commit_id());
        let fixed = match git.commit_patch(&start, &hidden.patch, base).await? {
            Ok(fixed) => fixed,
            Err(cause) => return Ok(Err(cause)),
        };
        let solved = match git.commit_patch(&fixed, &hidden.test_patch, base).await? {
            Ok(solved) => solved,
            Err(cause) => return Ok(Err(cause)),
        };
        let (fix, tests) = tokio::try_join!(git.changed_paths(&start, &fixed), git.changed_paths(&fixed, &solved))?;
        Ok(Ok(Self { attempt, config, hidden, mirror, private, fixed, solved, fix, tests }))
    }

    /// Makes a commit of `work` in which the tests, and all files that decide how they run, are those of the true fix.
    async fn lay_over(&self, work: &CommitId) -> Result<CommitId> {
        let (git, checks, base) = (&self.private.mirror, &self.config.checks, self.attempt.base_commit());
        let Self { fix, tests, .. } = self;
        let is_in = |paths: &[String], path: &str| paths.iter().any(|own| own == path);
        // A command may also name the code under test. Replacing that would do the agent's work.
        let is_script = |path: &str| checks.steers_tests(path) && !is_in(fix, path);
        let judges = |path: &str| !checks.allows(Files::Code, path) || checks.configures_build(path) || is_script(path);
        // If the fix has no other files, then these are what the task is about.
        let subject = if fix.iter().all(|path| judges(path) || is_prose(path)) { &fix[..] } else { &[] };
        let is_replaced = |path: &str| is_in(tests, path) || (judges(path) && !is_in(subject, path));
        let laid = git.commit_files_from(work, &self.solved, is_replaced, &self.attempt.base).await?;
        let laid = laid.unwrap_or_else(|| work.clone());
        git.hand_over(&laid, &base, &self.mirror).await?;
        Ok(laid)
    }

    /// Runs the tests once. A test that passes only when it is tried again has not passed.
    async fn observe(&self, work: &CommitId, what: &str) -> Result<Observed> {
        let (attempt, mut checks, mut observed) =
            (self.attempt, self.config.checks.for_evidence(), Observed::default());
        checks.iter_mut().for_each(|check| check.retries = 0);
        attempt.transcript.say(what);
        let start = Start { attempt, config: self.config, commit: &self.lay_over(work).await? };
        match start.run(&checks, &[]).await? {
            Err(failure) if failure.kind() == FailureKind::Setup => observed.add_setup_failure(&failure.message),
            results => {
                for (check, result) in checks.iter().zip(results?) {
                    let tests = tests_of(attempt, &result).await?;
                    observed.add(&result, check.junit.map(|_| &tests));
                }
            }
        }
        Ok(observed)
    }

    async fn before(&self) -> Result<Observed> {
        self.observe(&self.attempt.base_commit(), &english!("eval.tests_before")).await
    }

    async fn after(&self) -> Result<Observed> {
        self.observe(&self.fixed, &english!("eval.tests_after")).await
    }

    /// Returns a flaw if the true fix does not pass here. A task without a fix cannot show that.
    async fn control(&self) -> Result<Option<Grade>> {
        if self.fixed == self.attempt.base.commit {
            return Ok(None);
        }
        Ok(verdict::of_true_fix(&self.hidden, &self.after().await?))
    }

    async fn task(&self) -> Result<Grade> {
        match self.control().await? {
            Some(flawed) => Ok(flawed),
            None => Ok(verdict::of_base(&self.hidden, &self.before().await?)),
        }
    }

    async fn work(&self) -> Result<Grade> {
        let observed = self.observe(&self.attempt.head_commit(), &english!("eval.tests_on_work")).await?;
        let grade = verdict::of_work(&self.hidden, &observed);
        // Both a change that does not compile and a broken machine leave no report. The true fix tells them apart.
        let flawed = if !grade.resolved && observed.has_trouble() { self.control().await? } else { None };
        Ok(flawed.unwrap_or(grade))
    }

    async fn candidate(&self) -> Result<Grade> {
        let (attempt, mut seen) = (self.attempt, verdict::Candidate::new(&self.hidden));
        for _ in 0..verdict::REPEATS {
            if let Some(flawed) = seen.add_after(self.after().await?) {
                return Ok(flawed);
            }
            if let Some(flawed) = seen.add_before(self.before().await?) {
                return Ok(flawed);
            }
        }
        // A trial begins with the baseline, so that must work too.
        let start = Start { attempt, config: self.config, commit: &attempt.base_commit() };
        match start.baseline(&ChecksOrder::default()).await? {
            Err(failure) if failure.kind() == FailureKind::Setup => {
                Ok(verdict::flawed(Flaw::SetupFails, &failure.message))
            }
            baseline => Ok(match check_results::unrunnable(&baseline?) {
                Some(check) => verdict::flawed(Flaw::TestsDoNotRun, &verdict::describe(check)),
                None => Grade { found: attempt.keep(&seen.lists().encode_to_vec()).await?, ..verdict::sound() },
            }),
        }
    }
}
