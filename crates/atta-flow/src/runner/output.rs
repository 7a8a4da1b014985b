//! Normalises a command's output before it is parsed.

use std::collections::BTreeMap;

atta_text::patterns! {
    flags "m";
    ESCAPE = r"\x1b\[[0-?]*[ -/]*[@-~]";
    /// pnpm and Turborepo prefix each line with the package and the script.
    PREFIX = r"\A([^ :]+[ :]test[[:word:]:-]*):(?: |\z)";
    /// A runner prints one of these lines each time it finishes. Bats prints its line at the start.
    pub SUMMARY = concat!(
        r"^(?:=+ )?(?:[0-9]+ [a-z ]+, )*[0-9]+ [a-z ]+ in [0-9.]+s(?: \(.*\))?(?: =+)?$|^Ran [0-9]+ tests? in |",
        r"^ Test Files  |^Test Suites: |^  [0-9]+ passing \(|^[#ℹ] tests [0-9]+$|\A1\.\.[0-9]+$|",
        r"^ +Summary \[|^test result: |^DONE [0-9]+ (?:runs|tests)|^\[(?:INFO|ERROR|WARNING)\] Tests run: .*Skipped: [0-9]+$|",
        r"^[0-9]+ examples?, [0-9]+ failures?",
    );
}

/// Removes colours and splits the output by package. Lines that belong to no package have the empty name.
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

/// Returns the text after the last match, or all of the text if nothing matches.
pub fn after_last<'a>(pattern: &regex::Regex, text: &'a str) -> &'a str {
    pattern.find_iter(text).last().map_or(text, |last| &text[last.end()..])
}

/// Returns the text before the first match, or all of the text if nothing matches.
pub fn before_first<'a>(pattern: &regex::Regex, text: &'a str) -> &'a str {
    pattern.find(text).map_or(text, |first| &text[..first.start()])
}
