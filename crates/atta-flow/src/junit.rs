//! JUnit XML. Totals are not trusted: only test cases count.

use std::collections::BTreeSet;

use roxmltree::{Document, Node};

/// The names of the tests that failed.
pub fn failed_tests(xml: &str) -> Result<BTreeSet<String>, String> {
    // Runners copy terminal escapes into their reports, though XML forbids them.
    let xml = xml.replace(|c: char| c.is_control() && !c.is_whitespace(), "");
    let document = Document::parse(&xml).map_err(|error| error.to_string())?;
    let root = document.root_element().tag_name().name();
    if !["testsuites", "testsuite"].contains(&root) {
        return Err(format!("its root is <{root}>, not <testsuites>"));
    }
    let failed =
        |case: &Node| case.children().any(|child| child.has_tag_name("failure") || child.has_tag_name("error"));
    Ok(document.descendants().filter(|node| node.has_tag_name("testcase")).filter(failed).map(name).collect())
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
            <testcase name='broken'><error/></testcase>
            <testcase name='flaky'><flakyFailure/></testcase>
            <testcase name='skipped'><skipped/></testcase></testsuite></testsuite></testsuites>";
        assert_eq!(Vec::from_iter(failed_tests(xml).unwrap()), ["a::red", "broken"]);
    }

    #[test]
    fn a_broken_report_is_no_pass() {
        assert!(failed_tests("<testsuite><testcase").is_err());
        assert!(failed_tests("<html/>").is_err());
    }
}
