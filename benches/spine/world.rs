//! Generates 90 days of signals, in which known faults are hidden among noise.

use fastrand::Rng;

pub const DAYS: usize = 90;
pub const FILES: usize = 500;
pub const FAULTS: usize = 20;
/// A deploy brings the faults and the fixes that have been merged since the last one.
pub const DEPLOY_EVERY: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Error,
    Slow,
    Gap,
    Doubt,
    /// A linter reports these two once, and they stand from then on.
    Lint,
    Vulnerability,
}

/// One finding on one day.
pub struct Alert {
    pub kind: Kind,
    pub file: usize,
    pub finding: usize,
    pub fault: Option<usize>,
    pub events: u64,
}

pub struct Fault {
    pub start: usize,
}

pub struct World {
    pub faults: Vec<Fault>,
    pub days: Vec<Vec<Alert>>,
    findings: usize,
}

/// Returns a number up to ten to the power of `most`, with each order of magnitude as likely as the others.
fn magnitude(rng: &mut Rng, most: f64) -> u64 {
    10f64.powf(rng.f64() * most) as u64
}

/// Busy files get more of the noise.
fn busy_file(rng: &mut Rng) -> usize {
    (rng.f64().powf(1.5) * FILES as f64) as usize
}

impl World {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut world = Self { faults: Vec::new(), days: (0..DAYS).map(|_| Vec::new()).collect(), findings: 0 };
        for file in rng.choose_multiple(0..FILES, FAULTS) {
            world.plant(rng, file);
        }
        for _ in 0..3 * FILES {
            world.add(Kind::Lint, busy_file(rng), None, 1, [0]);
        }
        for day in 0..DAYS {
            use Kind::{Doubt, Error, Lint, Slow, Vulnerability};
            let deployed = if day.is_multiple_of(DEPLOY_EVERY) { &[Error, Error, Error, Lint, Lint][..] } else { &[] };
            for kind in [Error, Error, Slow, Slow, Doubt, Doubt, Doubt, Doubt].iter().chain(deployed) {
                // A tenth of the noise lasts a second day, and a tenth of it is a burst that passes by itself.
                let lasts = 1 + usize::from(*kind != Lint && rng.f64() < 0.1);
                let most = if rng.f64() < 0.1 { 3.0 } else { 0.5 };
                world.add(*kind, busy_file(rng), None, magnitude(rng, most), (day..DAYS).take(lasts));
            }
            if rng.f64() < 0.05 {
                world.add(Vulnerability, busy_file(rng), None, 1, [day]);
            }
        }
        world
    }

    fn plant(&mut self, rng: &mut Rng, file: usize) {
        use Kind::{Error, Gap, Slow, Vulnerability};
        let (number, start) = (self.faults.len(), rng.usize(..DAYS - 14) / DEPLOY_EVERY * DEPLOY_EVERY);
        self.faults.push(Fault { start });
        // Each symptom has a chance of showing on a day, and an order of magnitude that its events can reach.
        let Some(main) = [(Error, 0.7, 3.0), (Error, 0.7, 3.0), (Error, 0.15, 0.5), (Slow, 0.7, 0.0)].get(number % 5)
        else {
            return self.add(Vulnerability, file, Some(number), 1, [start]);
        };
        let others = Vec::from_iter([(Gap, 0.1, 0.0), (Slow, 0.2, 0.0)].into_iter().filter(|_| rng.bool()));
        for (kind, chance, most) in [*main].into_iter().chain(others) {
            let events = magnitude(rng, most);
            self.add(kind, file, Some(number), events, (start..DAYS).filter(|_| rng.f64() < chance));
        }
    }

    fn add(
        &mut self,
        kind: Kind,
        file: usize,
        fault: Option<usize>,
        events: u64,
        days: impl IntoIterator<Item = usize>,
    ) {
        self.findings += 1;
        days.into_iter()
            .for_each(|day| self.days[day].push(Alert { kind, file, finding: self.findings, fault, events }));
    }
}
