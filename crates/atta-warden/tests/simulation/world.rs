//! Simulates runs. They go through the real draw, and the real rule is evaluated after each run.

use atta_warden::canary::{Action, apply, draw, judge, start};
use atta_warden::compare::compare;
use atta_wire::{Canary, CanaryRules, Overlay, Summary};

const HOUR: i64 = 3_600_000_000;
/// After this many of its runs, a canary counts as undecided.
const HORIZON: u32 = 200;

#[derive(Clone, Copy)]
pub struct Release {
    pub fails: f64,
    pub cost: f64,
    pub touched: f64,
}

pub const USUAL: Release = Release { fails: 0.1, cost: 1.0, touched: 0.4 };

fn outcome(release: Release, random: &mut fastrand::Rng, now: i64) -> Summary {
    let size = (random.f64() * 2.5).exp();
    Summary {
        ended_at: now,
        ended_badly: random.f64() < release.fails,
        rounds: 1 + (0..4).take_while(|_| random.f64() < 0.4).count() as u32,
        usd: Some(size * release.cost),
        agent_millis: (size * 200_000.0) as u64,
        pr_url: "url".to_owned(),
        pr_outcome: if random.f64() < release.touched { "merged_after_changes" } else { "merged_untouched" }.to_owned(),
        pr_ended_at: now + HOUR,
        ..Summary::default()
    }
}

/// Returns the last action, and the number of canary runs before it. One run ends each hour. Without `promotes` the
/// canary keeps running, so a false alarm has more chances than in real use.
pub fn play(stable: Release, other: Release, percent: u32, promotes: bool, seed: u64) -> (Action, u32) {
    let rules = CanaryRules { min_runs: 20, max_percent: 50, window_millis: 72 * 3_600_000, grace_millis: 0 };
    let (mut canary, mut random, mut runs) = (Canary::default(), fastrand::Rng::with_seed(seed), Vec::new());
    start(&mut canary, &seed.to_string(), Overlay::default(), percent, false, "", 0).unwrap();
    loop {
        let (now, draw) = ((runs.len() as i64 + 1) * HOUR, draw(&canary, &runs.len().to_string().into()).unwrap());
        runs.push(Summary {
            draw: Some(draw.clone()),
            ..outcome(if draw.chosen { other } else { stable }, &mut random, now)
        });
        let comparison = compare(&canary.id, runs.iter(), &rules, now);
        match (judge(&canary, &comparison, &rules).0, comparison.measures[0].canary.runs) {
            (Action::Rollback, ended) => return (Action::Rollback, ended),
            (Action::Promote, ended) if promotes => return (Action::Promote, ended),
            (_, HORIZON) => return (Action::Wait, HORIZON),
            (action @ Action::Ramp(_), ended) => apply(&mut canary, action, "", ended, "", now).unwrap(),
            _ => {}
        }
    }
}

/// Returns the share of canaries that ended in `action`, and the median number of canary runs until then. The other
/// canaries count as never reaching it.
pub fn tally(endings: &[(Action, u32)], action: Action) -> (f64, Option<u32>) {
    let mut runs: Vec<u32> = endings.iter().filter(|ending| ending.0 == action).map(|ending| ending.1).collect();
    runs.sort_unstable();
    (runs.len() as f64 / endings.len() as f64, runs.get(endings.len() / 2).copied())
}
