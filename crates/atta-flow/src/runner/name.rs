//! Builds a test's full name from its suites, file, class and name in the report.

use super::detect::Runner;
use super::xml::Element;

atta_text::patterns! {
    flags "m";
    /// Runners give these names to the outermost suite.
    LABEL = r"\A(pytest|rspec[0-9]*|Mocha Tests|Root Suite)\z";
    /// unittest-xml-reporting appends a timestamp to each suite's name.
    TIME = r"-[0-9]{14}\z";
    pub SCRIPT = r"\.[cm]?[jt]sx?\z";
}

/// Absolute folders whose paths differ between tries. They are removed from test names.
pub struct VaryingFolders<'a>(Vec<&'a str>);

impl<'a> VaryingFolders<'a> {
    pub fn new(folders: &[&'a str]) -> Self {
        let mut folders: Vec<&str> =
            folders.iter().map(|folder| folder.trim_end_matches('/')).filter(|folder| !folder.is_empty()).collect();
        // One folder can be inside another, so the longest is removed first.
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
        Self(folders)
    }

    /// Makes each path in `text` relative to the folder that contains it.
    pub fn strip(&self, text: &str) -> String {
        let in_name = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        self.0.iter().fold(text.to_owned(), |text, folder| {
            let (mut kept, mut done) = (String::new(), 0);
            for (start, _) in text.match_indices(folder) {
                let end = start + folder.len();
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

    /// Replaces each control character with its visible symbol, so that a name is one line and stays unique.
    fn part(&self, text: &str) -> String {
        let visible = |c: char| char::from_u32(0x2400 + u32::from(c)).filter(|_| c < ' ').unwrap_or(c);
        self.strip(text).chars().map(visible).collect()
    }
}

/// Returns the text that a suite adds to the names of its tests. It is empty if the suite's name has no information.
pub fn of_suite(suite: &Element, outermost: bool, runner: Runner, folders: &VaryingFolders) -> String {
    let name = suite.attribute("name");
    match runner {
        Runner::Node => folders.part(name),
        // jest-junit names a file's suite after its first `describe` block, so a new test could rename all other tests.
        Runner::Jest if !SCRIPT.is_match(name) => String::new(),
        Runner::Jest | Runner::Pytest | Runner::Vitest | Runner::Surefire | Runner::Other => {
            if outermost && LABEL.is_match(name) { String::new() } else { folders.part(&TIME.replace(name, "")) }
        }
    }
}

/// Joins the suites, the file, the class and the name. A part that only repeats a later one is left out.
pub fn of_case(case: &Element, suites: &[String], file: &str, runner: Runner, folders: &VaryingFolders) -> String {
    let class = Some(case.attribute("classname")).filter(|class| !class.is_empty()).unwrap_or(case.attribute("class"));
    let own = [file.trim_start_matches("./"), class, case.attribute("name")].map(|part| folders.part(part));
    // Surefire reports nested Java classes in one suite, under the name of any of them.
    let same_class = |suite: &str| suite.split('$').next() == own[1].split('$').next() && runner == Runner::Surefire;
    let suites = match suites.split_last() {
        // With Node, the user always defines the suites, whatever their names are.
        Some((inner, outer)) if runner != Runner::Node && (own[..2].contains(inner) || same_class(inner)) => outer,
        Some((only, [])) if own[..2].iter().all(String::is_empty) && *only == own[2] => &[],
        _ => suites,
    };
    let own = (0..3).filter(|&at| !own[at].is_empty() && !own[at + 1..].contains(&own[at])).map(|at| &own[at]);
    suites.iter().chain(own).map(String::as_str).collect::<Vec<_>>().join("::")
}

/// Returns the name, and each rest of it that follows a `separator`.
pub(crate) fn endings<'a>(name: &'a str, separator: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = name.match_indices(separator).map(|(at, separator)| &name[at + separator.len()..]);
    [name].into_iter().chain(rests).filter(|rest| !rest.is_empty())
}
