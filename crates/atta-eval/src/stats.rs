//! The statistics of a report. The unit is a task, because the repeats of one task are not independent.

/// All comparisons of one measure in a report share this chance of a false difference.
pub const ALPHA: f64 = 0.05;
const POWER: f64 = 0.8;

/// Returns the z above which a normal variable lies with chance `p`, which is at most a half. This is formula 26.2.23
/// of Abramowitz and Stegun, whose error is below 0.00045.
fn z_above(p: f64) -> f64 {
    let t = (-2.0 * p.ln()).sqrt();
    t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
}

/// Returns Wilson's 95% interval. Without a task, it is the whole range.
pub fn interval(share: f64, tasks: usize) -> [f64; 2] {
    if tasks == 0 {
        return [0.0, 1.0];
    }
    let (n, z) = (tasks as f64, z_above(ALPHA / 2.0));
    let (middle, spread) =
        (share + z * z / (2.0 * n), z * (share * (1.0 - share) / n + (z / (2.0 * n)).powi(2)).sqrt());
    [middle - spread, middle + spread].map(|end| (end / (1.0 + z * z / n) * 1e4).round().clamp(0.0, 1e4).abs() / 1e4)
}

/// Returns the two-sided p-value of the exact sign test. With one trial for each task, that is McNemar's test.
pub fn sign_test(wins: usize, losses: usize) -> f64 {
    let n = (wins + losses) as f64;
    let (mut log_chance, mut tail) = (-n * 2f64.ln(), 0.0);
    for k in (0..=wins.min(losses)).map(|k| k as f64) {
        tail += log_chance.exp();
        log_chance += ((n - k) / (k + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}

/// Returns how many tasks show a true `gap` in four of five evaluations, if the set-ups differ on the share
/// `discordant` of all tasks. It is the normal approximation, with a correction for continuity.
pub fn tasks_needed(gap: f64, discordant: f64, alpha: f64) -> usize {
    let spread =
        z_above(alpha / 2.0) * discordant.sqrt() + z_above(1.0 - POWER) * (discordant - gap * gap).max(0.0).sqrt();
    ((spread / gap).powi(2) + 2.0 / gap).ceil() as usize
}

#[test]
fn the_figures_agree_with_known_values() {
    let near = |found: f64, known: f64, within: f64| assert!((found - known).abs() <= within, "{found} is not {known}");
    near(interval(0.5, 10)[0], 0.2366, 0.001);
    near(interval(1.0, 20)[0], 0.8389, 0.001);
    assert_eq!([interval(0.0, 3)[0], interval(1.0, 3)[1]], [0.0, 1.0]);
    near(sign_test(6, 0), 0.03125, 1e-12);
    near(sign_test(2, 10), 158.0 / 4096.0, 1e-12);
    near(sign_test(2500, 2500), 1.0, 1e-9);
    assert_eq!(sign_test(0, 0), 1.0);
    // These come from the exact test.
    for (gap, exact) in [(0.15, 75.0), (0.10, 170.0), (0.05, 660.0)] {
        near(tasks_needed(gap, 0.2, ALPHA) as f64, exact, exact * 0.1);
    }
}
