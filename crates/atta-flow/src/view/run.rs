//! A run as JSON. Scripts rely on these shapes: add fields, never rename or remove them.

use atta_text::english;
use atta_wire::{Finding, State, Summary};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::pairs::{FileView, PairView, ScriptView};
use super::refusal::RefusalView;
use super::usage::Breakdown;
use crate::features::acceptance;
use crate::features::acceptance::CriterionView;
use crate::features::investigation::Ending;
use crate::model::{HaltReason, Job, Micros, PullOutcome, StepPath};
use crate::run::{Attempt, HumanAction, Position, RoundPart, Run};

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunView {
    pub id: String,
    pub repo: String,
    pub flow: String,
    pub track: String,
    pub title: String,
    pub state: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub question: Option<String>,
    pub choices: Vec<String>,
    /// True if the run's question accepts an answer in words.
    pub takes_text: bool,
    /// How often the run has halted. A reply that names this number cannot answer a later question.
    pub halts: u32,
    /// Is true if the flow has come to an end, so that a resume must name a step.
    #[serde(skip)]
    pub is_at_end: bool,
    pub acts: Vec<ActView>,
    pub waiting_for: Option<SleepView>,
    pub withheld: Vec<String>,
    pub base: String,
    pub base_commit: String,
    pub branch: Option<String>,
    /// Is true if `branch` is the side branch of an unfinished work item.
    #[serde(skip)]
    pub on_side_branch: bool,
    pub commit: Option<String>,
    pub pr_url: Option<String>,
    pub pr_outcome: Option<&'static str>,
    pub ticket_url: Option<String>,
    pub release: String,
    pub report: Option<ReportView>,
    pub requester: String,
    pub created_at: String,
    pub updated_at: String,
    pub criteria: Vec<CriterionView>,
    #[serde(skip)]
    has_written: bool,
    pub evidence: Vec<EvidenceView>,
    pub steps: Vec<StepView>,
    pub findings: Vec<FindingView>,
    pub assumptions: Vec<String>,
    pub notes: Vec<String>,
    /// What the closed network has refused.
    pub refusals: Vec<RefusalView>,
    /// How often something was refused after that list was full.
    pub more_refusals: u32,
    pub usage: Breakdown,
}

/// A run in a list.
#[derive(Debug, Serialize, JsonSchema)]
pub struct BriefView {
    pub id: String,
    pub title: String,
    pub flow: String,
    pub track: String,
    pub state: String,
    pub reason: Option<String>,
    pub step: Option<String>,
    pub requester: String,
    pub usd: Option<f64>,
    pub pr_url: Option<String>,
    pub pr_outcome: Option<String>,
    pub ticket_url: Option<String>,
    /// The URL of the issue that the run filed.
    pub issue_url: Option<String>,
    pub created_at: String,
    pub updated_at: String,
}

impl BriefView {
    pub fn halt_reason(&self) -> Option<HaltReason> {
        self.reason.as_deref().map(HaltReason::parse)
    }

