//! Tests that stay valid however often they are looked at.
//!
//! Tracks are drawn by lot. If the releases are alike, a run's outcome says nothing about its track, so betting on the
//! track from the outcome is a fair game, whatever the tasks and however the share changes. By Ville's inequality,
//! a stake of 1 then ever grows to `1 / α` with a chance of at most `α`.

/// By how much the canary may multiply the odds of a bad outcome, and the part of the stake that is bet on that.
const BETS: [(f64, f64); 3] = [(3.0, 0.15), (9.0, 0.65), (81.0, 0.2)];
/// A promotion has to rule out that this share of runs more goes badly.
const MARGIN: f64 = 0.2;

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub canary: bool,
    /// The chance that it had of being the canary's.
    pub share: f64,
    pub bad: bool,
}

/// One in ten, until the runs say otherwise.
fn stable_rate(bad: u32, all: u32) -> f64 {
    (f64::from(bad) + 0.5) / (f64::from(all) + 5.0)
}

fn chance(rate: f64, bad: bool) -> f64 {
    if bad { rate } else { 1.0 - rate }
}

/// The evidence that the canary is worse: now, and at its highest.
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

/// How much likelier the canary's outcomes are at stable's rate than at one that is worse by the margin.
pub(crate) fn safety(samples: &[Sample]) -> f64 {
    let stable = || samples.iter().filter(|sample| !sample.canary);
    let rate = stable_rate(stable().filter(|sample| sample.bad).count() as u32, stable().count() as u32).min(0.75);
    let own = samples.iter().filter(|sample| sample.canary);
    own.map(|sample| (chance(rate, sample.bad) / chance(rate + MARGIN, sample.bad)).ln()).sum::<f64>().min(700.0).exp()
}
