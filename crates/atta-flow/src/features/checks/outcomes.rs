//! The tests of one check, each with a unique name.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::varying::{self, Shape};
use crate::runner::{Case, Outcome};

/// The tests keep their report's order, the only way to tell tests of one name apart. This type is stored as JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tests(IndexMap<String, Entry>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Entry {
    Fixed(Outcome),
    /// The test has another name in each run of the same code.
    Varying(Outcome, Shape),
}

impl Entry {
    fn outcome(&self) -> Outcome {
        let (Self::Fixed(outcome) | Self::Varying(outcome, _)) = self;
        *outcome
    }

    fn set(&mut self, new: Outcome) {
        let (Self::Fixed(outcome) | Self::Varying(outcome, _)) = self;
        *outcome = new;
    }

    fn shape(&self) -> Option<&Shape> {
        match self {
            Self::Fixed(_) => None,
            Self::Varying(_, shape) => Some(shape),
        }
    }
}

/// The second test of one name becomes `NAME #2`, so that neither can be mistaken for the other.
impl FromIterator<Case> for Tests {
    fn from_iter<I: IntoIterator<Item = Case>>(cases: I) -> Self {
        let (mut tests, mut namesakes) = (IndexMap::new(), BTreeMap::new());
        for (name, outcome) in cases {
            let mut unique = name.clone();
            while tests.contains_key(&unique) {
                let count = namesakes.entry(name.clone()).or_insert(1);
                *count += 1;
                unique = format!("{name} #{count}");
            }
            tests.insert(unique, Entry::Fixed(outcome));
        }
        Self(tests)
    }
}

/// Returns `NAME` for `NAME #2`, the second test of that name.
pub(crate) fn first_of_name(name: &str) -> Option<&str> {
    name.rsplit_once(" #").filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(first, _)| first)
}

impl Tests {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<Outcome> {
        self.0.get(name).map(Entry::outcome)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, Outcome)> {
        self.0.iter().map(|(name, entry)| (name, entry.outcome()))
    }

    pub fn with(&self, wanted: Outcome) -> impl Iterator<Item = &String> {
        self.iter().filter(move |(_, outcome)| *outcome == wanted).map(|(name, _)| name)
    }

    pub fn failing(&self) -> impl Iterator<Item = &String> {
        self.iter().filter(|(_, outcome)| *outcome >= Outcome::Failed).map(|(name, _)| name)
    }

    pub fn name_varies(&self, name: &str) -> bool {
        self.0.get(name).and_then(Entry::shape).is_some()
    }

    /// Returns the names that `other` does not have.
    pub(super) fn absent_from<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        self.0.keys().filter(|name| !other.0.contains_key(*name))
    }

    /// Changes the outcome of a test, if there is one of that name.
    pub(super) fn set(&mut self, name: &str, outcome: Outcome) {
        self.0.get_mut(name).into_iter().for_each(|entry| entry.set(outcome));
    }

    /// Adds the tests of `other` that are not here, with their outcomes mapped by `outcome`.
    pub(super) fn add_missing(&mut self, other: &Self, outcome: impl Fn(Outcome) -> Option<Outcome>) {
        for (name, entry) in &other.0 {
            if let Some(outcome) = outcome(entry.outcome()) {
                let mut entry = entry.clone();
                entry.set(outcome);
                self.0.entry(name.clone()).or_insert(entry);
            }
        }
    }

    /// Marks the names that `rerun`, a whole run of the same code, gave differently. Names in `fixed` are left alone.
    pub(super) fn learn_varying(&mut self, rerun: &Self, fixed: &Self) {
        let is_free = |name: &&String| fixed.get(name).is_none();
        let ours: Vec<String> = self.absent_from(rerun).filter(is_free).cloned().collect();
        let theirs: Vec<&str> = rerun.absent_from(self).filter(is_free).map(String::as_str).collect();
        for (name, shape) in ours.iter().zip(varying::shapes(&ours, &theirs)) {
            self.0[name] = Entry::Varying(self.0[name].outcome(), shape);
        }
    }

    /// Gives each test whose name varies the name that it has in `earlier`. Names in `fixed` are left alone.
    pub(super) fn named_as(&self, earlier: &Self, fixed: &Self) -> Self {
        let wanted = earlier.absent_from(self).filter_map(|name| Some((name.as_str(), earlier.0[name].shape()?)));
        let mut places = varying::Places::new(wanted);
        let rename = |(name, entry): (&String, &Entry)| {
            let is_new = earlier.get(name).is_none() && fixed.get(name).is_none();
            match is_new.then(|| places.take(name)).flatten() {
                Some((name, shape)) => (name.to_owned(), Entry::Varying(entry.outcome(), shape.clone())),
                None => (name.clone(), entry.clone()),
            }
        };
        Self(self.0.iter().map(rename).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namesakes_stay_apart_even_from_a_test_that_is_named_like_one() {
        let cases = ["a #2", "a", "a", "a"].map(|name| (name.to_owned(), Outcome::Passed));
        assert_eq!(Tests::from_iter(cases).0.keys().collect::<Vec<_>>(), ["a #2", "a", "a #3", "a #4"]);
    }

    #[test]
    fn what_is_stored_reads_back_and_so_does_format_1() {
        let mut tests = Tests::from_iter([("z".to_owned(), Outcome::Failed), ("k[1]".to_owned(), Outcome::Passed)]);
        assert_eq!(serde_json::from_str::<Tests>(r#"{"z":"Failed","k[1]":"Passed"}"#).unwrap(), tests);
        let rerun = Tests::from_iter([("z".to_owned(), Outcome::Failed), ("k[2]".to_owned(), Outcome::Passed)]);
        tests.learn_varying(&rerun, &Tests::default());
        let stored: Tests = serde_json::from_str(&serde_json::to_string(&tests).unwrap()).unwrap();
        assert_eq!(rerun.named_as(&stored, &Tests::default()), tests);
    }
}
