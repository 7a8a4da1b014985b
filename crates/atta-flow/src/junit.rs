//! JUnit XML. Totals are not trusted: only test cases count.

use std::collections::BTreeMap;

use roxmltree::{Document, Node};

/// From the best to the worst, which is the one that counts where a name repeats.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
    /// It, or its file, did not get as far as running.
    Unloaded,
}

/// By name.
pub type Tests = BTreeMap<String, Outcome>;

/// How runners word a test case that stands for a file which did not load.
const UNLOADED: [&str; 9] = [
    "collection failure",
    "Test suite failed to run",
    "Failed to load url",
    "Transform failed with",
    "[build failed]",
    "[setup failed]",
    "An error occurred while loading",
    "Failed to import test module",
    "initializationError",
];

pub fn read(xml: &str) -> Result<Tests, String> {
    // Runners copy terminal escapes into their reports, though XML forbids them.
    let xml = xml.replace(|c: char| c.is_control() && !c.is_whitespace(), "");
    let document = Document::parse(&xml).map_err(|error| error.to_string())?;
    let root = document.root_element().tag_name().name();
    if !["testsuites", "testsuite"].contains(&root) {
        return Err(format!("its root is <{root}>, not <testsuites>"));
    }
    Ok(worst(
        document.descendants().filter(|node| node.has_tag_name("testcase")).map(|case| (name(case), outcome(case))),
    ))
}

pub fn merge(reports: Vec<Tests>) -> Tests {
    worst(reports.into_iter().flatten())
}

fn worst(cases: impl Iterator<Item = (String, Outcome)>) -> Tests {
    let mut tests = Tests::new();
    for (name, outcome) in cases {
        tests.entry(name).and_modify(|known| *known = outcome.max(*known)).or_insert(outcome);
    }
    tests
}

fn outcome(case: Node) -> Outcome {
    let child = |tags: &[&str]| case.children().find(|child| tags.contains(&child.tag_name().name()));
    let Some(failure) = child(&["failure", "error"]) else {
        let off = matches!(case.attribute("status"), Some("disabled" | "skipped" | "notrun"));
        return if off || child(&["skipped"]).is_some() { Outcome::Skipped } else { Outcome::Passed };
    };
    let (name, class) = (case.attribute("name").unwrap_or_default(), case.attribute("classname"));
    let said = [name, failure.attribute("message").unwrap_or_default(), failure.text().unwrap_or_default()];
    // Vitest and Node name such a case after its file.
    let is_file = name
        .rsplit_once('.')
        .is_some_and(|(_, ending)| ["js", "mjs", "cjs", "jsx", "ts", "mts", "tsx"].contains(&ending))
        && (class == Some(name) || name.starts_with('/'));
    if is_file || UNLOADED.iter().any(|sign| said.iter().any(|text| text.contains(sign))) {
        Outcome::Unloaded
    } else {
        Outcome::Failed
    }
}

fn name(case: Node) -> String {
    let parts = ["classname", "name"].into_iter().filter_map(|key| case.attribute(key));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("::")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_count_and_totals_do_not() {
        let xml = "<testsuites><testsuite failures='0'><testsuite>
            <testcase classname='a' name='red'><failure>\u{1b}[31m</failure></testcase>
            <testcase name='broken'><error message='collection failure'/></testcase>
            <testcase name='flaky'><flakyFailure/></testcase>
            <testcase name='skipped'><skipped/></testcase></testsuite></testsuite></testsuites>";
        assert_eq!(
            format!("{:?}", read(xml).unwrap()),
            r#"{"a::red": Failed, "broken": Unloaded, "flaky": Passed, "skipped": Skipped}"#
        );
    }

    #[test]
    fn a_broken_report_is_no_pass() {
        assert!(read("<testsuite><testcase").is_err());
        assert!(read("<html/>").is_err());
    }
}
