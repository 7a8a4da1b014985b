//! The rules for inputs that the engine could not handle.

use std::time::Duration;

use atta_flow::model::{RepoName, RunId};
use atta_text::english;
use atta_wire::{Backoff, SetAside, SetAsideInput, Stop, Stops};

use crate::stops::{Reason, clear, raise, stop};

const RETRIES: Backoff = Backoff { first: Duration::from_secs(10), longest: Duration::from_secs(600) };
/// The list must fit into one message.
const MOST_LISTED: usize = 100;

fn same(one: &SetAsideInput, other: &SetAsideInput) -> bool {
    (&one.subject, &one.blob) == (&other.subject, &other.blob)
}

/// Adds an input to the list. An input that is listed already only gets the new cause.
pub fn add(list: &mut SetAside, input: &SetAsideInput) {
    match list.inputs.iter().position(|known| same(known, input)) {
        Some(known) => list.inputs[known].cause.clone_from(&input.cause),
        // The first inputs are the likeliest to be real, so a flood does not push them out.
        None if list.inputs.len() >= MOST_LISTED => {}
        None => list.inputs.push(input.clone()),
    }
}

pub fn remove(list: &mut SetAside, input: &SetAsideInput) {
    list.inputs.retain(|known| !same(known, input));
}

/// Returns the inputs to try again now, and records the try. An input is due at once if its last try came before
/// `changed_at`, the last time at which the engine was started or a person ran `atta unpause`.
pub fn take_due(list: &mut SetAside, changed_at: i64, now: i64) -> Vec<SetAsideInput> {
    let is_due = |input: &&mut SetAsideInput| {
        input.tried_at < changed_at.min(now) || now - input.tried_at >= RETRIES.delay(input.retries).as_micros() as i64
    };
    let record = |input: &mut SetAsideInput| {
        (input.tried_at, input.retries) = (now, input.retries + 1);
        input.clone()
    };
    list.inputs.iter_mut().filter(is_due).map(record).collect()
}

/// Makes the stop of a list match it: an empty list has no stop. `owner` is `None` for the inputs without a run.
pub fn show(stops: &mut Stops, owner: Option<(&RepoName, &RunId)>, list: &SetAside, now: i64) {
    let (repo, run) = owner.unzip();
    let (reason, run) = (reason_for(run), run.map_or("", RunId::as_str));
    let Some(first) = list.inputs.first() else { return clear(stops, reason, repo, run) };
    let message = english!("stop.set_aside", count = list.inputs.len(), cause = first.cause);
    let lifts = english!("stop.set_aside_until", run);
    let repo = repo.map(RepoName::to_string).unwrap_or_default();
    raise(stops, Stop { repo, ..stop(reason, run, message, lifts) }, now);
}

/// Returns each stop that shows a list, with the list's run if it has one.
pub fn shown(stops: &Stops) -> impl Iterator<Item = (&Stop, Option<RunId>)> {
    stops.stops.iter().filter_map(|stop| {
        let run = (!stop.subject.is_empty()).then(|| RunId::from(&stop.subject));
        (Reason::of(stop) == reason_for(run.as_ref())).then_some((stop, run))
    })
}

fn reason_for(run: Option<&RunId>) -> Reason {
    if run.is_some() { Reason::SetAside } else { Reason::BadInput }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stops::{lift, reconcile};

    const SECOND: i64 = 1_000_000;

    fn list_of_one() -> SetAside {
        let (mut list, input) = (SetAside::default(), SetAsideInput { tried_at: SECOND, ..SetAsideInput::default() });
        add(&mut list, &input);
        add(&mut list, &input);
        list
    }

    #[test]
    fn an_input_is_listed_once_and_tried_less_and_less_often_or_at_once_after_a_change() {
        let mut list = list_of_one();
        let due = [(0, 10), (0, 11), (0, 30), (0, 31), (32, 33), (32, 34)]
            .map(|(changed_at, now)| take_due(&mut list, changed_at * SECOND, now * SECOND).len());
        assert_eq!(due, [0, 1, 0, 1, 1, 0]);
    }

    #[test]
    fn its_stop_blocks_nothing_and_only_that_of_no_run_clears_on_unpause() {
        let mut stops = Stops::default();
        let (shop, run) = (RepoName::from("shop"), RunId::from("abc"));
        for owner in [Some((&shop, &run)), None] {
            show(&mut stops, owner, &list_of_one(), 1);
            reconcile(&mut stops, owner.map(|(repo, _)| repo), Vec::new(), 2);
        }
        assert_eq!(Vec::from_iter(shown(&stops).map(|(_, run)| run)), [Some(run.clone()), None]);
        assert_eq!(Vec::from_iter(stops.stops.iter().map(|stop| stop.holds)), [false, false]);
        lift(&mut stops, &shop, "someone", 3);
        assert_eq!(Vec::from_iter(stops.stops.iter().map(|stop| &*stop.reason)), ["set_aside"]);
        show(&mut stops, Some((&shop, &run)), &SetAside::default(), 4);
        assert!(stops.stops.is_empty());
    }
}
