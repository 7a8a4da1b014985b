//! Recognises tests whose names hold a random id, a port or the time, and so differ between runs of the same code.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

/// The start and the end that stay the same in a name that varies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Shape {
    prefix: String,
    suffix: String,
}

/// Dates, times, addresses and UUIDs are numbers that these characters join.
const JOINERS: [char; 5] = ['-', ':', '.', '/', ' '];

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric()
}

/// Finds the shape of each name in `ours` from the most similar one in `theirs`. If `theirs` is empty, there are none.
pub(super) fn shapes(ours: &[String], theirs: &[&str]) -> Vec<Shape> {
    if theirs.is_empty() {
        return Vec::new();
    }
    let reversed = |name: &str| name.chars().rev().collect::<String>();
    let mut starts: Vec<String> = theirs.iter().map(|name| (*name).to_owned()).collect();
    let mut ends: Vec<String> = theirs.iter().map(|name| reversed(name)).collect();
    starts.sort_unstable();
    ends.sort_unstable();
    let shape = |name: &String| {
        let prefix = steady_start(name, &starts).to_owned();
        let suffix = reversed(steady_start(&reversed(&name[prefix.len()..]), &ends));
        Shape { prefix, suffix }
    };
    ours.iter().map(shape).collect()
}

/// Returns the longest prefix that `name` shares with one of `sorted`, less the part that may match by chance.
fn steady_start<'a>(name: &'a str, sorted: &[String]) -> &'a str {
    let at = sorted.partition_point(|other| other.as_str() < name);
    let shared = |other: &String| -> usize {
        name.chars().zip(other.chars()).take_while(|(ours, theirs)| ours == theirs).map(|(c, _)| c.len_utf8()).sum()
    };
    let length = sorted[at.saturating_sub(1)..].iter().take(2).map(shared).max().unwrap_or_default();
    let mut start = name[..length].trim_end_matches(is_word);
    while let Some(joined) = start.strip_suffix(JOINERS) {
        let before = joined.trim_end_matches(is_word);
        if !joined[before.len()..].contains(|c: char| c.is_ascii_digit()) {
            break;
        }
        start = before;
    }
    start
}

/// The earlier names that no test has matched yet, indexed by prefix and then by suffix.
pub(super) struct Places<'a>(BTreeMap<&'a str, BTreeMap<&'a str, VecDeque<Place<'a>>>>);

/// An earlier name, and its shape.
type Place<'a> = (&'a str, &'a Shape);

impl<'a> Places<'a> {
    pub fn new(names: impl Iterator<Item = Place<'a>>) -> Self {
        let mut places = Self(BTreeMap::new());
        for (name, shape) in names {
            places.0.entry(&shape.prefix).or_default().entry(&shape.suffix).or_default().push_back((name, shape));
        }
        places
    }

    /// Removes and returns the first unmatched name with the most specific shape that fits `name`.
    pub fn take(&mut self, name: &str) -> Option<Place<'a>> {
        if self.0.is_empty() {
            return None;
        }
        let breaks = || name.char_indices().filter(|(_, c)| !is_word(*c));
        for end in breaks().rev().map(|(at, c)| at + c.len_utf8()).chain([0]) {
            let Some(by_suffix) = self.0.get_mut(&name[..end]) else { continue };
            let mut starts = breaks().map(|(at, _)| at).filter(|at| *at >= end).chain([name.len()]);
            if let Some(place) = starts.find_map(|start| by_suffix.get_mut(&name[start..])?.pop_front()) {
                return Some(place);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_from_two_names_fits_a_third_and_no_other_test() {
        for [first, second, third, other] in [
            ["m::key[3f2a-91bc]", "m::key[3f77-00bc]", "m::key[a001-7e10]", "m::keys[a001-7e10]"],
            ["m::at[2027-01-02T13:16:41]", "m::at[2027-01-02T13:16:42]", "m::at[2028-02-03T09:00:00]", "m::on[1]"],
            ["port 41233::test::serves", "port 41870::test::serves", "port 9::test::serves", "port 9::test::stops"],
            ["m::注文812を作る", "m::注文877を作る", "m::注文5を作る", "m::注文5を消す"],
            ["m::dir[/tmp/tmpab_x]", "m::dir[/tmp/tmpqrsz]", "m::dir[/tmp/tmp_0_k]", "m::file[/tmp/tmp_0_k]"],
        ] {
            let shapes = shapes(&[first.to_owned()], &[second]);
            let mut places = Places::new([(first, &shapes[0])].into_iter());
            assert_eq!(places.take(other), None, "{other} fits {shapes:?}");
            assert_eq!(places.take(third).map(|(name, _)| name), Some(first), "{shapes:?}");
            assert_eq!(places.take(third), None, "one test stands for one test only");
        }
    }
}
