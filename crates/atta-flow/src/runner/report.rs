//! Walks a JUnit report. Its totals are not trusted: only test cases count.

use super::xml::Document;
use super::{Case, name, outcome};

/// Gives the cases in the report's order. Cases of one name are not merged.
/// `places` are absolute folders that differ between tries. They are taken out of names.
pub fn read_report(xml: &[u8], places: &[&str]) -> Result<Vec<Case>, String> {
    let document = Document::parse(xml)?;
    let mut cases = Vec::new();
    for root in document.roots() {
        if !["testsuites", "testsuite"].contains(&root.tag()) {
            return Err(format!("its root is <{}>, not <testsuites>", root.tag()));
        }
        let mut open = vec![(root, root.children())];
        while let Some((_, children)) = open.last_mut() {
            match children.next() {
                None => drop(open.pop()),
                Some(case) if case.tag() == "testcase" => {
                    let suites = open.iter().filter(|(suite, _)| suite.tag() == "testsuite");
                    let mut parts: Vec<&str> =
                        suites.map(|(suite, _)| suite.attribute("name")).filter(|name| *name != "pytest").collect();
                    parts.extend(["file", "classname", "name"].map(|key| case.attribute(key)));
                    let name = name::join(&parts, places);
                    if document.damaged && name.contains('\u{fffd}') {
                        return Err(format!("the name `{name}` is not valid {}", document.encoding));
                    }
                    cases.push((name, outcome::of(case)));
                }
                Some(other) => open.push((other, other.children())),
            }
        }
    }
    Ok(cases)
}
