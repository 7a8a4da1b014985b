//! Adds the findings of one place up to its score, so that harm counts and not volume.

/// A finding whose deposits are all weaker than this is minor. So is every finding of a scan.
pub(crate) const MAJOR: f64 = 2.0;
/// Each further minor finding of a source counts this fraction of what the one before it would.
const DIMINISHING: f64 = 0.7;

/// Each tenfold of an error's events, and of its users, adds this fraction of the usual strength.
const EACH_TENFOLD: f64 = 0.25;
const MOST_REACH: f64 = 3.0;

/// Returns the multiple of the usual strength for an error with so many events on one day, and so many users.
pub fn reach(events: u64, users: u64) -> f64 {
    let tenfolds = |count: u64| (count.max(1) as f64).log10();
    (1.0 + EACH_TENFOLD * (tenfolds(events) + tenfolds(users))).min(MOST_REACH)
}

/// The score never falls when a finding gets stronger. The ceilings of the standings rely on that.
#[derive(Default)]
pub(crate) struct Score {
    all: f64,
    strongest: f64,
    major: f64,
    minor: Vec<f64>,
}

impl Score {
    pub fn add(&mut self, strength: f64, minor: bool) {
        if minor { self.minor.push(strength) } else { self.major += strength }
    }

    /// Call this after the last finding of each source.
    pub fn end_source(&mut self) {
        self.minor.sort_unstable_by(f64::total_cmp);
        let minor = self.minor.drain(..).fold(0.0, |weaker, strength| strength + DIMINISHING * weaker);
        let source = std::mem::take(&mut self.major) + minor;
        self.all += source;
        self.strongest = self.strongest.max(source);
    }

    /// The bonus grows with what the other sources add, so a source whose deposit has decayed adds no bonus.
    pub fn total(&self, agreement: f64) -> f64 {
        self.all + agreement * (self.all - self.strongest)
    }
}
