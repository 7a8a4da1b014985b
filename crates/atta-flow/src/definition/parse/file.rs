//! Reads a flow file and checks each step by itself.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use atta_text::{english, is_name, suggest};
use atta_wire::{Problem, Problems};
use serde::Deserialize;
use toml::Spanned;

use crate::definition::flow::{ENDINGS, Flow, Kind, Step};
use crate::definition::role::Role;
use crate::definition::source::Source;
use crate::definition::step::{Action, CheckNames, Member, Selection, StepFile, Values};
use crate::model::StepOutcome;

const MAX_STEPS: usize = 1000;
const MAX_DEPTH: usize = 4;
const MAX_MEMBERS: usize = 32;

/// The roles, checks and other flows that a flow may refer to.
pub struct Known<'a> {
    pub roles: &'a BTreeMap<String, Role>,
    pub checks: Vec<&'a str>,
    /// The key is the flow's name.
    pub flows: BTreeMap<&'a str, Source<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FlowFile {
    start: Spanned<String>,
    reenter: Option<Spanned<String>>,
    endings: Option<Vec<String>>,
    steps: BTreeMap<Spanned<String>, StepFile>,
}

/// Each called flow is read only once. The key is its name.
type Called = std::cell::RefCell<BTreeMap<String, Result<Arc<Flow>, Problems>>>;

impl Flow {
    pub fn parse(source: Source, known: &Known) -> Result<Self, Problems> {
        Self::read(source, known, &Called::default(), 0)
    }

    /// Checks the limits that hold for a flow together with all that it calls. Stored runs are not held to these.
    pub fn check_size(&self, name: &str) -> Result<(), Problem> {
        self.check_length(name)?;
        let (message, hint) = if self.depth() > MAX_DEPTH {
            (english!("flow_file.nested_too_deep", max_depth = MAX_DEPTH), english!("flow_file.too_deep_hint", name))
        } else if self.all_steps().iter().any(|step| step.actions().len() > MAX_MEMBERS) {
            (
                english!("flow_file.too_many_members", name, most = MAX_MEMBERS),
                english!("flow_file.too_many_steps_hint"),
            )
        } else {
            return Ok(());
        };
        Err(Problem::new(message, hint))
    }

    /// The parser also checks this for each flow that is called, because calls multiply the steps.
    fn check_length(&self, name: &str) -> Result<(), Problem> {
        if self.all_steps().len() <= MAX_STEPS {
            return Ok(());
        }
        let message = english!("flow_file.called_too_long", name, max_steps = MAX_STEPS);
        Err(Problem::new(message, english!("flow_file.called_too_long_hint")))
    }

    fn depth(&self) -> usize {
        self.steps.values().filter_map(Step::called).map(|called| called.depth() + 1).max().unwrap_or(0)
    }

    fn read(source: Source, known: &Known, called: &Called, depth: usize) -> Result<Self, Problems> {
        let file: FlowFile = source.parse()?;
        if file.steps.len() > MAX_STEPS {
            let message = english!("flow_file.too_many_steps", max_steps = MAX_STEPS);
            return Err(Problem::new(message, english!("flow_file.too_many_steps_hint")).at(source.path, 0).into());
        }
        let names = file.steps.keys().map(|name| name.get_ref().as_str()).collect();
        let endings = file.endings.as_ref().map_or(ENDINGS.into(), |own| own.iter().map(String::as_str).collect());
        let mut reader = Reader { source, known, called, depth, endings, names, problems: Vec::new() };
        let start = reader.step_name(file.start.get_ref(), file.start.span());
        let reenter = file.reenter.as_ref().map(|name| reader.step_name(name.get_ref(), name.span()));
        let steps =
            file.steps.iter().filter_map(|(name, step)| Some((name.get_ref().clone(), reader.step(name, step)?)));
        let flow = Self { start, reenter, steps: steps.collect(), endings: file.endings.clone() };
        let mut problems = if reader.problems.is_empty() { flow.graph_problems(source.path) } else { reader.problems };
        problems.sort_by_key(|problem| (problem.file.clone(), problem.line));
        problems.dedup();
        if problems.is_empty() { Ok(flow) } else { Err(Problems(problems)) }
    }
}

