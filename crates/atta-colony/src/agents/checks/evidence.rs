//! Takes evidence: runs the tests without a change and with it.

use anyhow::Result;
use atta_config::{Check, Config, Full};
use atta_flow::features::evidence;
use atta_flow::features::evidence::Take;
use atta_flow::model::{CommitId, StepOutcome};
use atta_flow::runner::Outcome;
use atta_git::Mirror;
use atta_text::{english, some_of};
use atta_wire::report::Body;
use atta_wire::{CheckResult, EvidenceOrder, EvidencePhase, Judged, LintFinding, Proof, ProofKind, Report};

use super::authors_tests::AuthorsTests;
use super::baseline::{Start, tests_of};
use super::comparison::{Comparison, Request, Touched, concerns};
use super::lint::Linters;
use super::{steps, suite};
use crate::agents::workspace::{Workspace, mirror};
use crate::queue::attempt::ActiveAttempt;

struct EvidenceRun<'a> {
    attempt: &'a ActiveAttempt,
    order: &'a EvidenceOrder,
    config: &'a Config,
    mirror: Mirror,
    /// The checks whose tests count as evidence. The other checks only have to pass in the end.
    tests: Vec<Check<'a>>,
    /// The commit without the change and without its tests, and the checks on it.
    first: CommitId,
    start: Vec<CheckResult>,
}

pub(crate) async fn take(attempt: &ActiveAttempt, order: &EvidenceOrder, config: &Config) -> Result<Report> {
    let mut run = EvidenceRun {
        attempt,
        order,
        config,
        mirror: mirror::open(attempt).await?,
        tests: config.checks.for_evidence(),
        first: if evidence::starts_from_base(order.phase()) {
            attempt.base_commit()
        } else {
            attempt.parent().commit_id()
        },
        start: order.start.clone(),
    };
    if let Some(proved) = order.proved.as_ref().filter(|proved| !run.mirror.has(&proved.commit_id())) {
        run.mirror.import_checkpoint(&proved.commit_id(), &attempt.pack_of(proved).await?).await?;
    }
    suite::conclude(attempt, run.judge().await.map(Body::Judged))
}

