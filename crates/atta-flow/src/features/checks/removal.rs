//! Finds the tests that a role means by the names in `output.removed_tests`.

use std::collections::{BTreeMap, BTreeSet};

use super::outcomes::first_of_name;
use crate::runner::endings;

/// Returns the `lost` tests of `check` that `claims` name. A short name counts only if it fits one test.
pub(super) fn named<'a>(check: &str, lost: &[&'a String], claims: &[String]) -> BTreeSet<&'a String> {
    let own_prefix = format!("{check}: ");
    let claims =
        claims.iter().map(|claim| claim.trim()).flat_map(|claim| [Some(claim), claim.strip_prefix(&own_prefix)]);
    let mut meant: BTreeMap<String, Vec<(String, &String)>> =
        claims.flatten().map(|claim| (plain(claim), Vec::new())).collect();
    if meant.is_empty() {
        return BTreeSet::new();
    }
    for test in lost {
        for stem in stems(test).map(plain) {
            for ending in endings(&stem, ".") {
                meant.get_mut(ending).into_iter().for_each(|tests| tests.push((stem.clone(), *test)));
            }
        }
    }
    let chosen = |(claim, mut tests): (String, Vec<(String, &'a String)>)| {
        if tests.windows(2).any(|pair| pair[0].0 != pair[1].0) {
            tests.retain(|(stem, _)| *stem == claim);
        }
        tests.into_iter().map(|(_, test)| test)
    };
    meant.into_iter().flat_map(chosen).collect()
}

/// Returns the test's name, and that name without its number, its parameters or its subtest.
fn stems(test: &str) -> impl Iterator<Item = &str> {
    let without_parameters = test.split_once('[').map(|(name, _)| name);
    let own = test.rfind("::").unwrap_or_default();
    let parent = test[own..].find('/').map(|at| &test[..own + at]);
    [Some(test), first_of_name(test), without_parameters, parent].into_iter().flatten()
}

/// Runners print `tests/test_a.py::test_b` for the test that their report calls `tests.test_a::test_b`.
fn plain(name: &str) -> String {
    [".py::", "::", " > ", "/", "#"].iter().fold(name.to_owned(), |name, separator| name.replace(separator, "."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_removes_the_one_test_that_it_fits() {
        let lost = ["tests.test_a::test_b[1]", "tests.test_a::test_b[2]", "sum::test::empty", "product::test::empty"];
        let lost: Vec<String> = lost.iter().chain(&["shop/cart::TestAdd/zero"]).map(|name| name.to_string()).collect();
        for (claim, expected) in [
            ("tests.test_a::test_b[1]", vec![0]),
            ("tests/test_a.py::test_b", vec![0, 1]),
            (" test_b ", vec![0, 1]),
            ("web: sum::test::empty", vec![2]),
            ("TestAdd", vec![4]),
            ("empty", vec![]),
            ("tests", vec![]),
            ("tests/test_a.py", vec![]),
            ("est_b", vec![]),
            ("*", vec![]),
            ("", vec![]),
        ] {
            let removed = named("web", &lost.iter().collect::<Vec<_>>(), &[claim.to_owned()]);
            assert_eq!(removed, expected.iter().map(|at| &lost[*at]).collect(), "{claim}");
        }
    }
}
