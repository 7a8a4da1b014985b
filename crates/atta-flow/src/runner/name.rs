//! Names a test by all that its report says about where it is.

use super::quirks::Runner;
use super::xml::Element;

patterns! {
    /// Runners give these names to the suite that holds everything.
    LABEL = r"\A(pytest|rspec[0-9]*|Mocha Tests|Root Suite)\z";
    /// unittest-xml-reporting adds the time of the run to each suite's name.
    TIME = r"-[0-9]{14}\z";
    pub SCRIPT = r"\.[cm]?[jt]sx?\z";
}

/// Absolute folders that differ between tries.
pub struct Places<'a>(Vec<&'a str>);

impl<'a> Places<'a> {
    pub fn new(places: &[&'a str]) -> Self {
        let mut places: Vec<&str> =
            places.iter().map(|place| place.trim_end_matches('/')).filter(|place| !place.is_empty()).collect();
        // One place can lie inside another.
        places.sort_by_key(|place| std::cmp::Reverse(place.len()));
        Self(places)
    }

    /// Makes each path in `text` relative to its place.
    pub fn strip(&self, text: &str) -> String {
        let in_name = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        self.0.iter().fold(text.to_owned(), |text, place| {
            let (mut kept, mut done) = (String::new(), 0);
            for (start, _) in text.match_indices(place) {
                let end = start + place.len();
                if start < done || text[..start].ends_with(in_name) || text[end..].starts_with(in_name) {
                    continue;
                }
                let has_path = text[end..].starts_with('/');
                kept += &text[done..start];
                kept += if has_path { "" } else { "." };
                done = end + usize::from(has_path);
            }
            kept + &text[done..]
        })
    }

    /// A control character becomes its visible symbol, so that a name is one line and still differs from others.
    fn part(&self, text: &str) -> String {
        let visible = |c: char| char::from_u32(0x2400 + u32::from(c)).filter(|_| c < ' ').unwrap_or(c);
        self.strip(text).chars().map(visible).collect()
    }
}

/// What a suite adds to the names of its tests. It is empty when the suite's name tells nothing.
pub fn of_suite(suite: Element, outermost: bool, runner: Runner, places: &Places) -> String {
    let name = suite.attribute("name");
    match runner {
        Runner::Node => places.part(name),
        // jest-junit names a file after its first test's block, so a new test would rename all the others.
        Runner::Jest if !SCRIPT.is_match(name) => String::new(),
        _ if outermost && LABEL.is_match(name) => String::new(),
        _ => places.part(&TIME.replace(name, "")),
    }
}

/// Joins the suites, the file, the class and the name. A part that only repeats a later one is left out.
pub fn of_case(case: Element, suites: &[String], file: &str, runner: Runner, places: &Places) -> String {
    let class = Some(case.attribute("classname")).filter(|class| !class.is_empty()).unwrap_or(case.attribute("class"));
    let own = [file.trim_start_matches("./"), class, case.attribute("name")].map(|part| places.part(part));
    // Surefire reports nested Java classes in one suite, under the name of any of them.
    let same_class = |suite: &str| suite.split('$').next() == own[1].split('$').next() && runner == Runner::Surefire;
    let suites = match suites.split_last() {
        // Node's suites are always the user's own, whatever they are called.
        Some((inner, outer)) if runner != Runner::Node && (own[..2].contains(inner) || same_class(inner)) => outer,
        Some((only, [])) if own[..2].iter().all(String::is_empty) && *only == own[2] => &[],
        _ => suites,
    };
    let own = (0..3).filter(|&at| !own[at].is_empty() && !own[at + 1..].contains(&own[at])).map(|at| &own[at]);
    suites.iter().chain(own).map(String::as_str).collect::<Vec<_>>().join("::")
}
