//! The kinds of step: how a flow file names each one, and which outcomes it has.
//!
//! To add a kind, add a variant to [`Builtin`], a field to `StepFile` and a row to `StepFile::builtin_keys`. The
//! compiler then asks for the rest.

use std::collections::BTreeMap;

use atta_text::english;
use atta_wire::EvidencePhase;
use serde::Deserialize;
use strum::IntoEnumIterator;
use toml::{Spanned, Value};

use super::effect::Effect;
use super::gate::Gate;
use crate::model::StepOutcome;

/// A kind of step that a feature carries out.
#[derive(Debug, Clone, PartialEq)]
pub enum Builtin {
    Gate(Gate),
    Ask {
        question: String,
        choices: Vec<String>,
    },
    Effect(Effect),
    /// Waits for CI, the review bots, or the end of the pull request.
    Wait,
    Evidence(EvidencePhase),
}

impl Builtin {
    /// Returns the outcomes that must have an edge, and those that may have one.
    pub(super) fn outcomes(&self) -> (Vec<StepOutcome>, Vec<StepOutcome>) {
        use StepOutcome as O;
        let needed: &[StepOutcome] = match self {
            Self::Ask { choices, .. } if choices.is_empty() => &[O::Answered],
            Self::Ask { choices, .. } => {
                return (choices.iter().map(|choice| O::named(choice)).collect(), vec![O::Answered]);
            }
            Self::Gate(gate) => gate.outcomes(),
            Self::Effect(effect) => effect.outcomes(),
            Self::Wait => &[O::Clean, O::Fix, O::Conflict, O::Merged, O::Closed],
            Self::Evidence(EvidencePhase::Before) => {
                &[O::Red, O::Green, O::Invalid, O::Untestable, O::Unprovable, O::Proven]
            }
            Self::Evidence(EvidencePhase::Steps) => &[O::Shown, O::Unshown, O::Broken, O::Unscripted],
            Self::Evidence(EvidencePhase::After | EvidencePhase::Again | EvidencePhase::Unspecified) => {
                &[O::Pass, O::Fail, O::Doubtful]
            }
        };
        (needed.to_vec(), Vec::new())
    }

    /// Returns a message and a hint if a flow file cannot have this step as it is written.
    pub(super) fn mistake(&self, file: &StepFile) -> Option<(String, String)> {
        match self {
            Self::Gate(gate) if gate.needs_inputs() && file.inputs.is_empty() => {
                let value: &str = gate.into();
                Some((english!("flow_file.gate_needs_inputs", value), english!("flow_file.gate_needs_inputs_hint")))
            }
            Self::Gate(_) | Self::Ask { .. } | Self::Effect(_) | Self::Wait | Self::Evidence(_) => None,
        }
    }

    /// Returns what gives the step its outcome.
    pub(crate) fn decider(&self) -> Decider {
        match self {
            Self::Gate(_) => Decider::Rule,
            Self::Ask { .. } => Decider::Person,
            Self::Effect(_) | Self::Wait | Self::Evidence(_) => Decider::Atta,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Decider {
    /// A rule decides. It may ask a person first, and then gets the reply.
    Rule,
    /// A person decides every outcome, so a loop through the step needs no bound.
    Person,
    /// atta's own work decides. A person's reply does not go to the step.
    Atta,
}

/// One member of a step that workers carry out.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Role(String),
    Checks(Selection),
}

impl Action {
    pub fn role(&self) -> Option<&str> {
        match self {
            Self::Role(role) => Some(role),
            Self::Checks(_) => None,
        }
    }
}

/// Which checks a step runs.
#[derive(Debug, Clone, PartialEq)]
pub enum Selection {
    All,
    Named(Vec<String>),
    /// All checks run, each with its focused command if it has one.
    Focused,
    /// The checks that have not yet run in full do so.
    Deferred,
}

impl Selection {
    /// No check may have one of these names.
    pub const WORDS: [(&str, Self); 3] = [("all", Self::All), ("focused", Self::Focused), ("deferred", Self::Deferred)];
}

/// A step as its flow file has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StepFile {
    pub role: Option<Spanned<String>>,
    pub check: Option<Spanned<CheckNames>>,
    pub parallel: Option<Spanned<Vec<Member>>>,
    pub call: Option<Spanned<String>>,
    pub each: Option<Spanned<String>>,
    pub ask: Option<Spanned<String>>,
    pub choices: Option<Spanned<Vec<String>>>,
    gate: Option<Spanned<String>>,
    evidence: Option<Spanned<String>>,
    effect: Option<Spanned<String>>,
    wait: Option<Spanned<String>>,
    #[serde(default)]
    pub inputs: Vec<Spanned<String>>,
    #[serde(default)]
    pub skip_if_small: Vec<Spanned<String>>,
    #[serde(default)]
    pub on: BTreeMap<Spanned<String>, Value>,
}

/// A kind of step that is written as `KEY = "VALUE"`.
pub(super) struct BuiltinKey<'a> {
    pub key: &'static str,
    pub given: Option<&'a Spanned<String>>,
    pub values: Values,
}

pub(super) enum Values {
    /// The key takes one of these words. Each comes with the step that it makes.
    OneOf(fn() -> Vec<(&'static str, Builtin)>),
    /// The key takes any text. The function makes the step from it, and may read the step's other keys.
    Text(fn(&str, &StepFile) -> Builtin),
}

impl StepFile {
    pub fn builtin_keys(&self) -> Vec<BuiltinKey<'_>> {
        fn row<'a>(key: &'static str, given: &'a Option<Spanned<String>>, values: Values) -> BuiltinKey<'a> {
            BuiltinKey { key, given: given.as_ref(), values }
        }
        let phases = || {
            let named = [
                ("before", EvidencePhase::Before),
                ("after", EvidencePhase::After),
                ("again", EvidencePhase::Again),
                ("steps", EvidencePhase::Steps),
            ];
            named.map(|(name, phase)| (name, Builtin::Evidence(phase))).into()
        };
        let ask = |question: &str, file: &StepFile| Builtin::Ask {
            question: question.to_owned(),
            choices: file.choices.clone().map(Spanned::into_inner).unwrap_or_default(),
        };
        vec![
            row("ask", &self.ask, Values::Text(ask)),
            row(
                "gate",
                &self.gate,
                Values::OneOf(|| Gate::iter().map(|one| (one.into(), Builtin::Gate(one))).collect()),
            ),
            row("evidence", &self.evidence, Values::OneOf(phases)),
            row(
                "effect",
                &self.effect,
                Values::OneOf(|| Effect::iter().map(|one| (one.into(), Builtin::Effect(one))).collect()),
            ),
            row("wait", &self.wait, Values::OneOf(|| vec![("pull-request", Builtin::Wait)])),
        ]
    }
}

/// One member of a `parallel` step.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Member {
    pub role: Option<Spanned<String>>,
    pub check: Option<Spanned<CheckNames>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`check` takes \"all\", the name of a check or a list of names")]
pub(super) enum CheckNames {
    One(String),
    Many(Vec<String>),
}