impl EvidenceRun<'_> {
    async fn judge(&mut self) -> Result<Judged> {
        let attempt = self.attempt;
        let is_current = |proof: &Proof| proof.after == attempt.head.tree;
        let proved = self.order.proved.as_ref().is_some_and(|proved| proved.tree == attempt.head.tree);
        if self.order.phase() == EvidencePhase::Steps {
            return self.steps_without_the_change().await;
        }
        let has_results = !self.order.latest.is_empty() || self.config.checks.all().is_empty();
        if proved && has_results && self.order.proofs.iter().all(is_current) {
            return Ok(StepOutcome::Pass.with(english!("worker.evidence_is_current")));
        }
        self.start = self.start().renew(&self.start).await?;
        // A stored baseline may lack a check, such as one that is left to CI.
        let known = |check: &Check| {
            self.start.iter().any(|result| result.name == check.name && result.ended && result.is_whole())
        };
        let unknown: Vec<Check> = self.tests.iter().filter(|check| !known(check)).cloned().collect();
        if !unknown.is_empty() {
            let results = self.start().run(&unknown, &[]).await??;
            self.start.extend(results);
        }
        let counted = self.start.iter().filter(|result| self.tests.iter().any(|check| check.name == result.name));
        let start = self.load(&counted.cloned().collect::<Vec<_>>()).await?;
        match self.order.phase() {
            EvidencePhase::Before => {
                let (now, mut claim) = (self.without_the_change().await?, self.order.proofs[0].clone());
                if claim.kind() == ProofKind::Linted {
                    self.linters().confirm(&mut claim.findings, &self.first).await?;
                }
                Ok(evidence::before(&claim, &start, &now))
            }
            EvidencePhase::After if self.changes_nothing().await? => {
                Ok(Judged { objects: true, ..StepOutcome::Fail.with(english!("worker.only_tests_changed")) })
            }
            EvidencePhase::After => {
                let before = self.order.proofs.first().map_or(&[][..], |proof| &proof.before);
                self.with_the_change(&self.order.proofs, &start, before, None).await
            }
            EvidencePhase::Again | EvidencePhase::Steps | EvidencePhase::Unspecified => self.again(&start).await,
        }
    }

    async fn steps_without_the_change(&self) -> Result<Judged> {
        let proof = self.order.proofs.first();
        let seen = match proof.and_then(|proof| proof.steps.as_ref()) {
            Some(own) => Some(steps::run(self.attempt, self.config, &self.first, own).await?),
            None => None,
        };
        Ok(evidence::steps_before(proof, seen))
    }

    async fn changes_nothing(&self) -> Result<bool> {
        let changed = self.changed().await?;
        let tests_suffice = self.order.proofs.iter().all(|proof| evidence::needs_no_new_test(proof.kind()));
        let (from, head) = (self.proved(), self.attempt.head_commit());
        Ok(changed.is_empty() || (!tests_suffice && self.authors_tests().are_all_of(&changed, &from, &head).await?))
    }

    async fn again(&self, base: &Take) -> Result<Judged> {
        let (mut proofs, mut doubt) = (self.order.proofs.clone(), None);
        let proved_apart = proofs.windows(2).any(|pair| pair[0].after != pair[1].after);
        let (from, head) = (self.proved(), self.attempt.head_commit());
        if proved_apart || self.authors_tests().differ(&self.changed().await?, &from, &head).await? {
            let without = self.without_the_change().await?;
            match evidence::still_red(&proofs, &self.order.retired, &without) {
                Ok(renewed) => proofs = renewed,
                Err(cause) => return Ok(Judged { objects: true, ..StepOutcome::Fail.with(cause) }),
            }
            for proof in proofs.iter().filter(|proof| !without.shows(proof, Outcome::Failed)) {
                if doubt.is_none() && !self.passes_as_written(proof).await? {
                    doubt = Some(english!("worker.tests_rewritten", tests = some_of(&proof.tests)));
                }
            }
        }
        self.with_the_change(&proofs, base, &self.order.latest, doubt).await
    }

    /// Runs a proof's tests as they were first written. A test that does not load on the base cannot show there whether
    /// it has been weakened.
    async fn passes_as_written(&self, proof: &Proof) -> Result<bool> {
        let (head, written) = (self.attempt.head_commit(), proof.commit_id());
        if !self.mirror.has(&written) && !self.mirror.contains(&head, &written).await {
            return Ok(false);
        }
        Ok(match self.authors_tests().graft(&head, &written).await? {
            Some(grafted) => self.run(&grafted, &self.tests, &[]).await?.shows(proof, Outcome::Passed),
            None => true,
        })
    }

    /// Returns the last commit that was proved.
    fn proved(&self) -> CommitId {
        self.order.proved.clone().unwrap_or_else(|| self.attempt.parent()).commit_id()
    }

    /// Runs the author's current tests on the commit without the change.
    async fn without_the_change(&self) -> Result<Take> {
        let grafted = self.authors_tests().graft(&self.first, &self.attempt.head_commit()).await?;
        self.run(grafted.as_ref().unwrap_or(&self.first), &self.tests, &[]).await
    }

    /// The tests that pass in `passed` must still pass.
    async fn with_the_change(
        &self,
        proofs: &[Proof],
        start: &Take,
        passed: &[CheckResult],
        doubt: Option<String>,
    ) -> Result<Judged> {
        let (head, checks) = (&self.attempt.head, &self.config.checks);
        let all_changed = self.mirror.changed_paths(&self.attempt.base_commit(), &head.commit_id()).await?;
        let concerned = |check: &Check| {
            self.tests.iter().any(|test| test.name == check.name)
                || (check.full != Full::Ci && concerns(check, &all_changed))
        };
        let concerned: Vec<Check> = checks.all().into_iter().filter(concerned).collect();
        let verdict = |take: &Take| evidence::after(proofs, start, take, &head.tree);
        let mut judged = verdict(&self.run(&self.attempt.head_commit(), &concerned, passed).await?);
        for own in judged.proofs.iter_mut().filter_map(|proof| proof.steps.as_mut()) {
            own.after = Some(steps::run(self.attempt, self.config, &head.commit_id(), own).await?);
        }
        judged = evidence::steps_after(judged);
        if StepOutcome::of(&judged) != StepOutcome::Pass {
            return Ok(judged);
        }
        let findings = Vec::from_iter(proofs.iter().flat_map(|proof| proof.findings.clone()));
        if let Some(cause) = self.linters().objection(&findings, &head.commit_id()).await? {
            return Ok(Judged { objects: true, checks: judged.checks, ..StepOutcome::Fail.with(cause) });
        }
        // The whole check runs later, if the focused commands have left it out.
        let is_put_off = |check: &&Check| {
            check.full == Full::Last
                && concerns(check, &all_changed)
                && judged.checks.iter().all(|result| result.name != check.name)
        };
        let put_off = |check| CheckResult { deferred: true, ..suite::skipped(check, english!("worker.put_off")) };
        let put_off = Vec::from_iter(self.tests.iter().filter(is_put_off).map(put_off));
        judged.checks.extend(put_off);

        let (mut added_tests, mut changed): (Vec<String>, Vec<String>) =
            self.changed().await?.into_iter().partition(|path| checks.is_test(path));
        let mut doubt = self.tampering(&changed).await.or(self.silencing(&findings).await?).or(doubt);
        changed.retain(|path| checks.steers_tests(path));
        // A test file can change how the others run, so the author's tests must pass without the implementer's.
        let authors = self.authors_tests();
        changed.extend(added_tests.extract_if(.., |path| !authors.has_file(path)));
        let steers = |path: &str| changed.iter().any(|own| own == path);
        if let Some(plain) =
            self.mirror.commit_files_from(&head.commit_id(), &self.proved(), steers, &self.attempt.base).await?
            && StepOutcome::of(&verdict(&self.run(&plain, &self.tests, passed).await?)) != StepOutcome::Pass
        {
            doubt = Some(english!("worker.tests_need_changes", changed = some_of(&changed)));
        }
        if let Some(doubt) = doubt {
            judged.proofs.iter_mut().for_each(|proof| proof.doubt.clone_from(&doubt));
            (judged.outcome, judged.summary) =
                (StepOutcome::Doubtful.to_string(), english!("worker.could_be_forged", doubt));
        }
        Ok(judged)
    }

    /// Returns the paths changed since the last proved commit, except those that came with a merge of the base.
    async fn changed(&self) -> Result<Vec<String>> {
        let (head, parent) = (&self.attempt.head_commit(), self.proved());
        let own =
            std::collections::BTreeSet::from_iter(self.mirror.changed_paths(&self.attempt.base_commit(), head).await?);
        Ok(self.mirror.changed_paths(&parent, head).await?.into_iter().filter(|path| own.contains(path)).collect())
    }

    async fn tampering(&self, changed: &[String]) -> Option<String> {
        let reports: Vec<&str> = self.tests.iter().filter_map(|check| check.junit?.rsplit('/').next()).collect();
        let (parent, head) = (self.proved(), self.attempt.head_commit());
        for path in changed
            .iter()
            .filter(|path| ![".md", ".rst", ".txt", ".gitignore"].iter().any(|ending| path.ends_with(ending)))
        {
            let (old, new) = tokio::join!(self.mirror.text_of(&parent, path), self.mirror.text_of(&head, path));
            if evidence::tampers(&old, &new, &reports) {
                return Some(english!("worker.refers_to_runner", path));
            }
        }
        None
    }

    /// A linter is also silent about code that it is told to skip, or that has moved to another file.
    async fn silencing(&self, findings: &[LintFinding]) -> Result<Option<String>> {
        if findings.is_empty() {
            return Ok(None);
        }
        let (parent, head) = (self.proved(), self.attempt.head_commit());
        for path in &self.changed().await? {
            let (old, new) = tokio::join!(self.mirror.text_of(&parent, path), self.mirror.text_of(&head, path));
            let has_left = new.is_empty() && findings.iter().any(|finding| finding.file == *path);
            if has_left || evidence::lint::could_silence(path, &old, &new) {
                return Ok(Some(english!("evidence.could_silence", path)));
            }
        }
        Ok(None)
    }

    fn linters(&self) -> Linters<'_> {
        Linters { attempt: self.attempt, config: self.config }
    }

    fn authors_tests(&self) -> AuthorsTests<'_> {
        let owners = self.order.test_owners.clone().unwrap_or_default();
        AuthorsTests { mirror: &self.mirror, config: self.config, owners, base: &self.attempt.base }
    }

    /// Chooses the focused commands, if they run all the author's tests. Of the other checks with tests, those that have
    /// a focused command are left out.
    fn requests<'c>(&self, checks: &[Check<'c>], touched: &Touched) -> Vec<Request<'c>> {
        let is_focused_on =
            |path: &String| self.tests.iter().any(|check| !check.focus(std::slice::from_ref(path)).is_empty());
        let mut sources = self.order.test_owners.iter().flat_map(|owners| &owners.sources);
        let has_focus = self.order.focused
            && self.tests.iter().any(|check| touched.focused(check).is_some())
            && sources.all(|path| !touched.all.contains(path) || is_focused_on(path));
        let request = |check: &Check<'c>| {
            // A proof's tests may be in any file if it was taken with the whole command.
            let mut before = self.order.proofs.iter().flat_map(|proof| &proof.before);
            if !has_focus || check.focused.is_none() || before.any(|own| own.name == check.name && own.is_whole()) {
                return Some(Request::whole(check.clone()));
            }
            let has_tests = self.tests.iter().any(|test| test.name == check.name);
            touched.focused(check).or_else(|| (!has_tests).then(|| Request::whole(check.clone())))
        };
        checks.iter().filter_map(request).collect()
    }

    fn start(&self) -> Start<'_> {
        Start { attempt: self.attempt, config: self.config, commit: &self.first }
    }

    async fn run(&self, commit: &CommitId, checks: &[Check<'_>], passed: &[CheckResult]) -> Result<Take> {
        let named: Vec<CheckResult> = self.order.proofs.iter().flat_map(|proof| proof.before.clone()).collect();
        let (known, removed) = (&self.start, &self.order.removed_tests);
        let comparison = Comparison { start: self.start(), known, passed, named: &named, removed };
        let changed = self.mirror.changed_paths(&self.first, commit).await?;
        let choose =
            async |workspace: &Workspace| Ok(self.requests(checks, &Touched::new(changed, workspace, self.config)));
        self.load(&comparison.run(commit, choose).await?).await
    }

    async fn load(&self, results: &[CheckResult]) -> Result<Take> {
        let mut take = Take::default();
        for result in results {
            let output =
                if result.log.is_empty() { Vec::new() } else { self.attempt.worker.bus.blob(&result.log).await? };
            take.add(result.clone(), tests_of(self.attempt, result).await?, &atta_text::decode_lossy(&output));
        }
        Ok(take)
    }
}