    pub fn of(id: &str, run: &Summary) -> Self {
        Self {
            id: id.to_owned(),
            title: run.title.clone(),
            flow: run.flow.clone(),
            track: run.track.clone(),
            state: run.state().word(),
            reason: unless_empty(&run.reason),
            step: unless_empty(&run.step),
            requester: run.requester.clone(),
            usd: run.usd,
            pr_url: unless_empty(&run.pr_url),
            pr_outcome: unless_empty(&run.pr_outcome),
            ticket_url: unless_empty(&run.ticket_url),
            issue_url: unless_empty(&run.issue_url),
            created_at: time(run.created_at),
            updated_at: time(run.updated_at),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ActView {
    pub at: String,
    pub by: String,
    pub what: String,
    /// The question or the request for approval that the person replied to.
    pub subject: Option<String>,
    /// The person's own words.
    pub text: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReportView {
    pub stop: Ending,
    /// Is null if no role gave a command that reproduces the bug.
    pub reproduced: Option<bool>,
    pub markdown: String,
    pub comment: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct EvidenceView {
    pub item: String,
    pub title: String,
    pub kind: String,
    pub weak: bool,
    pub holds: bool,
    pub tests: Vec<String>,
    pub retired: Vec<String>,
    pub summary: String,
    /// The script that atta ran before and after the change, where no test can show it.
    pub script: Option<ScriptView>,
    pub pairs: Vec<PairView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SleepView {
    pub reason: String,
    pub message: String,
    pub until: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StepView {
    pub step: String,
    pub path: String,
    pub role: Option<String>,
    pub agent: Option<String>,
    pub round: u32,
    /// The number of the candidate that this entry is, or checks.
    pub candidate: Option<u32>,
    /// The entry repeats the result of the candidate with this number, which was picked.
    pub picked: Option<u32>,
    pub verdict: Option<String>,
    pub summary: Option<String>,
    pub findings: Vec<FindingView>,
    pub output: Value,
    pub checks: Vec<CheckView>,
    pub notes: Vec<String>,
    pub attempts: usize,
    pub failures: Vec<FailureView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FindingView {
    pub id: String,
    pub role: String,
    pub severity: String,
    pub text: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CheckView {
    pub name: String,
    pub status: String,
    pub detail: String,
    pub failed_tests: Vec<String>,
    pub lost_tests: Vec<String>,
    pub removed_tests: Vec<String>,
    pub inherited_tests: Vec<String>,
    pub flaky_tests: Vec<String>,
    pub focus: Vec<String>,
    pub artifacts: Vec<FileView>,
    /// Why the check proves nothing about the change, if that is so.
    pub unproven: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FailureView {
    pub kind: String,
    pub message: String,
}

pub fn time(micros: impl Into<Micros>) -> String {
    micros.into().to_string()
}

fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

impl SleepView {
    fn of(run: &Run) -> Option<Self> {
        let is_cancelled = run.status.pending_halt().is_some_and(|halt| halt.state == State::Cancelled);
        if is_cancelled && run.open_attempts().next().is_some() {
            let name = |attempt: &Attempt| match attempt.job == Job::Publish {
                true => english!("waits.publish"),
                false => run.name_of(attempt).to_owned(),
            };
            let message = english!("waits.cancelling", work = Vec::from_iter(run.open_attempts().map(name)).join(", "));
            return Some(Self { reason: "cancelling".to_owned(), message, until: None });
        }
        run.status.sleep().map(|sleep| Self {
            reason: sleep.reason.to_string(),
            message: sleep.message.clone(),
            until: (sleep.until < Micros::NEVER).then(|| time(sleep.until)),
        })
    }
}

impl RunView {
    pub fn state(&self) -> State {
        state_named(&self.state).ok().flatten().unwrap_or_default()
    }

    pub fn halt_reason(&self) -> Option<HaltReason> {
        self.reason.as_deref().map(HaltReason::parse)
    }

    /// Returns a line for each refusal.
    pub fn refusal_texts(&self) -> Vec<String> {
        let more =
            (self.more_refusals > 0).then(|| atta_text::english!("closed_network.more", count = self.more_refusals));
        self.refusals.iter().map(|refusal| refusal.text.clone()).chain(more).collect()
    }

    /// Returns true if people need to see the verdicts. Nobody judges the criteria of a plan or an investigation.
    pub fn is_held_to_criteria(&self) -> bool {
        self.has_written || self.criteria.iter().any(|criterion| criterion.met.is_some())
    }

    pub fn of(run: &Run) -> Self {
        let halt = run.status.halt();
        let (waiting, ended) = if run.state() == State::Waiting { (halt, None) } else { (None, halt) };
        let mut attempts: Vec<Vec<&Attempt>> = vec![Vec::new(); run.history.rounds.len()];
        for attempt in &run.history.attempts {
            attempt.part.and_then(|at| attempts.get_mut(at.round)).into_iter().for_each(|own| own.push(attempt));
        }
        let steps = run.history.rounds.iter().zip(&attempts).flat_map(|(round, attempts)| {
            round.parts.iter().enumerate().map(move |(index, part)| {
                let own = attempts.iter().copied().filter(|attempt| attempt.part.is_some_and(|at| at.part == index));
                StepView::of(&round.path, part, &own.collect::<Vec<_>>())
            })
        });
        let may_get_branch = [State::Running, State::Waiting].contains(&run.state());
        let side = run.work.side_branch.as_ref().filter(|_| !may_get_branch && run.item().is_some());
        Self {
            id: run.header.id.to_string(),
            repo: run.header.repo.to_string(),
            flow: run.header.flow.clone(),
            track: run.placement.track.clone(),
            title: run.task().title.clone(),
            state: run.state().word(),
            reason: halt.map(|halt| halt.reason.to_string()),
            message: ended.map(|halt| halt.message.clone()),
            question: waiting.map(|halt| halt.message.clone()),
            choices: waiting.map(|halt| halt.choices.clone()).unwrap_or_default(),
            takes_text: waiting.is_some_and(|halt| halt.takes_text),
            halts: run.status.halts,
            is_at_end: matches!(&run.status.position, Position::End(end) if Some(end) == halt),
            acts: run.history.human_actions.iter().map(ActView::of).collect(),
            waiting_for: SleepView::of(run),
            withheld: run.work.concerns().iter().map(|concern| concern.text.clone()).collect(),
            base: run.work.base.branch.clone(),
            base_commit: run.work.base.commit.clone(),
            on_side_branch: side.is_some(),
            branch: side
                .map(|side| side.name.clone())
                .or((may_get_branch || run.work.published.is_some()).then(|| run.work.branch.clone())),
            commit: side.map(|side| side.commit.to_string()).or(run
                .work
                .published
                .as_ref()
                .map(|own| own.commit.clone())),
            pr_url: run.pull.latest.as_ref().map(|pull| pull.url.clone()),
            pr_outcome: run.pull_outcome().map(PullOutcome::name),
            ticket_url: run.ticket().map(|ticket| ticket.url.clone()),
            release: run.placement.release.to_string(),
            report: run.results.draft.clone().map(|draft| ReportView {
                stop: Ending::of(run),
                reproduced: crate::features::investigation::is_reproduced(run),
                markdown: draft.report,
                comment: draft.comment,
            }),
            requester: run.header.requester.clone(),
            created_at: time(run.header.created_at),
            updated_at: time(run.status.updated_at),
            criteria: acceptance::judged(run),
            has_written: run.last_written().is_some(),
            evidence: run.evidence.proofs.iter().map(|proof| EvidenceView::of(run, proof)).collect(),
            steps: steps.collect(),
            findings: run.open_findings().into_iter().map(FindingView::of).collect(),
            assumptions: run.dialogue.assumptions(),
            notes: run.dialogue.note_texts(),
            refusals: run.refusals.listed.iter().map(RefusalView::of).collect(),
            more_refusals: run.refusals.unlisted,
            usage: Breakdown::of([run]),
        }
    }
}

impl ActView {
    pub fn of(action: &HumanAction) -> Self {
        let reply = action.reply.clone().unwrap_or_default();
        let (subject, text) = (unless_empty(&reply.question), unless_empty(action.text()));
        Self { at: time(action.at), by: action.by.clone(), what: action.what.to_string(), subject, text }
    }
}

impl StepView {
    fn of(path: &StepPath, part: &RoundPart, attempts: &[&Attempt]) -> Self {
        let checks = part.checks().iter().map(|check| CheckView {
            name: check.name.clone(),
            status: check.status().word(),
            detail: check.detail.clone(),
            failed_tests: check.failed_tests.clone(),
            lost_tests: check.lost_tests.clone(),
            removed_tests: check.removed_tests.clone(),
            unproven: (check.unproven() != atta_wire::Unproven::Unspecified).then(|| check.unproven().word()),
            inherited_tests: check.inherited_tests.clone(),
            flaky_tests: check.flaky_tests.clone(),
            focus: check.focus.clone(),
            artifacts: check.artifacts.iter().map(FileView::of).collect(),
        });
        let failures = attempts.iter().filter_map(|attempt| attempt.failure());
        let failures =
            failures.map(|failure| FailureView { kind: failure.kind().word(), message: failure.message.clone() });
        Self {
            step: path.name().to_owned(),
            path: path.to_string(),
            role: unless_empty(&part.role),
            agent: attempts.last().and_then(|attempt| attempt.lane.agent()).map(str::to_owned),
            round: part.round,
            candidate: (part.candidate > 0).then_some(part.candidate),
            picked: (part.picked > 0).then_some(part.picked),
            verdict: part.verdict().map(|outcome| outcome.to_string()),
            summary: part.summary(),
            findings: part.findings().iter().map(FindingView::of).collect(),
            output: part.output(),
            checks: checks.collect(),
            notes: part.notes.clone(),
            attempts: attempts.len(),
            failures: failures.collect(),
        }
    }
}

impl FindingView {
    fn of(finding: &Finding) -> Self {
        Self {
            id: finding.id.clone(),
            role: finding.role.clone(),
            severity: finding.severity().word(),
            text: finding.text.clone(),
            file: unless_empty(&finding.file),
            line: finding.line,
        }
    }
}

impl EvidenceView {
    fn of(run: &Run, proof: &atta_wire::Proof) -> Self {
        Self {
            item: proof.item.clone(),
            title: run.items.get(&proof.item).map(|task| task.title.clone()).unwrap_or_default(),
            kind: proof.kind().word(),
            weak: crate::features::evidence::is_weak(proof),
            holds: !proof.after.is_empty(),
            tests: proof.tests.clone(),
            retired: proof.retired.clone(),
            summary: crate::features::evidence::describe(run, proof),
            script: proof.steps.as_ref().map(ScriptView::of),
            pairs: PairView::all_of(proof),
        }
    }
}

/// Reads the state in a filter. An empty word gives `None`, which matches every state.
pub fn state_named(word: &str) -> Result<Option<State>, atta_wire::Problem> {
    let states = [State::Running, State::Waiting, State::Done, State::Stopped, State::Failed, State::Cancelled];
    match states.into_iter().find(|state| state.word().eq_ignore_ascii_case(word.trim())) {
        None if !word.is_empty() => {
            Err(atta_wire::Problem::new(format!("`{word}` is no state"), states.map(|state| state.word()).join(", ")))
        }
        state => Ok(state),
    }
}
