//! The categories of signals, and their default strengths.

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use atta_field::RUNTIME_ERROR;
use atta_field::history::HISTORY;
use atta_field::{Deposit, meta};

pub const SLOW_REQUEST: &str = "slow_request";
pub const SLOW_QUERY: &str = "slow_query";
pub const COST_SPIKE: &str = "cost_spike";
pub const ALERT: &str = "alert";
pub const TEST_GAP: &str = "test_gap";
pub const FINDING: &str = "finding";
pub const DOUBTFUL: &str = "doubtful";
pub const ACCEPTED: &str = "accepted";

/// For each category, the strength of a deposit and its half-life in days.
#[derive(Debug, Clone, PartialEq)]
pub struct Strengths(BTreeMap<String, (f64, f64)>);

impl Default for Strengths {
    fn default() -> Self {
        let values = [
            (RUNTIME_ERROR, (2.0, 14.0)),
            (SLOW_REQUEST, (1.2, 14.0)),
            (SLOW_QUERY, (1.2, 14.0)),
            (COST_SPIKE, (1.2, 14.0)),
            (ALERT, (1.2, 14.0)),
            (TEST_GAP, (1.0, 21.0)),
            (FINDING, (1.0, 14.0)),
            (DOUBTFUL, (0.5, 14.0)),
            (HISTORY, (1.0, 14.0)),
            (ACCEPTED, (-1.5, 60.0)),
        ];
        Self(values.map(|(category, value)| (category.to_owned(), value)).into())
    }
}

impl Strengths {
    /// `None` keeps the current value. A new category starts at 1.0 for 14 days, and a strength of 0 switches a
    /// category off.
    pub fn set(&mut self, category: &str, strength: Option<f64>, half_life: Option<f64>) {
        let value = self.0.entry(category.to_owned()).or_insert((1.0, 14.0));
        *value = (strength.unwrap_or(value.0), half_life.unwrap_or(value.1));
    }

    pub fn get(&self, category: &str) -> Option<(f64, f64)> {
        self.0.get(category).copied()
    }

    /// Gives these strengths to a deposit that was made with the default ones. Returns `None` if its category is off.
    pub fn apply(&self, deposit: Deposit) -> Option<Deposit> {
        static USUAL: LazyLock<Strengths> = LazyLock::new(Strengths::default);
        let category = deposit.text(meta::CATEGORY);
        let ((usual, _), (strength, half_life_days)) = (USUAL.get(category)?, self.get(category)?);
        (strength != 0.0).then_some(Deposit {
            strength: deposit.strength * (strength / usual),
            half_life_days,
            ..deposit
        })
    }

    pub fn categories(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}
