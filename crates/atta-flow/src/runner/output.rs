//! Prepares a command's output for reading.

use std::collections::BTreeMap;

patterns! {
    ESCAPE = r"\x1b\[[0-?]*[ -/]*[@-~]";
    /// pnpm and Turborepo put the package and the script before each line.
    PREFIX = r"\A([^ :]+[ :]test[[:word:]:-]*):(?: |\z)";
    /// One of these lines ends each run of a runner. Bats prints its line at the start.
    pub SUMMARY = concat!(
        r"^(?:=+ )?(?:[0-9]+ [a-z ]+, )*[0-9]+ [a-z ]+ in [0-9.]+s(?: \(.*\))?(?: =+)?$|^Ran [0-9]+ tests? in |",
        r"^ Test Files  |^Test Suites: |^  [0-9]+ passing \(|^[#ℹ] tests [0-9]+$|\A1\.\.[0-9]+$|",
        r"^ +Summary \[|^test result: |^DONE [0-9]+ (?:runs|tests)|^\[(?:INFO|ERROR|WARNING)\] Tests run: .*Skipped: [0-9]+$|",
        r"^[0-9]+ examples?, [0-9]+ failures?",
    );
}

/// The output without colours, by the package that wrote it. Lines of no package are under the empty name.
pub fn streams(output: &str) -> BTreeMap<String, String> {
    let mut streams = BTreeMap::from([(String::new(), String::new())]);
    for line in ESCAPE.replace_all(output, "").lines() {
        let prefix = PREFIX.captures(line);
        let (package, rest) = prefix.as_ref().map_or(("", line), |prefix| (&prefix[1], &line[prefix[0].len()..]));
        let stream = streams.entry(package.to_owned()).or_default();
        stream.push_str(rest.trim_end());
        stream.push('\n');
    }
    streams
}

/// The text after the last match, or all of it.
pub fn after_last<'a>(pattern: &regex::Regex, text: &'a str) -> &'a str {
    pattern.find_iter(text).last().map_or(text, |last| &text[last.end()..])
}

/// The text before the first match, or all of it.
pub fn before_first<'a>(pattern: &regex::Regex, text: &'a str) -> &'a str {
    pattern.find(text).map_or(text, |first| &text[..first.start()])
}
