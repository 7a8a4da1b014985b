//! Names a test by all that its report says about where it is.

use std::collections::HashSet;

/// Joins the parts, from the outermost to the test's own name. Of equal parts, the last one stays.
pub fn join(parts: &[&str], places: &[&str]) -> String {
    let parts: Vec<String> = parts.iter().map(|part| steady(part, places)).collect();
    let mut seen = HashSet::new();
    let mut kept: Vec<&str> =
        parts.iter().rev().map(String::as_str).filter(|part| !part.is_empty() && seen.insert(*part)).collect();
    kept.reverse();
    kept.join("::")
}

fn steady(part: &str, places: &[&str]) -> String {
    places.iter().fold(part.to_owned(), |part, place| part.replace(&format!("{place}/"), ""))
}
