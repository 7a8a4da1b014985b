//! The rules for inputs that the engine could not handle.

use std::time::Duration;

use atta_text::english;
use atta_wire::{Backoff, SetAside, SetAsideInput, Stop};

use crate::stops::{Reason, stop};

const RETRIES: Backoff = Backoff { first: Duration::from_secs(10), longest: Duration::from_secs(600) };
/// The list must fit into one message. The bytes of an input that leaves the list stay in their blob.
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

/// Returns the stop that shows a list, or `None` if the list is empty. `run` is empty for inputs without a run.
pub fn stop_for(repo: &str, run: &str, list: &SetAside) -> Option<Stop> {
    let first = list.inputs.first()?;
    let message = english!("stop.set_aside", count = list.inputs.len(), cause = first.cause);
    let lifts = english!("stop.set_aside_until", run);
    Some(Stop { repo: repo.to_owned(), ..stop(reason_for(run), run, message, lifts) })
}

pub fn reason_for(run: &str) -> Reason {
    if run.is_empty() { Reason::BadInput } else { Reason::SetAside }
}

#[cfg(test)]
mod tests {
    use atta_wire::Stops;

    use super::*;
    use crate::stops::{lift, raise, reconcile};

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
        for (repo, run) in [("shop", "abc"), ("", "")] {
            raise(&mut stops, stop_for(repo, run, &list_of_one()).unwrap(), 1);
            reconcile(&mut stops, repo, Vec::new(), 2);
        }
        assert_eq!(Vec::from_iter(stops.stops.iter().map(|stop| stop.holds)), [false, false]);
        lift(&mut stops, "shop", "someone", 3);
        assert_eq!(Vec::from_iter(stops.stops.iter().map(|stop| &*stop.reason)), ["set_aside"]);
    }
}
