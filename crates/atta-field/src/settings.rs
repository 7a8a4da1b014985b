//! The field's settings. They apply when the field is read, so changing them needs no replay.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The score at which a location becomes a candidate.
    pub threshold: f64,
    /// One finding of one source scores at most this multiple of its strongest deposit.
    pub recurrence: f64,
    /// The bonus for agreement, as a fraction of what all sources except the strongest add.
    pub agreement: f64,
    /// The smallest gain in strength that overrules a refusal.
    pub overrule: f64,
    pub refusal_half_lives: f64,
    pub retention_days: f64,
    /// These four maps hold weights, by names in lower case.
    pub workers: BTreeMap<String, f64>,
    pub categories: BTreeMap<String, f64>,
    pub environments: BTreeMap<String, f64>,
    pub rules: BTreeMap<String, f64>,
    /// The weights of files, by patterns as in `.gitignore`.
    pub paths: BTreeMap<String, f64>,
    /// For each scope, this maps a location to its file.
    pub aliases: BTreeMap<String, BTreeMap<String, String>>,
    /// The scope, the location and the code of each answer of the role `locator` that still holds.
    pub located: Vec<(String, String, crate::Alias)>,
    /// The folder of each service that has one, by its name in lower case.
    pub services: BTreeMap<String, String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threshold: 3.0,
            recurrence: 3.0,
            agreement: 0.5,
            overrule: 1.0,
            refusal_half_lives: 2.0,
            retention_days: 180.0,
            workers: BTreeMap::new(),
            categories: BTreeMap::new(),
            environments: BTreeMap::new(),
            rules: BTreeMap::new(),
            paths: BTreeMap::new(),
            aliases: BTreeMap::new(),
            located: Vec::new(),
            services: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub(crate) fn weight(&self, worker: &str, category: &str, environment: &str) -> f64 {
        [(&self.workers, worker), (&self.categories, category), (&self.environments, environment)]
            .into_iter()
            .filter_map(|(weights, name)| weights.get(&name.to_lowercase()))
            .product()
    }

    /// A name that ends in `*` stands for all rules that start like it. The longest name that fits counts.
    pub(crate) fn rule_weight(&self, rule: &str) -> f64 {
        let rule = rule.to_lowercase();
        let starts =
            |name: &str| !rule.is_empty() && name.strip_suffix('*').is_some_and(|start| rule.starts_with(start));
        let family = || self.rules.iter().filter(|(name, _)| starts(name)).max_by_key(|(name, _)| name.len());
        self.rules.get_key_value(&rule).or_else(family).map_or(1.0, |(_, weight)| *weight)
    }
}
