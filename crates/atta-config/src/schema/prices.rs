//! The price table, in dollars for a million tokens.

use std::collections::BTreeMap;

use atta_wire::Usage;
use serde::Deserialize;

use super::values::Usd;

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Prices(BTreeMap<String, Price>);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: Usd,
    output: Usd,
    cache_read: Option<Usd>,
    cache_write: Option<Usd>,
}

impl Prices {
    /// Returns `None` if the model is not listed or no tokens were counted. Cached tokens without their own price cost
    /// as much as input.
    pub fn usd(&self, usage: &Usage) -> Option<f64> {
        let undated = usage
            .model
            .rsplit_once('-')
            .filter(|(_, date)| date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit()));
        self.0.get(&usage.model).or_else(|| self.0.get(undated?.0))?.usd(usage)
    }

    /// Returns what the tokens cost with the dearest model.
    pub fn highest_usd(&self, usage: &Usage) -> f64 {
        self.0.values().filter_map(|price| price.usd(usage)).fold(0.0, f64::max)
    }
}

impl Price {
    fn usd(&self, usage: &Usage) -> Option<f64> {
        let lines = [
            (usage.input, self.input),
            (usage.output, self.output),
            (usage.cache_read, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write, self.cache_write.unwrap_or(self.input)),
        ];
        lines.into_iter().filter_map(|(tokens, rate)| Some(tokens? as f64 * rate.0 / 1e6)).reduce(|a, b| a + b)
    }
}
