//! Finds the mistakes that only the whole graph shows.

use std::collections::BTreeSet;

use atta_text::english;
use atta_wire::Problem;

use crate::definition::flow::{Edge, Flow, Step, Target};
use crate::model::StepOutcome;

impl Edge {
    fn step(&self) -> Option<&str> {
        match &self.target {
            Target::Step(step) => Some(step),
            Target::End(_) => None,
        }
    }
}

impl Step {
    /// Returns the next steps that neither a bound nor a person limits, each with the line of its edge.
    fn unbounded_successors(&self) -> impl Iterator<Item = (&str, u32)> {
        let edges = self.edges.iter().filter(|(outcome, _)| !self.needs_person(&StepOutcome::named(outcome)));
        edges.filter_map(|(_, edge)| {
            Some((if edge.max.is_some() { edge.exhausted.as_deref()? } else { edge.step()? }, edge.line))
        })
    }
}

impl Flow {
    /// Returns the steps that a run at `from` can reach, including `from`.
    pub fn reachable<'a>(&'a self, from: &'a str) -> BTreeSet<&'a str> {
        let (mut seen, mut queue) = (BTreeSet::from([from]), vec![from]);
        while let Some(name) = queue.pop() {
            for edge in self.steps.get(name).into_iter().flat_map(|step| step.edges.values()) {
                queue.extend(edge.step().into_iter().chain(edge.exhausted.as_deref()).filter(|next| seen.insert(next)));
            }
        }
        seen
    }

    pub(super) fn graph_problems(&self, path: &str) -> Vec<Problem> {
        let reached = self.reachable(&self.start);
        let mut problems = Vec::new();
        for (name, step) in self.steps.iter().filter(|(name, _)| !reached.contains(name.as_str())) {
            let message = english!("flow_file.unreachable", name);
            problems.push(Problem::new(message, english!("flow_file.unreachable_hint")).at(path, step.line));
        }
        if let Some((cycle, line)) = self.unbounded_cycle(&reached) {
            let hint = english!("flow_file.unbounded_loop_hint");
            problems.push(
                Problem::new(english!("flow_file.unbounded_loop", cycle = cycle.join(" → ")), hint).at(path, line),
            );
        }
        if self.steps.values().flat_map(|step| step.edges.values()).all(|edge| edge.step().is_some()) {
            let problem = Problem::new(english!("flow_file.never_ends"), english!("flow_file.never_ends_hint"));
            problems.push(problem.at(path, self.steps[&self.start].line));
        }
        problems
    }

    fn unbounded_cycle<'a>(&'a self, reached: &BTreeSet<&'a str>) -> Option<(Vec<&'a str>, u32)> {
        let mut cleared = BTreeSet::new();
        // The search begins at the start, so that the reported edge is the one that leads back.
        let mut roots = [self.start.as_str()].into_iter().chain(reached.iter().copied());
        roots.find_map(|root| self.cycle_through(&mut vec![root], &mut cleared))
    }

    fn cycle_through<'a>(
        &'a self,
        trail: &mut Vec<&'a str>,
        cleared: &mut BTreeSet<&'a str>,
    ) -> Option<(Vec<&'a str>, u32)> {
        let here = *trail.last()?;
        for (next, line) in self.steps[here].unbounded_successors() {
            if let Some(first) = trail.iter().position(|step| *step == next) {
                return Some(([&trail[first..], &[next]].concat(), line));
            }
            if !cleared.contains(next) {
                trail.push(next);
                if let Some(cycle) = self.cycle_through(trail, cleared) {
                    return Some(cycle);
                }
                trail.pop();
            }
        }
        cleared.insert(here);
        None
    }
}
