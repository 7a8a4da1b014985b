//! Measures how often the canary's rule errs, with a few seeds. `make bench ONLY=canary` uses many.

mod world;

use atta_warden::canary::Action;
use world::{Release, USUAL, play, tally};

fn endings(other: Release, percent: u32) -> Vec<(Action, u32)> {
    (0..60).map(|seed| play(USUAL, other, percent, true, seed)).collect()
}

#[test]
fn an_equal_release_is_promoted() {
    let endings = endings(USUAL, 25);
    assert!(tally(&endings, Action::Rollback).0 <= 0.05 && tally(&endings, Action::Promote).0 >= 0.9, "{endings:?}");
}

#[test]
fn a_release_that_fails_half_its_runs_is_caught_within_a_median_of_twenty() {
    let (share, median) = tally(&endings(Release { fails: 0.5, ..USUAL }, 25), Action::Rollback);
    assert!(share >= 0.95 && median <= Some(20), "{share} {median:?}");
}

#[test]
fn a_release_that_costs_far_more_or_is_never_merged_untouched_is_caught() {
    for other in [Release { cost: 6.0, ..USUAL }, Release { touched: 1.0, ..USUAL }] {
        assert!(tally(&endings(other, 25), Action::Rollback).0 >= 0.6);
    }
}
