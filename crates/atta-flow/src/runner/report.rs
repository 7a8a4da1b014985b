//! Reads a JUnit report. Only its test cases count, because its totals are not reliable.

use std::io::{Cursor, Read, Seek};

use atta_text::english;

use super::detect::Runner;
use super::hooks::Hooks;
use super::name::{self, VaryingFolders};
use super::quirks::{self, Entry};
use super::xml::{self, Element, Token};
use super::{Case, Outcome, outcome};

atta_text::patterns! {
    flags "m";
    /// pytest adds this failure to those of the subtests.
    SUBTESTS_FAILED = r"\Acontains [0-9]+ failed subtests?\z";
}

/// Each name repeats its suites, so without this limit a small report could use unlimited memory.
const NAME_BYTES: usize = 96 << 20;
const MOST_LEVELS: usize = 25_000;
const MOST_TESTS: usize = 500_000;

/// Returns the cases in the report's order. Cases with the same name are not merged. `folders` lists absolute folders
/// that differ between tries, which are removed from names.
pub fn read_report(xml: &[u8], folders: &[&str]) -> Result<Vec<Case>, String> {
    read_report_with(Cursor::new(xml), folders, &|_| None)
}

/// Works like `read_report`, but also finds the failed hooks that Vitest and Jest report as failed tests. `source`
/// returns the text of a test file. The path has no `..`, and is relative to one of `folders` or to the runner's folder.
pub fn read_report_with(
    mut xml: impl Read + Seek,
    folders: &[&str],
    source: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<Case>, String> {
    let mut runners = runners(&mut xml)?.into_iter();
    let folders = VaryingFolders::new(folders);
    let mut walk = Walk {
        runner: Runner::Other,
        folders: &folders,
        hooks: Hooks::new(&folders, source),
        open: Vec::new(),
        suites: Vec::new(),
        suite_count: 0,
        entries: Vec::new(),
        name_bytes: NAME_BYTES,
    };
    let mut cases = Vec::new();
    let decoding = xml::scan(xml, |token, level| {
        match token {
            Token::Open(element) => {
                if level == 0 {
                    walk.runner = runners.next().unwrap_or(Runner::Other);
                }
                walk.open(element);
            }
            Token::Text(text) => walk.text(&text),
            Token::Close => {
                walk.close()?;
                if level == 1 {
                    walk.end_root(&mut cases);
                }
            }
        }
        Ok(())
    })?;
    // Two different names could have been decoded to the same text.
    match cases.iter().find(|(name, _)| decoding.damaged && name.contains(char::REPLACEMENT_CHARACTER)) {
        Some((name, _)) => Err(english!("junit.bad_name", name, encoding = decoding.encoding)),
        None => Ok(cases),
    }
}

fn too_deep() -> String {
    english!("junit.too_deep", levels = MOST_LEVELS, mib = NAME_BYTES >> 20)
}

/// Checks the report's form and size, and returns the runner of each root. This needs a pass of its own, because tests
/// may come before the suite that shows the runner.
fn runners(xml: impl Read + Seek) -> Result<Vec<Runner>, String> {
    let (mut runners, mut root, mut tests) = (Vec::new(), None, 0);
    xml::scan(xml, |token, level| {
        let Token::Open(element) = token else { return Ok(()) };
        tests += usize::from(["testcase", "failure", "error"].contains(&element.tag()));
        match element.tag() {
            _ if level == MOST_LEVELS => return Err(too_deep()),
            _ if tests > MOST_TESTS => return Err(english!("junit.too_many", most = MOST_TESTS)),
            "testsuites" | "testsuite" if level == 0 => {
                runners.push(Runner::of(&element, &element));
                root = Some(element);
            }
            tag if level == 0 => return Err(english!("junit.wrong_root", tag)),
            "testsuite" if level == 1 => {
                if let Some((root, runner)) = root.take().zip(runners.last_mut()) {
                    *runner = Runner::of(&root, &element);
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(runners)
}

/// pytest writes a `<failure>` for each failed subtest. Each becomes a case, so a known failure cannot hide a new one.
fn copies(case: &Element, outcome: Outcome) -> usize {
    let failures = case.children.iter().filter(|child| outcome >= Outcome::Failed && child.tag() == "failure");
    failures.filter(|failure| !SUBTESTS_FAILED.is_match(failure.attribute("message"))).count().max(1)
}

/// The values that an element inherits from its ancestors.
#[derive(Clone, Copy, Default)]
struct Inherited {
    /// This many of the enclosing suites add a part to the name.
    named: usize,
    /// This is the number of the innermost suite, counted from 1. It is 0 outside any suite.
    suite: u32,
    /// This is the level of the innermost element that names a file.
    file: Option<usize>,
    in_case: bool,
    /// This is true inside output, properties and failures, where no element is a test.
    is_quoted: bool,
}

struct Open {
    element: Element,
    inherited: Inherited,
    /// An element that is a test has this place in `entries`. Its outcome is known only at its end.
    entry: Option<usize>,
}

/// Goes through a report, and holds only the elements that are open.
struct Walk<'a> {
    runner: Runner,
    folders: &'a VaryingFolders<'a>,
    hooks: Hooks<'a>,
    open: Vec<Open>,
    suites: Vec<String>,
    suite_count: u32,
    entries: Vec<Option<Entry>>,
    /// What is left of [`NAME_BYTES`].
    name_bytes: usize,
}

impl Walk<'_> {
    fn open(&mut self, element: Element) {
        let mut own = self.open.last().map(|parent| parent.inherited).unwrap_or_default();
        self.suites.truncate(own.named);
        own.file = (!element.attribute("file").is_empty()).then_some(self.open.len()).or(own.file);
        let is_test = match element.tag() {
            _ if own.is_quoted => false,
            "testsuite" => {
                let name = name::of_suite(&element, own.suite == 0, self.runner, self.folders);
                self.suites.extend((!name.is_empty()).then_some(name));
                self.suite_count += 1;
                (own.named, own.suite, own.in_case) = (self.suites.len(), self.suite_count, false);
                false
            }
            "testcase" => {
                own.in_case = true;
                true
            }
            "failure" | "error" => !own.in_case,
            _ => false,
        };
        own.is_quoted |= ["system-out", "system-err", "properties", "failure", "error"].contains(&element.tag());
        let entry = is_test.then_some(self.entries.len());
        self.entries.extend(entry.map(|_| None));
        self.open.push(Open { element, inherited: own, entry });
    }

    fn text(&mut self, text: &str) {
        if let Some(inner) = self.open.last_mut().filter(|inner| ["failure", "error"].contains(&inner.element.tag())) {
            inner.element.text += text;
        }
    }

    fn close(&mut self) -> Result<(), String> {
        let Some(Open { element, inherited: own, entry }) = self.open.pop() else { return Ok(()) };
        let Some(place) = entry else {
            let case = self.open.last_mut().filter(|parent| parent.entry.is_some()).map(|parent| &mut parent.element);
            let is_needed = |case: &&mut Element| match element.tag() {
                "failure" | "error" => true,
                "skipped" => case.child("skipped").is_none(),
                _ => false,
            };
            if let Some(case) = case.filter(is_needed) {
                case.children.push(element);
            }
            return Ok(());
        };
        let outcome = if own.in_case { outcome::of(&element) } else { Outcome::Unloaded };
        let holder = own.file.and_then(|level| self.open.get(level)).map_or(&element, |open| &open.element);
        let (file, suites, copies) = (holder.attribute("file"), &self.suites[..own.named], copies(&element, outcome));
        let mut name = name::of_case(&element, suites, file, self.runner, self.folders);
        let bytes = name.len().max(suites.last().map_or(0, String::len) + file.len());
        self.name_bytes = self.name_bytes.checked_sub(bytes.saturating_mul(copies)).ok_or_else(too_deep)?;
        if !own.in_case || (name.is_empty() && outcome >= Outcome::Failed) {
            name += if name.is_empty() { "(outside any test)" } else { "::(outside any test)" };
        }
        // An interrupted pytest leaves an empty element for the test that was running.
        if !name.is_empty() {
            let entry = self.entries[place].insert(Entry::new(name, outcome, &element, self.runner, &mut self.hooks));
            (entry.suite, entry.copies) = (own.suite, copies as u32);
        }
        Ok(())
    }

    fn end_root(&mut self, cases: &mut Vec<Case>) {
        let mut entries: Vec<Entry> = std::mem::take(&mut self.entries).into_iter().flatten().collect();
        quirks::correct(&mut entries, self.runner);
        for Entry { name, outcome, copies, .. } in entries {
            cases.extend(std::iter::repeat_n((name, outcome), copies as usize));
        }
    }
}
