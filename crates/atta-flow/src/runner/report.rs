//! Walks a JUnit report. Its totals are not trusted: only test cases count.

use super::hooks::Hooks;
use super::name::{self, Places};
use super::quirks::{self, Entry, Runner};
use super::xml::{Document, Element};
use super::{Case, Outcome, outcome};

patterns! {
    /// pytest adds this failure to those of the subtests.
    SUBTESTS_FAILED = r"\Acontains [0-9]+ failed subtests?\z";
}

/// Each name repeats its suites, so a small report could otherwise ask for any amount of memory.
const SPARE_NAME_BYTES: usize = 16 << 20;

/// Gives the cases in the report's order. Cases of one name are not merged.
/// `places` are absolute folders that differ between tries. They are taken out of names.
pub fn read_report(xml: &[u8], places: &[&str]) -> Result<Vec<Case>, String> {
    read_report_with(xml, places, &|_| None)
}

/// Like `read_report`, but it also finds the failed hooks that Vitest and Jest report as failed tests.
/// `source` gives the text of a test file. Its path is relative, to a place or to the runner's folder, and has no `..`.
pub fn read_report_with(
    xml: &[u8],
    places: &[&str],
    source: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<Case>, String> {
    let document = Document::parse(xml)?;
    let places = Places::new(places);
    let mut hooks = Hooks::new(&places, source);
    let (mut cases, mut name_bytes) = (Vec::new(), 4 * xml.len() + SPARE_NAME_BYTES);
    for root in document.roots() {
        if !["testsuites", "testsuite"].contains(&root.tag()) {
            return Err(format!("its root is <{}>, not <testsuites>", root.tag()));
        }
        let runner = Runner::of(root);
        let mut entries = walk(root, runner, &places, &mut name_bytes)?;
        quirks::correct(&mut entries, runner, &mut hooks);
        for Entry { name, outcome, element, .. } in entries {
            cases.extend(std::iter::repeat_n((name, outcome), copies(element, outcome)));
        }
    }
    // Two different names could have been decoded to the same text.
    match cases.iter().find(|(name, _)| document.damaged && name.contains(char::REPLACEMENT_CHARACTER)) {
        Some((name, _)) => Err(format!("the test name `{name}` is not valid {}", document.encoding)),
        None => Ok(cases),
    }
}

/// pytest writes a `<failure>` for each failed subtest. Each is a case, so that a known one excuses no other.
fn copies(case: Element, outcome: Outcome) -> usize {
    let failures = case.children().filter(|child| outcome >= Outcome::Failed && child.tag() == "failure");
    failures.filter(|failure| !SUBTESTS_FAILED.is_match(failure.attribute("message"))).count().max(1)
}

/// An element that is still to be visited, with what it inherits from those around it.
#[derive(Clone, Copy)]
struct Visit<'a> {
    element: Element<'a>,
    /// How many of the suites around it add to a name.
    named: usize,
    /// The number of the innermost suite, counted from 1. It is 0 outside any suite.
    suite: usize,
    file: &'a str,
    in_case: bool,
}

fn walk<'a>(
    root: Element<'a>,
    runner: Runner,
    places: &Places,
    name_bytes: &mut usize,
) -> Result<Vec<Entry<'a>>, String> {
    let (mut entries, mut suites, mut suite_count) = (Vec::new(), Vec::new(), 0);
    let mut pending = vec![Visit { element: root, named: 0, suite: 0, file: "", in_case: false }];
    while let Some(mut visit) = pending.pop() {
        let element = visit.element;
        suites.truncate(visit.named);
        visit.file = Some(element.attribute("file")).filter(|file| !file.is_empty()).unwrap_or(visit.file);
        let outcome = match element.tag() {
            "testsuite" => {
                let name = name::of_suite(element, visit.suite == 0, runner, places);
                suites.extend((!name.is_empty()).then_some(name));
                suite_count += 1;
                (visit.named, visit.suite, visit.in_case) = (suites.len(), suite_count, false);
                None
            }
            "testcase" => {
                visit.in_case = true;
                Some(outcome::of(element))
            }
            "failure" | "error" if !visit.in_case => Some(Outcome::Unloaded),
            _ => None,
        };
        if let Some(outcome) = outcome {
            let mut name = name::of_case(element, &suites, visit.file, runner, places);
            let bytes = name.len() + suites.last().map_or(0, String::len) + visit.file.len();
            *name_bytes = name_bytes
                .checked_sub(bytes.saturating_mul(copies(element, outcome)))
                .ok_or("its suites are nested too deeply, or their names are too long")?;
            if !visit.in_case || (name.is_empty() && outcome >= Outcome::Failed) {
                name += if name.is_empty() { "(outside any test)" } else { "::(outside any test)" };
            }
            // An interrupted pytest leaves an empty element for the test that was running.
            entries.extend((!name.is_empty()).then_some(Entry { name, outcome, element, suite: visit.suite }));
        }
        if !["system-out", "system-err", "properties", "failure", "error"].contains(&element.tag()) {
            let first = pending.len();
            pending.extend(element.children().map(|element| Visit { element, ..visit }));
            pending[first..].reverse();
        }
    }
    Ok(entries)
}
