//! Tells a test whose body failed from one that failed elsewhere.

use super::Outcome;
use super::xml::Element;

pub fn of(case: Element) -> Outcome {
    let child = |tags: &[&str]| case.children().find(|child| tags.contains(&child.tag()));
    let Some(failure) = child(&["failure", "error"]) else {
        let off = matches!(case.attribute("status"), "disabled" | "skipped" | "notrun");
        return if off || child(&["skipped"]).is_some() { Outcome::Skipped } else { Outcome::Passed };
    };
    let message = Some(failure.attribute("message")).filter(|text| !text.is_empty()).unwrap_or(failure.text());
    let outside = ["collection failure", "failed on setup", "failed on teardown"];
    let is_file = case.attribute("name").starts_with('/') || case.attribute("name") == case.attribute("classname");
    if is_file || outside.iter().any(|sign| message.starts_with(sign)) { Outcome::Unloaded } else { Outcome::Failed }
}
