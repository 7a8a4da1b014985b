//! Statistical tests that stay valid however often they are evaluated.
//!
//! Tracks are drawn at random. If the releases are equally good, a run's outcome says nothing about its track. Betting
//! on the track from the outcome is then a fair game, whatever the tasks are and however the share changes. By Ville's
//! inequality, the chance that a stake of 1 ever grows to `1 / α` is at most `α`.

/// Each bet has a factor by which the canary may multiply the odds of a bad outcome, and its part of the stake.
const BETS: [(f64, f64); 3] = [(3.0, 0.15), (9.0, 0.65), (81.0, 0.2)];
/// A promotion must rule out that the canary's rate of bad runs is higher by this much.
const MARGIN: f64 = 0.2;

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub canary: bool,
    /// The chance that the run had of being drawn for the canary.
    pub share: f64,
    pub bad: bool,
}

/// Estimates the stable track's rate of bad runs. Without runs, the estimate is one in ten.
fn stable_rate(bad: u32, all: u32) -> f64 {
    (f64::from(bad) + 0.5) / (f64::from(all) + 5.0)
}

fn chance(rate: f64, bad: bool) -> f64 {
    if bad { rate } else { 1.0 - rate }
}

/// Returns the current and the highest evidence that the canary is worse.
pub(crate) fn harm(samples: &[Sample]) -> (f64, f64) {
    let (mut stakes, mut peak, mut bad, mut all) = (BETS.map(|(_, part)| part), 1.0_f64, 0, 0);
    for sample in samples {
        let rate = stable_rate(bad, all);
        for (stake, (odds, _)) in stakes.iter_mut().zip(BETS) {
            let (canary, stable) =
                (chance(odds * rate / (1.0 - rate + odds * rate), sample.bad), chance(rate, sample.bad));
            *stake *=
                if sample.canary { canary } else { stable } / (sample.share * canary + (1.0 - sample.share) * stable);
        }
        peak = peak.max(stakes.iter().sum());
        (bad, all) = (bad + u32::from(sample.bad && !sample.canary), all + u32::from(!sample.canary));
    }
    (stakes.iter().sum(), peak)
}

/// Returns how much likelier the canary's outcomes are at the stable rate than at a rate that is worse by the margin.
pub(crate) fn safety(samples: &[Sample]) -> f64 {
    let stable = || samples.iter().filter(|sample| !sample.canary);
    let rate = stable_rate(stable().filter(|sample| sample.bad).count() as u32, stable().count() as u32).min(0.75);
    let own = samples.iter().filter(|sample| sample.canary);
    own.map(|sample| (chance(rate, sample.bad) / chance(rate + MARGIN, sample.bad)).ln()).sum::<f64>().min(700.0).exp()
}
