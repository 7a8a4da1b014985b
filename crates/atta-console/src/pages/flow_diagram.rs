//! Draws a run's flow: the steps that have run, their rounds, the current step, and the edges that led back.

use std::collections::BTreeSet;

use atta_flow::definition::{Builtin, Flow, Target};
use atta_flow::model::StepPath;
use atta_flow::run::Run;
use maud::{Markup, html};

const GAP: usize = 22;
const TOP: usize = 46;
const HEIGHT: usize = 44;

/// Orders the steps so that each comes after those that lead to it, except along a loop.
fn order(flow: &Flow) -> Vec<&str> {
    fn walk<'a>(flow: &'a Flow, name: &'a str, seen: &mut BTreeSet<&'a str>, done: &mut Vec<&'a str>) {
        if seen.insert(name) {
            for edge in flow.steps[name].edges.values() {
                let target = if let Target::Step(step) = &edge.target { Some(step) } else { None };
                target.into_iter().chain(&edge.exhausted).for_each(|next| walk(flow, next, seen, done));
            }
            done.push(name);
        }
    }
    let mut done = Vec::new();
    walk(flow, &flow.start, &mut BTreeSet::new(), &mut done);
    done.into_iter().rev().collect()
}

pub(super) fn draw(flow: &Flow, run: &Run) -> Markup {
    let (mut steps, current) = (order(flow), run.step().map(StepPath::outermost));
    let has_visited = |name: &str| run.history.rounds.iter().any(|round| round.path.outermost() == name);
    let is_gate = |name: &str| matches!(flow.builtin_at(&name.into()), Some(Builtin::Gate(_)));
    // A gate only chooses the way, and a step that has not run may never do so.
    steps.retain(|name| current == Some(name) || (!is_gate(name) && has_visited(name)));
    let mut trail: Vec<&StepPath> = run.history.rounds.iter().map(|round| &round.path).collect();
    // The steps of a called flow are one round of the step that calls it.
    trail.dedup_by(|later, earlier| later.is_nested() && later.outermost() == earlier.outermost());
    let trail: Vec<usize> =
        trail.into_iter().filter_map(|step| steps.iter().position(|name| *name == step.outermost())).collect();
    let widths: Vec<usize> =
        steps.iter().map(|name| 20 + (name.len() * 15 / 2).max(flow.steps[*name].performer().len() * 6)).collect();
    let left = |index: usize| 4 + widths[..index].iter().sum::<usize>() + index * GAP;
    let middle = |index: usize| left(index) + widths[index] / 2;
    let jumps: BTreeSet<(usize, usize)> =
        trail.windows(2).map(|pair| (pair[0], pair[1])).filter(|(from, to)| *to != from + 1 && to != from).collect();
    let width = left(steps.len()).saturating_sub(GAP) + 12;
    html! {
        div.flow tabindex="0" role="img" aria-label=(say!("page_run.flow_flow_at_current", flow = run.header.flow, current)) {
            svg width=(width) height=(TOP + HEIGHT + 34) viewBox=(format!("0 0 {width} {}", TOP + HEIGHT + 34)) {
                defs { marker #tip viewBox="0 0 6 6" refX="5" refY="3" markerWidth="6" markerHeight="6" orient="auto" { path d="M0 0 6 3 0 6z" {} } }
                @for (from, to) in jumps {
                    @let (y, bend) = if to < from { (TOP, TOP - 40) } else { (TOP + HEIGHT, TOP + HEIGHT + 36) };
                    path.edge.back[to < from] marker-end="url(#tip)" d=(format!("M{0} {y} C{0} {bend} {1} {bend} {1} {y}", middle(from), middle(to))) {}
                }
                @for (index, name) in steps.iter().enumerate() {
                    @let rounds = trail.iter().filter(|visited| **visited == index).count();
                    @if index > 0 && trail.windows(2).any(|pair| pair == [index - 1, index]) {
                        path.edge marker-end="url(#tip)" d=(format!("M{} {} h{}", left(index) - GAP, TOP + HEIGHT / 2, GAP - 2)) {}
                    }
                    g.node.visited[rounds > 0].current[current == Some(*name)] {
                        rect x=(left(index)) y=(TOP) width=(widths[index]) height=(HEIGHT) rx="8" {}
                        text x=(middle(index)) y=(TOP + 19) { (name) }
                        text.by x=(middle(index)) y=(TOP + 34) { (super::parts::words(&flow.steps[*name].performer())) }
                        @if rounds > 1 {
                            circle cx=(left(index) + widths[index] - 2) cy=(TOP + 1) r="9" {}
                            text.rounds x=(left(index) + widths[index] - 2) y=(TOP + 5) { (rounds) }
                        }
                    }
                }
            }
        }
    }
}
