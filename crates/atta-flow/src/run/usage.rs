//! Totals of tokens, time and money. A number that is unknown is never counted as zero.

use atta_wire::{Spend, Usage};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Totals {
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    pub tokens: Option<u64>,
    pub cache_hit_rate: Option<f64>,
    pub usd: Option<f64>,
    /// The part of `usd` that a subscription covers.
    pub notional_usd: f64,
    pub seconds: f64,
    pub attempts: usize,
    pub complete: bool,
}

impl Totals {
    /// `spends` has one entry for each session. It is `None` if the session reported nothing.
    pub fn of(spends: &[Option<&Spend>]) -> Self {
        let usages = || spends.iter().flatten().flat_map(|spend| &spend.models);
        let count = |field: fn(&Usage) -> Option<u64>| {
            usages().filter_map(field).reduce(u64::saturating_add).or(spends.is_empty().then_some(0))
        };
        let (input, output) = (count(|usage| usage.input), count(|usage| usage.output));
        let (cache_read, cache_write) = (count(|usage| usage.cache_read), count(|usage| usage.cache_write));
        let sum = |counts: &[Option<u64>]| counts.iter().flatten().copied().reduce(u64::saturating_add);
        let prompt = sum(&[input, cache_read, cache_write]).filter(|tokens| *tokens > 0);
        let whole = |usage: &Usage| {
            usage.usd.and(usage.input).and(usage.output).and(usage.cache_read).and(usage.cache_write).is_some()
        };
        let notional = spends.iter().flatten().filter(|spend| spend.notional).flat_map(|spend| &spend.models);
        Self {
            input,
            output,
            cache_read,
            cache_write,
            tokens: sum(&[input, output, cache_read, cache_write]),
            cache_hit_rate: cache_read.zip(prompt).map(|(read, prompt)| read as f64 / prompt as f64),
            usd: usages()
                .filter_map(|usage| usage.usd)
                .reduce(|a, b| a + b)
                .or(spends.is_empty().then_some(0.0))
                .map(rounded),
            notional_usd: rounded(notional.filter_map(|usage| usage.usd).fold(0.0, |a, b| a + b)),
            seconds: spends.iter().flatten().map(|spend| spend.millis).fold(0, u64::saturating_add) as f64 / 1000.0,
            attempts: spends.len(),
            complete: spends.iter().all(|spend| spend.is_some_and(|spend| !spend.partial && !spend.models.is_empty()))
                && usages().all(whole),
        }
    }
}

/// Keeps 0.1 + 0.2 from being shown as 0.30000000000000004.
fn rounded(usd: f64) -> f64 {
    (usd * 1e9).round() / 1e9
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spend() -> Spend {
        let usage = Usage {
            model: "m".into(),
            input: Some(10),
            output: Some(5),
            cache_read: Some(80),
            cache_write: Some(10),
            usd: Some(0.1),
        };
        Spend { models: vec![usage], ..Spend::default() }
    }

    #[test]
    fn the_hit_rate_leaves_out_output() {
        let totals = Totals::of(&[Some(&spend()), Some(&spend()), Some(&spend())]);
        assert_eq!(
            (totals.tokens, totals.cache_hit_rate, totals.usd, totals.complete),
            (Some(315), Some(0.8), Some(0.3), true)
        );
    }

    #[test]
    fn unknown_is_not_zero() {
        let unknown = Totals::of(&[Some(&Spend::default())]);
        assert_eq!((unknown.input, unknown.usd, unknown.complete), (None, None, false));
        let partly = Totals::of(&[Some(&spend()), None]);
        assert_eq!((partly.input, partly.complete), (Some(10), false));
    }
}
