//! Generates 90 days of signals, in which known faults are hidden among noise.

use fastrand::Rng;

pub const DAYS: usize = 90;
pub const FILES: usize = 500;
pub const FAULTS: usize = 20;

#[derive(Clone, Copy)]
pub struct Kind {
    pub worker: &'static str,
    pub strength: f64,
    pub half_life_days: f64,
}

const ERROR: Kind = Kind { worker: "sentry", strength: 2.0, half_life_days: 14.0 };
const SLOW: Kind = Kind { worker: "datadog", strength: 1.2, half_life_days: 7.0 };
const GAP: Kind = Kind { worker: "quality", strength: 1.0, half_life_days: 21.0 };
const DOUBT: Kind = Kind { worker: "quality", strength: 0.5, half_life_days: 14.0 };

/// One finding on one day.
pub struct Alert {
    pub kind: Kind,
    pub file: usize,
    pub finding: usize,
    pub fault: Option<usize>,
}

pub struct Fault {
    pub file: usize,
    pub start: usize,
}

pub struct World {
    pub faults: Vec<Fault>,
    pub days: Vec<Vec<Alert>>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (mut rng, mut findings) = (Rng::with_seed(seed), 0..);
        let mut world = Self { faults: Vec::new(), days: (0..DAYS).map(|_| Vec::new()).collect() };
        for (number, file) in rng.choose_multiple(0..FILES, FAULTS).into_iter().enumerate() {
            let start = rng.usize(..DAYS - 14);
            // Each symptom has a chance of showing on a day. They are frequent crashes, rare crashes and slow code.
            let main = [(ERROR, 0.7), (ERROR, 0.7), (ERROR, 0.15), (SLOW, 0.7)][number % 4];
            let others = [(GAP, 0.1), (SLOW, 0.2)].into_iter().filter(|_| rng.bool()).collect::<Vec<_>>();
            for ((kind, chance), finding) in [main].into_iter().chain(others).zip(&mut findings) {
                for day in (start..DAYS).filter(|_| rng.f64() < chance) {
                    world.days[day].push(Alert { kind, file, finding, fault: Some(number) });
                }
            }
            world.faults.push(Fault { file, start });
        }
        for day in 0..DAYS {
            for (kind, finding) in [ERROR, ERROR, SLOW, SLOW, DOUBT, DOUBT, DOUBT, DOUBT].into_iter().zip(&mut findings)
            {
                // Busy files get more of the noise, and a tenth of it lasts a second day.
                let (file, lasts) = ((rng.f64().powf(1.5) * FILES as f64) as usize, 1 + usize::from(rng.f64() < 0.1));
                for alerts in world.days.iter_mut().skip(day).take(lasts) {
                    alerts.push(Alert { kind, file, finding, fault: None });
                }
            }
        }
        world
    }
}