pub(super) struct Reader<'a> {
    pub source: Source<'a>,
    pub endings: Vec<&'a str>,
    called: &'a Called,
    depth: usize,
    known: &'a Known<'a>,
    names: Vec<&'a str>,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    pub fn refuse<T>(&mut self, span: Range<usize>, message: impl Into<String>, hint: impl Into<String>) -> Option<T> {
        self.problems.push(self.source.problem(span, message, hint));
        None
    }

    pub fn step_name(&mut self, name: &str, span: Range<usize>) -> String {
        if !self.names.contains(&name) {
            let ends = ["done", "end"].contains(&name).then(|| english!("flow_file.ending_hint"));
            self.refuse::<()>(
                span,
                english!("flow_file.unknown_step", name),
                ends.unwrap_or_else(|| suggest(name, self.names.clone())),
            );
        }
        name.to_owned()
    }

    fn step(&mut self, name: &Spanned<String>, file: &StepFile) -> Option<Step> {
        if !is_name(name.get_ref()) {
            return self.refuse(
                name.span(),
                english!("flow_file.bad_step_name", name),
                english!("flow_file.bad_step_name_hint"),
            );
        }
        let inputs = file.inputs.iter().map(|input| self.step_name(input.get_ref(), input.span())).collect();
        let kind = self.kind(name, file)?;
        self.outcomes(name, file, &kind);
        let edges = file
            .on
            .iter()
            .filter_map(|(outcome, edge)| Some((outcome.get_ref().clone(), self.edge(edge, outcome.span())?)));
        let edges = edges.collect();
        let skip_if_small = file.skip_if_small.iter().filter_map(|role| self.reviewer_in(&kind, role)).collect();
        Some(Step { kind, inputs, skip_if_small, edges, line: self.source.line(name.span()) })
    }

    fn reviewer_in(&mut self, kind: &Kind, role: &Spanned<String>) -> Option<String> {
        let action = Action::Role(role.get_ref().clone());
        if matches!(kind, Kind::Work(actions) if actions.contains(&action) && self.judges(&action)) {
            return Some(role.get_ref().clone());
        }
        self.refuse(role.span(), english!("flow_file.cannot_skip", role), english!("flow_file.cannot_skip_hint"))
    }

    fn kind(&mut self, name: &Spanned<String>, file: &StepFile) -> Option<Kind> {
        if let (Some(choices), None) = (&file.choices, &file.ask) {
            return self.refuse(
                choices.span(),
                english!("flow_file.choices_without_ask"),
                english!("flow_file.choices_without_ask_hint"),
            );
        }
        let builtins = file.builtin_keys();
        let others = [
            ("role", file.role.is_some()),
            ("check", file.check.is_some()),
            ("parallel", file.parallel.is_some()),
            ("call", file.call.is_some()),
            ("each", file.each.is_some()),
        ];
        let keys = || others.into_iter().chain(builtins.iter().map(|builtin| (builtin.key, builtin.given.is_some())));
        if keys().filter(|(_, given)| *given).count() != 1 {
            let hint =
                english!("flow_file.needs_kind_hint", keys = keys().map(|(key, _)| key).collect::<Vec<_>>().join(", "));
            return self.refuse(name.span(), english!("flow_file.needs_kind", name), hint);
        }
        match file {
            StepFile { role: Some(role), .. } => Some(Kind::Work(vec![self.role(role)?])),
            StepFile { check: Some(checks), .. } => Some(Kind::Work(vec![self.checks(checks)?])),
            StepFile { parallel: Some(members), .. } => self.parallel(members),
            StepFile { call: Some(flow), .. } => self.call(flow).map(Kind::Call),
            StepFile { each: Some(flow), .. } if self.depth > 0 => self.refuse(
                flow.span(),
                english!("flow_file.each_in_called_flow"),
                english!("flow_file.each_in_called_flow_hint"),
            ),
            StepFile { each: Some(flow), .. } => self.call(flow).map(Kind::Each),
            StepFile { .. } => {
                let (builtin, value) = builtins.iter().find_map(|builtin| Some((builtin, builtin.given?)))?;
                let builtin = match builtin.values {
                    Values::OneOf(known) => self.one_of(builtin.key, value, &known())?,
                    Values::Text(make) => make(value.get_ref(), file),
                };
                if let Some((message, hint)) = builtin.mistake(file) {
                    return self.refuse(value.span(), message, hint);
                }
                Some(Kind::Builtin(builtin))
            }
        }
    }

    fn one_of<T: Clone>(&mut self, what: &str, name: &Spanned<String>, known: &[(&str, T)]) -> Option<T> {
        let found = known.iter().find(|(own, _)| own == name.get_ref()).map(|(_, value)| value.clone());
        found.or_else(|| {
            self.refuse(
                name.span(),
                format!("unknown {what} `{name}`"),
                suggest(name.get_ref(), known.iter().map(|known| known.0)),
            )
        })
    }

    fn call(&mut self, name: &Spanned<String>) -> Option<Arc<Flow>> {
        let flows: Vec<(&str, Source)> = self.known.flows.iter().map(|(name, source)| (*name, *source)).collect();
        let source = self.one_of("flow", name, &flows)?;
        if self.depth == MAX_DEPTH {
            return self.refuse(
                name.span(),
                english!("flow_file.nested_too_deep", max_depth = MAX_DEPTH),
                english!("flow_file.nested_too_deep_hint"),
            );
        }
        let known = self.called.borrow().get(name.get_ref()).cloned();
        let flow = known.unwrap_or_else(|| Flow::read(source, self.known, self.called, self.depth + 1).map(Arc::new));
        self.called.borrow_mut().insert(name.get_ref().clone(), flow.clone());
        match flow {
            Ok(flow) if let Err(Problem { message, hint, .. }) = flow.check_length(name.get_ref()) => {
                self.refuse(name.span(), message, hint)
            }
            flow => flow.map_err(|problems| self.problems.extend(problems.0)).ok(),
        }
    }

    fn role(&mut self, role: &Spanned<String>) -> Option<Action> {
        if self.known.roles.contains_key(role.get_ref()) {
            return Some(Action::Role(role.get_ref().clone()));
        }
        let nearest = suggest(role.get_ref(), self.known.roles.keys().map(String::as_str));
        self.refuse(
            role.span(),
            english!("flow_file.unknown_role", role),
            english!("flow_file.unknown_role_hint", nearest),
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
                self.refuse(checks.span(), english!("flow_file.unknown_check", name), hint)
            }
        }
    }

    fn parallel(&mut self, members: &Spanned<Vec<Member>>) -> Option<Kind> {
        let hint = || english!("flow_file.parallel_hint");
        if members.get_ref().is_empty() {
            return self.refuse(members.span(), english!("flow_file.parallel_empty"), hint());
        }
        let writes = |role: &Spanned<String>| self.known.roles.get(role.get_ref()).is_some_and(Role::writes);
        if let Some(role) = members.get_ref().iter().filter_map(|member| member.role.as_ref()).find(|role| writes(role))
        {
            let message = english!("flow_file.writer_in_parallel", role);
            return self.refuse(role.span(), message, english!("flow_file.writer_in_parallel_hint"));
        }
        let actions = members.get_ref().iter().map(|member| match (&member.role, &member.check) {
            (Some(role), None) => self.role(role),
            (None, Some(checks)) => self.checks(checks),
            _ => self.refuse(members.span(), english!("flow_file.bad_member"), hint()),
        });
        actions.collect::<Option<_>>().map(Kind::Work)
    }

    fn outcomes(&mut self, name: &Spanned<String>, file: &StepFile, kind: &Kind) {
        use StepOutcome as O;
        let (needed, optional) = match kind {
            Kind::Work(actions) => match actions.as_slice() {
                [Action::Checks(_)] if file.parallel.is_none() => (vec![O::Pass, O::Fail], vec![]),
                [action] if self.judges(action) && file.parallel.is_none() => {
                    (vec![O::Done, O::Reject], vec![O::Ask, O::Fail, O::Timeout])
                }
                _ if actions.iter().any(|action| self.judges(action)) => (vec![O::Done, O::Reject], vec![]),
                [_] => (vec![O::Done], vec![O::Reject, O::Ask, O::Fail, O::Timeout]),
                _ => (vec![O::Done], vec![O::Reject]),
            },
            Kind::Builtin(builtin) => builtin.outcomes(),
            Kind::Call(flow) => (flow.outcomes(), vec![]),
            Kind::Each(flow) => {
                (flow.outcomes().into_iter().filter(|name| *name != O::Done).chain([O::Done]).collect(), vec![])
            }
        };
        let possible: Vec<&str> = needed.iter().chain(&optional).map(StepOutcome::as_str).collect();
        for outcome in file.on.keys().filter(|outcome| !possible.contains(&outcome.get_ref().as_str())) {
            let hint = suggest(outcome.get_ref(), possible.iter().copied());
            self.refuse::<()>(outcome.span(), english!("flow_file.impossible_outcome", name, outcome), hint);
        }
        for outcome in needed.iter().filter(|outcome| !file.on.contains_key(outcome.as_str())) {
            let end = if [O::Fail, O::Reject].contains(outcome) { "failed" } else { "done" };
            let hint = english!("flow_file.no_edge_hint", outcome, end);
            self.refuse::<()>(name.span(), english!("flow_file.no_edge", outcome, name), hint);
        }
    }

    /// Returns true if the action can send the work back.
    fn judges(&self, action: &Action) -> bool {
        match action {
            Action::Role(role) => self.known.roles[role].reviews,
            Action::Checks(_) => true,
        }
    }
}
