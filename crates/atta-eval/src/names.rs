//! Finds a test in a report by the name that a task gives it. Tasks from elsewhere name tests as their runner does.

use std::collections::BTreeMap;

use atta_flow::runner::Outcome;

atta_text::patterns! {
    /// unittest writes `test_a (package.Class)`, and since Python 3.11 repeats the method in the brackets.
    UNITTEST = r"\A([A-Za-z0-9_]+) \(([A-Za-z0-9_.]+)\)\z";
}

/// Makes pytest's `tests/a.py::A::b[x]` and its report's `tests.a.A::b[x]` the same.
fn parts(name: &str) -> Vec<String> {
    let name = match UNITTEST.captures(name).map(|found| found.extract().1) {
        Some([method, class]) => format!("{}.{method}", class.trim_end_matches(&format!(".{method}"))),
        None => name.to_owned(),
    };
    let (path, parameters) = name.split_at(name.find('[').unwrap_or(name.len()));
    let path = path.replace(".py::", "::");
    let mut parts = Vec::from_iter(path.split([':', '/', '.']).filter(|part| !part.is_empty()).map(str::to_owned));
    parts.last_mut().into_iter().for_each(|last| *last += parameters);
    parts
}

pub struct Finder<'a> {
    tests: &'a BTreeMap<String, Outcome>,
    /// The parts of each name are in reverse, so names with the same ending are neighbours.
    reversed: BTreeMap<Vec<String>, Outcome>,
}

impl<'a> Finder<'a> {
    pub fn new(tests: &'a BTreeMap<String, Outcome>) -> Self {
        let mut reversed = BTreeMap::new();
        for (name, outcome) in tests {
            let known = reversed.entry(parts(name).into_iter().rev().collect()).or_insert(*outcome);
            *known = (*known).max(*outcome);
        }
        Self { tests, reversed }
    }

    /// Returns the outcome of the test with this name, or else the worst one of the tests whose names end like it.
    pub fn get(&self, name: &str) -> Option<Outcome> {
        self.tests.get(name).copied().or_else(|| {
            let wanted = Vec::from_iter(parts(name).into_iter().rev());
            let alike = self.reversed.range(wanted.clone()..).take_while(|(own, _)| own.starts_with(&wanted));
            alike.map(|(_, outcome)| *outcome).max().filter(|_| !wanted.is_empty())
        })
    }
}

#[test]
fn a_runners_own_name_finds_the_test_and_a_namesake_cannot_stand_in() {
    let tests = [
        ("tests.test_a.Cart::test_b[1.5/x]", Outcome::Passed),
        ("tests.test_a.Cart::test_c", Outcome::Passed),
        ("tests.test_z::test_c", Outcome::Failed),
        ("example.com/shop::TestSum/empty", Outcome::Passed),
    ];
    let tests = tests.into_iter().map(|(name, outcome)| (name.to_owned(), outcome)).collect();
    let finder = Finder::new(&tests);
    for name in [
        "tests/test_a.py::Cart::test_b[1.5/x]",
        "test_c (test_a.Cart)",
        "test_c (tests.test_a.Cart.test_c)",
        "TestSum/empty",
    ] {
        assert_eq!(finder.get(name), Some(Outcome::Passed), "{name}");
    }
    assert_eq!(finder.get("test_c"), Some(Outcome::Failed));
    for name in ["tests/test_b.py::Cart::test_c", "est_c", "TestSum", "::"] {
        assert_eq!(finder.get(name), None, "{name}");
    }
}
