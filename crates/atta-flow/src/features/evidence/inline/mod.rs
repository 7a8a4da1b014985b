//! Tests inside source files. In a Rust file, these are the top-level items under `#[cfg(test)]` or `#[test]`.

mod items;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use self::items::{Item, test_items};

pub fn can_hold_tests(path: &str) -> bool {
    path.ends_with(".rs")
}

/// Returns the name under which `TestOwners` lists a test of a source file.
pub fn key(path: &str, name: &str) -> String {
    format!("{path}::{name}")
}

/// Replaces the `ranges`, which are in order, by the `texts`. Further texts go to the end.
fn replaced<'a>(source: &str, ranges: &[Range<usize>], mut texts: impl Iterator<Item = &'a str>) -> String {
    let (mut result, mut at) = (String::new(), 0);
    for range in ranges {
        result.extend([&source[at..range.start.max(at)], texts.next().unwrap_or_default()]);
        at = range.end.max(at);
    }
    result += &source[at..];
    for text in texts {
        result.extend([if result.is_empty() || result.ends_with('\n') { "" } else { "\n" }, text]);
    }
    result
}

fn ranges(source: &str) -> Vec<Range<usize>> {
    test_items(source).into_iter().map(|item| item.range).collect()
}

/// Returns true if the files differ only in their tests and in blank lines.
pub fn same_code(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|source| replaced(source, &ranges(source), std::iter::empty()));
    let is_filled = |line: &&str| !line.trim().is_empty();
    one.lines().filter(is_filled).eq(other.lines().filter(is_filled))
}

/// Returns true if the files' tests differ only in layout and comments.
pub fn same_tests(one: &str, other: &str) -> bool {
    added_tests(one, other, &|_| false).is_some_and(|added| added.is_empty())
}

/// Returns the file `code` with the tests of the file `tests` in place of its own.
pub fn with_tests_of(code: &str, tests: &str) -> String {
    if same_code(code, tests) {
        return tests.to_owned();
    }
    replaced(code, &ranges(code), ranges(tests).into_iter().map(|range| &tests[range]))
}

/// Returns the file without the test functions and modules whose names are `unwanted`.
pub fn without(source: &str, unwanted: &dyn Fn(&str) -> bool) -> String {
    fn find(items: &[Item], unwanted: &dyn Fn(&str) -> bool) -> Vec<Range<usize>> {
        let within = |item: &Item| match item.name.as_deref().is_some_and(unwanted) {
            true => vec![item.range.clone()],
            false => find(item.members.as_deref().unwrap_or_default(), unwanted),
        };
        items.iter().flat_map(within).collect()
    }
    replaced(source, &find(&test_items(source), unwanted), std::iter::empty())
}

/// Returns the names of the file's test functions, helpers and modules.
pub fn names(source: &str) -> Vec<String> {
    fn all(item: Item) -> Vec<String> {
        item.name.into_iter().chain(item.members.into_iter().flatten().flat_map(all)).collect()
    }
    test_items(source).into_iter().flat_map(all).collect()
}

/// Returns the names of the tests, helpers and modules that are new or different in `new`.
pub fn written(old: &str, new: &str) -> Vec<String> {
    fn collect(item: Item, named: &mut BTreeMap<String, String>) -> String {
        let members = item.members.into_iter().flatten().map(|member| collect(member, named));
        let text = item.tokens + &members.collect::<String>();
        named.extend(item.name.map(|name| (name, text.clone())));
        text
    }
    let [old, new] = [old, new].map(|source| {
        let mut named = BTreeMap::new();
        test_items(source).into_iter().for_each(|item| drop(collect(item, &mut named)));
        named
    });
    new.into_iter().filter(|(name, text)| old.get(name) != Some(text)).map(|(name, _)| name).collect()
}

/// Returns the names of the tests that `new` has and `old` lacks, where those of `old` that are `free` do not count.
///
/// Returns `None` if `new` has changed or lost any other test. It also does so for a new helper, import or macro
/// beside the old tests, because that could change what they mean.
pub fn added_tests(old: &str, new: &str, free: &dyn Fn(&str) -> bool) -> Option<Vec<String>> {
    added_to(&test_items(old), &test_items(new), free)
}

fn added_to(old: &[Item], new: &[Item], free: &dyn Fn(&str) -> bool) -> Option<Vec<String>> {
    let mut kept: BTreeMap<&str, Vec<&Item>> = BTreeMap::new();
    for item in old.iter().rev().filter(|item| !item.name.as_deref().is_some_and(free)) {
        kept.entry(&item.tokens).or_default().push(item);
    }
    // Whoever adds a name may later change all that has it, so a namesake would hand over the old test.
    let taken = BTreeSet::from_iter(kept.values().flatten().filter_map(|item| item.name.as_deref()));
    let mut added = Vec::new();
    for item in new {
        match kept.get_mut(item.tokens.as_str()).and_then(Vec::pop) {
            Some(known) => {
                let [old, new] = [known, item].map(|own| own.members.as_deref().unwrap_or_default());
                added.extend(added_to(old, new, free)?);
            }
            None if item.is_test_function || (item.members.is_some() && !item.tokens.contains("macro_use")) => {
                added.push(item.name.clone().filter(|name| !taken.contains(name.as_str()))?);
            }
            None => return None,
        }
    }
    kept.values().all(Vec::is_empty).then_some(added)
}

#[cfg(test)]
mod tests;
