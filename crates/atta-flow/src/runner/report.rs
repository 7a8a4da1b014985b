//! Reads a JUnit report. Only its test cases count, because its totals are not reliable.

use atta_text::english;

use super::detect::Runner;
use super::hooks::Hooks;
use super::name::{self, VaryingFolders};
use super::quirks::{self, Entry};
use super::xml::{Document, Element};
use super::{Case, Outcome, outcome};

atta_text::patterns! {
    flags "m";
    /// pytest adds this failure to those of the subtests.
    SUBTESTS_FAILED = r"\Acontains [0-9]+ failed subtests?\z";
}

/// Each name repeats its suites, so without this limit a small report could use unlimited memory.
const EXTRA_NAME_BYTES: usize = 16 << 20;

/// Returns the cases in the report's order. Cases with the same name are not merged. `folders` lists absolute folders
/// that differ between tries, which are removed from names.
pub fn read_report(xml: &[u8], folders: &[&str]) -> Result<Vec<Case>, String> {
    read_report_with(xml, folders, &|_| None)
}

/// Works like `read_report`, but also finds the failed hooks that Vitest and Jest report as failed tests. `source`
/// returns the text of a test file. The path has no `..`, and is relative to one of `folders` or to the runner's folder.
pub fn read_report_with(
    xml: &[u8],
    folders: &[&str],
    source: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<Case>, String> {
    let document = Document::parse(xml)?;
    let folders = VaryingFolders::new(folders);
    let mut hooks = Hooks::new(&folders, source);
    let (mut cases, mut name_bytes) = (Vec::new(), 4 * xml.len() + EXTRA_NAME_BYTES);
    for root in document.roots() {
        if !["testsuites", "testsuite"].contains(&root.tag()) {
            return Err(english!("junit.wrong_root", tag = root.tag()));
        }
        let runner = Runner::of(root);
        let mut entries = walk(root, runner, &folders, &mut name_bytes)?;
        quirks::correct(&mut entries, runner, &mut hooks);
        for Entry { name, outcome, element, .. } in entries {
            cases.extend(std::iter::repeat_n((name, outcome), copies(element, outcome)));
        }
    }
    // Two different names could have been decoded to the same text.
    match cases.iter().find(|(name, _)| document.damaged && name.contains(char::REPLACEMENT_CHARACTER)) {
        Some((name, _)) => Err(english!("junit.bad_name", name, encoding = document.encoding)),
        None => Ok(cases),
    }
}

/// pytest writes a `<failure>` for each failed subtest. Each becomes a case, so a known failure cannot hide a new one.
fn copies(case: Element, outcome: Outcome) -> usize {
    let failures = case.children().filter(|child| outcome >= Outcome::Failed && child.tag() == "failure");
    failures.filter(|failure| !SUBTESTS_FAILED.is_match(failure.attribute("message"))).count().max(1)
}

/// An element that has not been visited yet, with the values that it inherits from its ancestors.
#[derive(Clone, Copy)]
struct Pending<'a> {
    element: Element<'a>,
    /// This many of the enclosing suites add a part to the name.
    named: usize,
    /// This is the number of the innermost suite, counted from 1. It is 0 outside any suite.
    suite: usize,
    file: &'a str,
    in_case: bool,
}

fn walk<'a>(
    root: Element<'a>,
    runner: Runner,
    folders: &VaryingFolders,
    name_bytes: &mut usize,
) -> Result<Vec<Entry<'a>>, String> {
    let (mut entries, mut suites, mut suite_count) = (Vec::new(), Vec::new(), 0);
    let mut pending = vec![Pending { element: root, named: 0, suite: 0, file: "", in_case: false }];
    while let Some(mut current) = pending.pop() {
        let element = current.element;
        suites.truncate(current.named);
        current.file = Some(element.attribute("file")).filter(|file| !file.is_empty()).unwrap_or(current.file);
        let outcome = match element.tag() {
            "testsuite" => {
                let name = name::of_suite(element, current.suite == 0, runner, folders);
                suites.extend((!name.is_empty()).then_some(name));
                suite_count += 1;
                (current.named, current.suite, current.in_case) = (suites.len(), suite_count, false);
                None
            }
            "testcase" => {
                current.in_case = true;
                Some(outcome::of(element))
            }
            "failure" | "error" if !current.in_case => Some(Outcome::Unloaded),
            _ => None,
        };
        if let Some(outcome) = outcome {
            let mut name = name::of_case(element, &suites, current.file, runner, folders);
            let bytes = name.len() + suites.last().map_or(0, String::len) + current.file.len();
            *name_bytes = name_bytes
                .checked_sub(bytes.saturating_mul(copies(element, outcome)))
                .ok_or_else(|| english!("junit.too_deep"))?;
            if !current.in_case || (name.is_empty() && outcome >= Outcome::Failed) {
                name += if name.is_empty() { "(outside any test)" } else { "::(outside any test)" };
            }
            // An interrupted pytest leaves an empty element for the test that was running.
            entries.extend((!name.is_empty()).then_some(Entry { name, outcome, element, suite: current.suite }));
        }
        if !["system-out", "system-err", "properties", "failure", "error"].contains(&element.tag()) {
            let first = pending.len();
            pending.extend(element.children().map(|element| Pending { element, ..current }));
            pending[first..].reverse();
        }
    }
    Ok(entries)
}
