//! `[field]`: weights, aliases, thresholds and the retention.

use std::collections::BTreeMap;

use atta_field::Settings;
use atta_text::{PathPattern, english};
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Field {
    threshold: Option<Number<0>>,
    recurrence: Option<Number<1>>,
    agreement: Option<Number<0>>,
    overrule: Option<Number<0>>,
    refusal_half_lives: Option<Number<0>>,
    retention_days: Option<Number<0>>,
    weights: Weights,
    aliases: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Weights {
    worker: BTreeMap<String, Number<0>>,
    category: BTreeMap<String, Number<0>>,
    environment: BTreeMap<String, Number<0>>,
    rule: BTreeMap<String, Number<0>>,
    path: BTreeMap<Pattern, Number<0>>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        match PathPattern::new(&pattern) {
            Ok(parsed) if parsed.is_negated() => Err(english!("config.negated_weight_path", pattern)),
            Ok(_) => Ok(Self(pattern)),
            Err(cause) => Err(english!("config.bad_weight_path", pattern, cause)),
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Number<const MIN: u8>(f64);

impl<const MIN: u8> TryFrom<f64> for Number<MIN> {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let in_range = (f64::from(MIN)..=100_000.0).contains(&number);
        in_range
            .then_some(Self(number))
            .ok_or_else(|| english!("config.number_out_of_range", number = number.to_string(), min = MIN))
    }
}

impl Field {
    pub fn settings(&self) -> Settings {
        let default = Settings::default();
        let or = |number: Option<Number<0>>, default: f64| number.map_or(default, |number| number.0);
        let weights = |weights: &BTreeMap<String, Number<0>>| {
            weights.iter().map(|(name, weight)| (name.to_lowercase(), weight.0)).collect()
        };
        Settings {
            threshold: or(self.threshold, default.threshold),
            recurrence: self.recurrence.map_or(default.recurrence, |number| number.0),
            agreement: or(self.agreement, default.agreement),
            overrule: or(self.overrule, default.overrule),
            refusal_half_lives: or(self.refusal_half_lives, default.refusal_half_lives),
            retention_days: or(self.retention_days, default.retention_days),
            workers: weights(&self.weights.worker),
            categories: weights(&self.weights.category),
            environments: weights(&self.weights.environment),
            rules: weights(&self.weights.rule),
            paths: self.weights.path.iter().map(|(pattern, weight)| (pattern.0.clone(), weight.0)).collect(),
            located: Vec::new(),
            aliases: self.aliases.iter().map(|(scope, aliases)| (scope.to_lowercase(), aliases.clone())).collect(),
            services: BTreeMap::new(),
        }
    }
}
