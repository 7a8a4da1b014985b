//! Keeps the sums of each place, and the order in which a ranking visits the places.
//!
//! Each place has a ceiling that its score cannot exceed within the hour. A ranking visits places from the highest
//! ceiling down, and stops at the first that is too low. So its cost does not grow with the field.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::Settings;
use crate::fold::Fold;

const CEILING_LIFETIME: i64 = 3_600_000_000;
/// This margin covers rounding errors in a ceiling.
const SLACK: f64 = 1e-9;

#[derive(Default)]
pub(crate) struct Standing {
    pub fold: Fold,
    /// The highest score that the place's findings can reach.
    pub most: f64,
    ceiling: i64,
}

#[derive(Default)]
pub(crate) struct Standings {
    pub places: Vec<Standing>,
    /// The ceilings, each with its place.
    pub order: BTreeSet<(i64, usize)>,
    /// The times at which folds expire, each with its place. Only times before the end of `valid` are here.
    ending: BTreeSet<(i64, usize)>,
    /// The period in which the ceilings are valid.
    valid: Range<i64>,
}

/// Returns an integer that sorts in the same order as `value`.
pub(crate) fn rank(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Standing {
    /// While a fold is valid, its findings and its refusals can only decay.
    fn new(fold: Fold, valid: &Range<i64>, settings: &Settings) -> Self {
        let first = fold.totals(valid.start, settings);
        let (most, background) = (first.heat * (1.0 + SLACK), first.background * (1.0 + SLACK));
        let against = fold.totals(valid.end, settings).against * (1.0 - SLACK);
        Self { fold, most, ceiling: rank(most + background - against) }
    }
}

impl Standings {
    /// Advances to `now` and grows to `count` places. Returns the places that are new or whose fold has expired. The
    /// caller must `put` them.
    pub fn advance(&mut self, now: i64, count: usize, settings: &Settings) -> Vec<usize> {
        if now < self.valid.start {
            // The time has gone back, and the folds no longer have the refusals that had ended.
            *self = Self::default();
        }
        self.valid.start = now;
        if self.valid.is_empty() {
            self.valid.end = now + CEILING_LIFETIME;
            for standing in &mut self.places {
                *standing = Standing::new(std::mem::take(&mut standing.fold), &self.valid, settings);
            }
            self.order = self.places.iter().map(|standing| standing.ceiling).zip(0..).collect();
            let ends = self.places.iter().map(|standing| standing.fold.verdict.until).zip(0..);
            self.ending = ends.filter(|(until, _)| *until < self.valid.end).collect();
        }
        let ended = self.ending.range(..=(now, usize::MAX)).map(|(_, place)| *place);
        let stale = ended.chain(self.places.len()..count).collect();
        self.places.resize_with(count, Standing::default);
        stale
    }

    pub fn put(&mut self, place: usize, fold: Fold, settings: &Settings) {
        let (old, new) = (&self.places[place], Standing::new(fold, &self.valid, settings));
        self.order.remove(&(old.ceiling, place));
        self.order.insert((new.ceiling, place));
        self.ending.remove(&(old.fold.verdict.until, place));
        self.ending.extend(Some((new.fold.verdict.until, place)).filter(|(until, _)| *until < self.valid.end));
        self.places[place] = new;
    }
}
