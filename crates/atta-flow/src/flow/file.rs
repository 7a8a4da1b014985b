//! Reads a flow file and checks each step by itself.

use std::collections::BTreeMap;
use std::ops::Range;

use atta_wire::{Problem, Problems, State};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Action, Bound, Edge, Flow, Gate, Kind, Selection, Step, Target};
use crate::role::Role;
use crate::source::Source;
use crate::text::{is_name, suggest};

const MAX_STEPS: usize = 1000;

/// What a flow may refer to.
pub struct Known<'a> {
    pub roles: &'a BTreeMap<String, Role>,
    pub checks: Vec<&'a str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FlowFile {
    start: Spanned<String>,
    reenter: Option<Spanned<String>>,
    steps: BTreeMap<Spanned<String>, StepFile>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepFile {
    role: Option<Spanned<String>>,
    check: Option<Spanned<CheckNames>>,
    gate: Option<Spanned<String>>,
    ask: Option<String>,
    choices: Option<Spanned<Vec<String>>>,
    parallel: Option<Spanned<Vec<Member>>>,
    #[serde(default)]
    inputs: Vec<Spanned<String>>,
    #[serde(default)]
    on: BTreeMap<Spanned<String>, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Member {
    role: Option<Spanned<String>>,
    check: Option<Spanned<CheckNames>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`check` takes \"all\", the name of a check or a list of names")]
enum CheckNames {
    One(String),
    Many(Vec<String>),
}

impl Flow {
    pub fn parse(source: Source, known: &Known) -> Result<Self, Problems> {
        let file: FlowFile = source.parse()?;
        if file.steps.len() > MAX_STEPS {
            let message = format!("the flow has more than {MAX_STEPS} steps");
            return Err(Problem::new(message, "split it up").at(source.path, 0).into());
        }
        let names = file.steps.keys().map(|name| name.get_ref().as_str()).collect();
        let mut reader = Reader { source, known, names, problems: Vec::new() };
        let start = reader.step_name(file.start.get_ref(), file.start.span());
        let reenter = file.reenter.as_ref().map(|name| reader.step_name(name.get_ref(), name.span()));
        let steps =
            file.steps.iter().filter_map(|(name, step)| Some((name.get_ref().clone(), reader.step(name, step)?)));
        let flow = Self { start, reenter, steps: steps.collect() };
        let mut problems = if reader.problems.is_empty() { flow.graph_problems(source.path) } else { reader.problems };
        problems.sort_by_key(|problem| problem.line);
        if problems.is_empty() { Ok(flow) } else { Err(Problems(problems)) }
    }
}

