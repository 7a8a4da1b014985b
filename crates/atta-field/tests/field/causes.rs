//! Simulates causes that span files, with a judge that is right about everything that it is shown.
//!
//! The field, the ties and the choice of candidates are the real ones. A run sees the issues that were open when it began.

use std::collections::BTreeSet;

use atta_field::triage::{CandidateTies, Caps, Judged, PastTriage, Ties, TriageState, choose, held, related};
use atta_field::{Deposit, Field, Tree};
use atta_wire::BaseFiles;
use fastrand::Rng;
use serde_json::json;

use crate::{day, deposit};

const CAUSES: usize = 40;
const DAYS: usize = 60;
const DAYS_OPEN: usize = 5;
const MOST_FILES: usize = 5;
const CAPS: Caps = Caps { candidates: 5, issues_a_day: 5, open_fixes: 5 };

fn path(cause: usize, place: usize) -> String {
    format!("app/c{cause}/p{place}.py")
}

fn cause_of(location: &str) -> usize {
    location[5..].split('/').next().unwrap().parse().unwrap()
}

/// Titles leave digits out of account, so each number becomes a word.
fn word(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect()
}

/// Returns each place's first day and its daily signal. One in ten causes leaves no trace that its files share, and the
/// errors and rules of different causes are often the same.
fn places(rng: &mut Rng) -> Vec<(usize, Deposit)> {
    let mut places = Vec::new();
    for cause in 0..CAUSES {
        let (start, trace, shared) = (rng.usize(..DAYS - 15), rng.usize(..10), word(rng.usize(..12)));
        for place in 0..rng.usize(1..=MOST_FILES) {
            let (file, own) = (path(cause, place), word(cause * MOST_FILES + place));
            let mut metadata =
                json!({"fingerprint": own, "title": format!("Error: only {own}"), "stack": [{"path": file}]});
            match trace {
                0..4 => metadata["title"] = json!(format!("KeyError: {shared}")),
                4..6 => metadata["stack"] = json!([{"path": file}, {"path": path(cause, MOST_FILES), "function": "f"}]),
                6..8 => metadata["rule"] = json!(shared),
                8 => metadata["commit"] = json!(cause.to_string()),
                _ => {}
            }
            let delay = if rng.bool() { 0 } else { rng.usize(..4) };
            places.push((
                start + delay,
                deposit(&format!("file {file}"), "sentry", 1.5 + 3.0 * rng.f64(), 0.0, metadata),
            ));
        }
    }
    places
}

/// Returns the number of issues, and of the causes that they are about.
fn play(seed: u64, joins: bool) -> (usize, usize) {
    let paths = (0..CAUSES).flat_map(|cause| (0..=MOST_FILES).map(move |place| path(cause, place)));
    let files = BaseFiles { paths: paths.collect(), ..BaseFiles::default() };
    let (places, tree, mut field) = (places(&mut Rng::with_seed(seed)), Tree::new(files.clone()), Field::default());
    field.set_tree(Tree::new(files));
    // Each matter has its cause and the day on which its issue is closed.
    let (mut known, mut ends, mut fixed) = (Vec::<PastTriage>::new(), Vec::<(usize, usize)>::new(), BTreeSet::new());
    for today in 0..DAYS {
        let now = day(today as f64);
        for (matter, (cause, _)) in known.iter_mut().zip(&ends).filter(|(_, (_, end))| *end == today) {
            matter.standing = TriageState::Settled { filed: !matter.has_joined };
            fixed.insert(*cause);
        }
        let due =
            places.iter().filter(|(first, signal)| *first <= today && !fixed.contains(&cause_of(&signal.location)));
        let due =
            due.map(|(_, signal)| Deposit { at: now, id: format!("{} {today}", signal.location), ..signal.clone() });
        field.add(today as u64 + 1, &Vec::from_iter(due));
        loop {
            // The judge would see that a fixed cause is gone.
            let mut candidates = field.candidates(now, usize::MAX);
            candidates.retain(|it| !fixed.contains(&cause_of(&it.hotspot.location)));
            let ties = Vec::from_iter(candidates.iter().map(|candidate| {
                let (_, signal) = places.iter().find(|(_, signal)| signal.location == candidate.hotspot.location)?;
                let is_free = joins && held(candidate, &known).is_none();
                is_free.then(|| CandidateTies::new(candidate, std::slice::from_ref(signal), &tree, &[]))
            }));
            let (skips, open) = (choose(&candidates, &ties, &known, (CAPS, 0), now.as_microsecond()), ends.clone());
            for index in (0..candidates.len()).filter(|index| skips[*index].is_none()) {
                let location = |index: usize| candidates[index].hotspot.location.clone();
                let cause = cause_of(&location(index));
                let same =
                    [index].into_iter().chain(related(&ties, index)).filter(|it| cause_of(&location(*it)) == cause);
                let earlier = open.iter().find(|(own, _)| *own == cause);
                known.push(PastTriage {
                    places: same
                        .map(|it| Judged { scope: "file".into(), location: location(it), ..Judged::default() })
                        .collect(),
                    ties: Ties::default(),
                    has_joined: earlier.is_some(),
                    at: now.as_microsecond(),
                    standing: TriageState::Open { url: String::new(), fixing: false },
                });
                ends.push(earlier.copied().unwrap_or((cause, today + DAYS_OPEN)));
            }
            if ends.len() == open.len() {
                break;
            }
        }
    }
    (known.iter().filter(|matter| !matter.has_joined).count(), BTreeSet::from_iter(ends.iter().map(|end| end.0)).len())
}

#[test]
fn with_a_judge_that_is_right_few_issues_are_duplicates() {
    const WORLDS: usize = 10;
    let [apart, joined] = [false, true].map(|joins| {
        let (issues, causes) =
            (0..WORLDS as u64).map(|seed| play(seed, joins)).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        let duplicates = 100.0 * (issues - causes) as f64 / issues as f64;
        println!(
            "with related candidates: {joins}; {issues} issues for {causes} causes; {duplicates:.1}% are duplicates"
        );
        assert_eq!(causes, WORLDS * CAUSES);
        duplicates
    });
    assert!(joined < 5.0 && apart > 20.0, "{joined}% and {apart}%");
}
