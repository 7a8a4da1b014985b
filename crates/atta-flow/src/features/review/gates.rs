//! Gates: named rules over a run's results. Some of them put a question to a person.

use atta_text::Gist;
use atta_wire::event::Kind as Event;
use atta_wire::{Assumed, Halt, Judged, Reply, Ruled, State};
use serde::Deserialize;
use serde_json::Value;

use crate::engine::RunPlan;
use crate::features::triage;
use crate::features::triage::Class;
use crate::features::{investigation, learning};
use crate::run::{Run, Turn};
use crate::task::is_japanese;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gate {
    OpenDecisions,
    Approval,
    Changes,
    Disputes,
    TestProblem,
    Capture,
    Class,
    IsBug,
    NewEvidence,
    Report,
    Posting,
    Proposals,
}

pub(crate) enum Ruling {
    Outcome(Judged),
    Question(Halt),
}

#[derive(Deserialize)]
struct Decision {
    question: String,
    #[serde(default)]
    alternatives: Vec<String>,
    #[serde(default)]
    choice: String,
    noticeable: bool,
}

impl Gate {
    pub const ALL: [Self; 12] = [
        Self::OpenDecisions,
        Self::Approval,
        Self::Changes,
        Self::Disputes,
        Self::TestProblem,
        Self::Capture,
        Self::Class,
        Self::IsBug,
        Self::NewEvidence,
        Self::Report,
        Self::Posting,
        Self::Proposals,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenDecisions => "open-decisions",
            Self::Approval => "approval",
            Self::Changes => "changes",
            Self::Disputes => "disputes",
            Self::TestProblem => "test-problem",
            Self::Capture => "capture",
            Self::Class => "class",
            Self::IsBug => "is-bug",
            Self::NewEvidence => "new-evidence",
            Self::Report => "report",
            Self::Posting => "posting",
            Self::Proposals => "proposals",
        }
    }

    pub fn outcomes(self) -> &'static [&'static str] {
        match self {
            Self::OpenDecisions => &["settled", "answered"],
            Self::Approval => &["approved", "answered"],
            Self::Changes => &["changed", "unchanged"],
            Self::Disputes => &["open", "answered", "cleared"],
            Self::TestProblem => &["none", "raised"],
            Self::Capture => &["needed", "unneeded"],
            Self::Class => &["fine", "issue", "declined", "answered"],
            Self::IsBug => &["bug", "not_a_bug"],
            Self::NewEvidence => &["new", "stale"],
            Self::Report | Self::Proposals => &["pass", "fail"],
            Self::Posting => &["post", "none", "local"],
        }
    }

    pub fn needs_inputs(self) -> bool {
        matches!(self, Self::OpenDecisions | Self::Approval)
    }

    /// `reply` is the person's answer to the question that an earlier call put.
    pub(crate) fn rule(
        self,
        run: &Run,
        playbook: &RunPlan,
        inputs: &[String],
        reply: Option<&Reply>,
    ) -> (Option<Event>, Ruling) {
        let turns: Vec<&Turn> =
            inputs.iter().filter_map(|step| run.latest(step)).flat_map(|visit| &visit.turns).collect();
        match self {
            Self::OpenDecisions => open_decisions(run, &turns, reply),
            Self::Approval => (None, approval(run, &turns, reply)),
            Self::Changes => (None, outcome(if run.changed() { "changed" } else { "unchanged" }, "")),
            Self::Disputes => disputes(run, reply),
            Self::Class => (None, class(run, reply)),
            Self::IsBug => (None, investigation::is_bug(run)),
            Self::NewEvidence => (None, investigation::new_evidence(run)),
            Self::Report => investigation::check_report(run),
            Self::Posting => investigation::posting_choice(run, reply),
            Self::Proposals => learning::check_proposals(run, &playbook.roles),
            Self::TestProblem => match run.last_written().and_then(Turn::test_problem) {
                Some(problem) => (
                    None,
                    Ruling::Outcome(Judged {
                        objects: true,
                        ..Judged::new("raised", format!("The implementer has a problem with the tests: {problem}"))
                    }),
                ),
                None => (None, outcome("none", "")),
            },
            Self::Capture => {
                let own = |proof: &&atta_wire::Proof| run.item().is_none_or(|item| proof.item == item);
                let needed = run.proofs.iter().filter(own).any(|proof| proof.kind() == atta_wire::ProofKind::Captured);
                (None, outcome(if needed { "needed" } else { "unneeded" }, ""))
            }
        }
    }
}

pub(crate) fn outcome(outcome: &str, summary: &str) -> Ruling {
    Ruling::Outcome(Judged::new(outcome, summary))
}

fn question(reason: &str, message: String, choices: &[&str]) -> Ruling {
    let choices = choices.iter().map(|choice| (*choice).to_owned()).collect();
    Ruling::Question(Halt { choices, takes_text: true, ..Halt::new(State::Waiting, reason, message) })
}