struct Reader<'a> {
    source: Source<'a>,
    known: &'a Known<'a>,
    names: Vec<&'a str>,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    fn refuse<T>(&mut self, span: Range<usize>, message: impl Into<String>, hint: impl Into<String>) -> Option<T> {
        self.problems.push(self.source.problem(span, message, hint));
        None
    }

    fn step_name(&mut self, name: &str, span: Range<usize>) -> String {
        if !self.names.contains(&name) {
            let ends = ["done", "end"].contains(&name).then(|| r#"an ending is written { end = "done" }"#.to_owned());
            self.refuse::<()>(
                span,
                format!("unknown step `{name}`"),
                ends.unwrap_or_else(|| suggest(name, self.names.clone())),
            );
        }
        name.to_owned()
    }

    fn step(&mut self, name: &Spanned<String>, file: &StepFile) -> Option<Step> {
        if !is_name(name.get_ref()) {
            return self.refuse(name.span(), format!("`{name}` cannot name a step"), "use letters, digits, - and _");
        }
        let inputs = file.inputs.iter().map(|input| self.step_name(input.get_ref(), input.span())).collect();
        let kind = self.kind(name, file)?;
        self.outcomes(name, file, &kind);
        let edges = file
            .on
            .iter()
            .filter_map(|(outcome, edge)| Some((outcome.get_ref().clone(), self.edge(edge, outcome.span())?)));
        let edges = edges.collect();
        Some(Step { kind, inputs, edges, line: self.source.line(name.span()) })
    }

    fn kind(&mut self, name: &Spanned<String>, file: &StepFile) -> Option<Kind> {
        if let (Some(choices), None) = (&file.choices, &file.ask) {
            return self.refuse(choices.span(), "only an `ask` step has choices", "remove `choices`");
        }
        match (&file.role, &file.check, &file.gate, &file.ask, &file.parallel) {
            (Some(role), None, None, None, None) => Some(Kind::Work(vec![self.role(role)?])),
            (None, Some(checks), None, None, None) => Some(Kind::Work(vec![self.checks(checks)?])),
            (None, None, Some(gate), None, None) => self.gate(gate, file),
            (None, None, None, Some(question), None) => {
                let choices = file.choices.clone().map(Spanned::into_inner).unwrap_or_default();
                Some(Kind::Ask { question: question.clone(), choices })
            }
            (None, None, None, None, Some(members)) => self.parallel(members),
            _ => self.refuse(
                name.span(),
                format!("step `{name}` needs exactly one kind"),
                "give it one of: role, check, gate, ask, parallel",
            ),
        }
    }

    fn role(&mut self, role: &Spanned<String>) -> Option<Action> {
        if self.known.roles.contains_key(role.get_ref()) {
            return Some(Action::Role(role.get_ref().clone()));
        }
        let nearest = suggest(role.get_ref(), self.known.roles.keys().map(String::as_str));
        self.refuse(
            role.span(),
            format!("unknown role `{role}`"),
            format!("{nearest} (a new role is a file in .atta/roles/)"),
        )
    }

    fn checks(&mut self, checks: &Spanned<CheckNames>) -> Option<Action> {
        let names = match checks.get_ref() {
            CheckNames::One(name) => match Selection::WORDS.into_iter().find(|(word, _)| word == name) {
                Some((_, selection)) => return Some(Action::Checks(selection)),
                None => vec![name.clone()],
            },
            CheckNames::Many(names) => names.clone(),
        };
        match names.iter().find(|name| !self.known.checks.contains(&name.as_str())) {
            None => Some(Action::Checks(Selection::Named(names))),
            Some(name) => {
                let hint =
                    suggest(name, self.known.checks.iter().copied().chain(Selection::WORDS.map(|(word, _)| word)));
                self.refuse(checks.span(), format!("atta.toml has no check `{name}`"), hint)
            }
        }
    }

    fn gate(&mut self, name: &Spanned<String>, file: &StepFile) -> Option<Kind> {
        match Gate::ALL.into_iter().find(|gate| gate.name() == name.get_ref()) {
            None => self.refuse(
                name.span(),
                format!("unknown gate `{name}`"),
                suggest(name.get_ref(), Gate::ALL.map(Gate::name)),
            ),
            Some(gate) if gate.needs_inputs() && file.inputs.is_empty() => self.refuse(
                name.span(),
                format!("gate `{name}` has nothing to read"),
                "name the design step in `inputs`",
            ),
            Some(gate) => Some(Kind::Gate(gate)),
        }
    }

    fn parallel(&mut self, members: &Spanned<Vec<Member>>) -> Option<Kind> {
        let hint = r#"write it as [{ role = "critic" }, { check = "all" }]"#;
        if members.get_ref().is_empty() {
            return self.refuse(members.span(), "`parallel` is empty", hint);
        }
        let writes = |role: &Spanned<String>| self.known.roles.get(role.get_ref()).is_some_and(Role::writes);
        if let Some(role) = members.get_ref().iter().filter_map(|member| member.role.as_ref()).find(|role| writes(role))
        {
            let message = format!("role `{role}` changes files, so it cannot run beside others");
            return self.refuse(role.span(), message, "give it a step of its own");
        }
        let actions = members.get_ref().iter().map(|member| match (&member.role, &member.check) {
            (Some(role), None) => self.role(role),
            (None, Some(checks)) => self.checks(checks),
            _ => self.refuse(members.span(), "each member of `parallel` is one role or one check", hint),
        });
        actions.collect::<Option<_>>().map(Kind::Work)
    }

    fn outcomes(&mut self, name: &Spanned<String>, file: &StepFile, kind: &Kind) {
        let (needed, optional): (Vec<&str>, Vec<&str>) = match kind {
            Kind::Work(actions) => match actions.as_slice() {
                [Action::Checks(_)] if file.parallel.is_none() => (vec!["pass", "fail"], vec![]),
                _ if actions.iter().any(|action| self.judges(action)) => (vec!["done", "reject"], vec![]),
                _ => (vec!["done"], vec!["reject"]),
            },
            Kind::Gate(gate) => (gate.outcomes().to_vec(), vec![]),
            Kind::Ask { choices, .. } if choices.is_empty() => (vec!["answered"], vec![]),
            Kind::Ask { choices, .. } => (choices.iter().map(String::as_str).collect(), vec!["answered"]),
        };
        let possible = [needed.as_slice(), &optional].concat();
        for outcome in file.on.keys().filter(|outcome| !possible.contains(&outcome.get_ref().as_str())) {
            let hint = suggest(outcome.get_ref(), possible.iter().copied());
            self.refuse::<()>(outcome.span(), format!("step `{name}` never ends in `{outcome}`"), hint);
        }
        for outcome in needed.into_iter().filter(|outcome| !file.on.contains_key(*outcome)) {
            let end = if ["fail", "reject"].contains(&outcome) { "failed" } else { "done" };
            let hint = format!(r#"add `on.{outcome} = "STEP"` or `on.{outcome} = {{ end = "{end}" }}`"#);
            self.refuse::<()>(name.span(), format!("outcome `{outcome}` of step `{name}` has nowhere to go"), hint);
        }
    }

    fn judges(&self, action: &Action) -> bool {
        match action {
            Action::Role(role) => self.known.roles[role].reviews,
            Action::Checks(_) => true,
        }
    }

    fn edge(&mut self, value: &Value, span: Range<usize>) -> Option<Edge> {
        const KEYS: [&str; 4] = ["to", "end", "max", "exhausted"];
        let keys = value.as_table().into_iter().flat_map(|table| table.keys());
        if let Some(key) = keys.into_iter().find(|key| !KEYS.contains(&key.as_str())) {
            return self.refuse(span, format!("unknown key `{key}`"), suggest(key, KEYS));
        }
        let text = |key: &str| value.get(key).and_then(Value::as_str);
        let target = match (value.as_str().or(text("to")), text("end")) {
            (Some(step), None) => Target::Step(self.step_name(step, span.clone())),
            (None, Some("done")) => Target::End(State::Done),
            (None, Some("failed")) => Target::End(State::Failed),
            (None, Some("cancelled")) => Target::End(State::Cancelled),
            (None, Some(end)) => {
                return self.refuse(
                    span,
                    format!("unknown ending `{end}`"),
                    suggest(end, ["done", "failed", "cancelled"]),
                );
            }
            _ => {
                return self.refuse(
                    span,
                    "an edge needs one target",
                    r#"write "STEP", { to = "STEP" } or { end = "done" }"#,
                );
            }
        };
        let max = match (value.get("max"), &target) {
            (None, _) => None,
            (Some(_), Target::End(_)) => return self.refuse(span, "an ending has no `max`", "remove it"),
            (Some(Value::Integer(rounds @ 1..=100_000)), _) => Some(Bound::Rounds(*rounds as u32)),
            (Some(Value::String(limit)), _) if limit == "review_rounds" => Some(Bound::ReviewRounds),
            (Some(other), _) => {
                return self.refuse(
                    span,
                    format!("{other} is no bound"),
                    r#"use a number from 1 to 100000, or "review_rounds""#,
                );
            }
        };
        let exhausted = match (value.get("exhausted"), max) {
            (None, _) => None,
            (Some(Value::String(step)), Some(_)) => Some(self.step_name(step, span.clone())),
            _ => {
                return self.refuse(
                    span,
                    "`exhausted` names a step, beside a `max`",
                    "add the `max` or remove `exhausted`",
                );
            }
        };
        Some(Edge { target, max, exhausted, line: self.source.line(span) })
    }
}
