//! Measures how often the canary's decision rule is wrong, in a seeded simulation.

#[path = "../../crates/atta-warden/tests/simulation/world.rs"]
mod world;

use atta_warden::canary::Action;
use world::{Release, USUAL, play, tally};

/// These seeds differ from those of the tests.
const SEEDS: std::ops::Range<u64> = 1000..2000;

pub fn measure() {
    println!(
        "\n| Canary | Starts at | Rolled back | Median runs | Promoted | Median runs |\n|---|---|---|---|---|---|"
    );
    let cases = [
        ("Equal", USUAL, true),
        ("Equal, and never promoted", USUAL, false),
        ("Fails 50% against 10%", Release { fails: 0.5, ..USUAL }, true),
        ("Fails 30% against 10%", Release { fails: 0.3, ..USUAL }, true),
        ("Costs 4 times as much", Release { cost: 4.0, ..USUAL }, true),
        ("Touched 90% against 40%", Release { touched: 0.9, ..USUAL }, true),
    ];
    for ((name, other, promotes), percent) in cases.into_iter().flat_map(|case| [10, 50].map(|percent| (case, percent)))
    {
        let endings: Vec<_> = SEEDS.map(|seed| play(USUAL, other, percent, promotes, seed)).collect();
        let cells = [Action::Rollback, Action::Promote].map(|action| {
            let (share, median) = tally(&endings, action);
            format!("{:.1}% | {}", share * 100.0, median.map(|runs| runs.to_string()).unwrap_or_default())
        });
        println!("| {name} | {percent}% | {} |", cells.join(" | "));
    }
}