fn class(run: &Run, reply: Option<&Reply>) -> Ruling {
    let class = triage::class(run);
    let name = class.map(|class| format!("class {class:?}")).unwrap_or_default();
    match (triage::issue(run).filter(|_| class != Some(Class::A)), reply.map(|reply| reply.choice.as_str())) {
        (None, _) => outcome("fine", &name),
        (Some(issue), None) if triage::of(run).held => {
            let ask = say(run, "Shall this issue be filed?", "この Issue を起票しますか?");
            question(
                "approval",
                format!("{ask} ({name})\n\n# {}\n\n{}", issue.title, issue.body),
                &["approve", "decline"],
            )
        }
        (_, None | Some("approve")) => outcome("issue", &name),
        (_, Some("decline")) => outcome("declined", &name),
        _ => outcome("answered", &name),
    }
}

pub(crate) fn say(run: &Run, english: &'static str, japanese: &'static str) -> &'static str {
    if is_japanese(&run.task) { japanese } else { english }
}

fn open_decisions(run: &Run, turns: &[&Turn], reply: Option<&Reply>) -> (Option<Event>, Ruling) {
    let outputs = turns.iter().filter_map(|turn| serde_json::from_str::<Value>(&turn.result()?.output).ok());
    let listed = outputs.filter_map(|output| output["decisions"].as_array().cloned()).flatten();
    let asked: Vec<Gist> = run.asked.iter().map(|question| Gist::of(question)).collect();
    let is_new = |decision: &Decision| !asked.contains(&Gist::of(&decision.question));
    let decisions = listed.filter_map(|item| Decision::deserialize(item).ok()).filter(is_new);
    let (open, quiet): (Vec<Decision>, Vec<Decision>) = decisions.partition(|decision| decision.noticeable);
    if reply.is_none() && !open.is_empty() {
        let mut message = say(
            run,
            "The task leaves this open, and you would notice the difference:",
            "タスクで決まっておらず、結果に違いが出る点があります。",
        )
        .to_owned();
        for (index, decision) in open.iter().enumerate() {
            message += &format!("\n\n{}. {}", index + 1, decision.question);
            message.extend(decision.alternatives.iter().map(|alternative| format!("\n   - {alternative}")));
            if !decision.choice.is_empty() {
                message += &format!("\n   {} {}", say(run, "Proposed:", "提案:"), decision.choice);
            }
        }
        return (None, question("question", message, &["accept"]));
    }
    let assumptions = quiet.iter().map(|decision| format!("{} → {}", decision.question, decision.choice)).collect();
    let assumed = Assumed {
        step: run.step().unwrap_or_default().to_owned(),
        assumptions,
        asked: open.into_iter().map(|decision| decision.question).collect(),
    };
    let ruling = match reply {
        Some(reply) if !reply.text.is_empty() => outcome("answered", &reply.text),
        _ => outcome("settled", ""),
    };
    (Some(Event::Assumed(assumed)), ruling)
}

fn approval(run: &Run, turns: &[&Turn], reply: Option<&Reply>) -> Ruling {
    match reply {
        Some(reply) if reply.choice.is_empty() => outcome("answered", &reply.text),
        Some(reply) => outcome("approved", &reply.text),
        None if !run.approve_design => outcome("approved", "no approval was asked for"),
        None => {
            let design: Vec<String> = turns.iter().filter_map(|turn| turn.summary()).collect();
            let ask = say(run, "Shall this design be built?", "この設計で実装してよいですか?");
            question("approval", format!("{ask}\n\n{}", design.join("\n\n")), &["approve"])
        }
    }
}

fn disputes(run: &Run, reply: Option<&Reply>) -> (Option<Event>, Ruling) {
    let standing: Vec<_> = run.disputes.iter().filter(|(_, dispute)| dispute.stands).collect();
    let ids: Vec<String> = standing.iter().map(|(id, _)| (*id).clone()).collect();
    match reply {
        None if standing.is_empty() => {
            (None, outcome(if run.objections().is_empty() { "cleared" } else { "open" }, ""))
        }
        None => {
            let mut message = say(
                run,
                "A review stands by a finding that the implementing role disputes. Waive the finding, or uphold it?",
                "レビューの指摘に実装者が反論しましたが、指摘は維持されました。指摘を取り下げますか (waive)、指摘どおり修正させますか (uphold)?",
            )
            .to_owned();
            for (finding, dispute) in standing.iter().filter_map(|(id, dispute)| Some((run.finding(id)?, dispute))) {
                let heading = format!("{} ({}) {}", finding.id, finding.role, finding.place());
                message += &format!(
                    "\n\n{}: {}\n{} {}",
                    heading.trim_end(),
                    finding.text,
                    say(run, "Dispute:", "反論:"),
                    dispute.reason
                );
            }
            (None, question("dispute", message, &["waive", "uphold"]))
        }
        Some(reply) if reply.choice == "waive" => {
            let waived = run.waived.iter().chain(&ids).cloned().collect();
            let open = run.objections().iter().any(|(_, turn)| turn.objects(&waived));
            let summary = format!("waived {}", ids.join(", "));
            (
                Some(Event::Ruled(Ruled { waived: ids, upheld: Vec::new() })),
                outcome(if open { "open" } else { "cleared" }, &summary),
            )
        }
        Some(reply) => {
            let (upheld, summary) =
                if reply.choice.is_empty() { (Vec::new(), reply.text.as_str()) } else { (ids, "upheld") };
            (Some(Event::Ruled(Ruled { waived: Vec::new(), upheld })), outcome("answered", summary))
        }
    }
}
