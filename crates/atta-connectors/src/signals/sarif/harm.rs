//! Judges how much harm a result stands for, from what its tool says about it.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::json::Lenient;
use crate::signals::strengths::{DOUBTFUL, FINDING};

/// These are scores on the scale of `security-severity`, which is that of CVSS.
const HIGH: f64 = 7.0;
const MEDIUM: f64 = 4.0;
const LOW: f64 = 1.0;
/// The least score of each class, with its multiple of the strength of a finding.
const CLASSES: [(f64, f64); 4] = [(9.0, 6.0), (HIGH, SEVERE), (MEDIUM, 2.0), (0.0, 0.5)];
const SEVERE: f64 = 4.0;
const NOTE: f64 = 0.25;

/// The weaknesses by which outside input becomes a path, a command, a query, code or a request.
const INJECTIONS: [u32; 10] = [22, 77, 78, 79, 89, 94, 95, 502, 611, 918];
/// The same among Bandit's rules, whose numbers ruff also has. Neither tool states a severity for security.
const BANDIT_HIGH: [u32; 12] = [102, 201, 301, 307, 506, 602, 604, 605, 608, 610, 611, 701];
/// These rules only point at something that is usually harmless, such as `assert` or any subprocess.
const BANDIT_LOW: [u32; 14] = [101, 105, 106, 107, 108, 110, 112, 311, 403, 404, 405, 603, 606, 607];
/// These families of ruff's rules find mistakes. It calls all its results errors, also those about style.
const RUFF_MISTAKES: [&str; 4] = ["F", "B", "PLE", "ASYNC"];

/// With `--preview`, ruff gives a rule's name in place of its code. These are the rules that are more than notes.
static RUFF_CODES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    include_str!("ruff_names.txt")
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(code, name)| (name, code))
        .collect()
});
pub const RUFF_SYNTAX: &str = "invalid-syntax";

/// Returns the name that a rule has whatever the tool's options are.
pub fn rule_code<'a>(tool: &str, rule: &'a str) -> &'a str {
    if tool == "ruff" { RUFF_CODES.get(rule).copied().unwrap_or(rule) } else { rule }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Harm {
    pub category: &'static str,
    /// The multiple of the category's strength.
    pub factor: f64,
}

impl Harm {
    pub fn exceeds(self, other: Self) -> bool {
        let usual = |harm: Self| harm.factor * if harm.category == FINDING { 1.0 } else { 0.5 };
        usual(self) > usual(other)
    }
}

/// What the `properties` of a rule or a result say about security.
#[derive(Clone, Copy, Default)]
pub struct Security {
    stated: Option<f64>,
    /// This is what the tags suggest.
    tagged: Option<f64>,
}

impl Security {
    pub fn of(properties: &Value) -> Self {
        let stated = &properties["security-severity"];
        let stated = stated.as_f64().or_else(|| stated.text().trim().parse().ok()).filter(|score| *score > 0.0);
        let score = |tag: &Value| {
            let tag = tag.text().to_lowercase();
            let number = tag.split_once("cwe-").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
            let injects = number.and_then(|number| number.parse().ok()).is_some_and(|cwe| INJECTIONS.contains(&cwe));
            if injects { Some(HIGH) } else { (tag == "security").then_some(MEDIUM) }
        };
        Self { stated, tagged: properties["tags"].items().iter().filter_map(score).reduce(f64::max) }
    }

    pub fn or(self, other: Self) -> Self {
        Self { stated: self.stated.or(other.stated), tagged: self.tagged.or(other.tagged) }
    }
}

/// Splits `PLE0101` into its family and its number.
fn numbered(rule: &str) -> Option<(&str, u32)> {
    let (family, number) = rule.split_at(rule.find(|c: char| c.is_ascii_digit())?);
    Some((family, number.parse().ok()?))
}

/// Returns `None` for a result that is no problem.
pub fn harm(tool: &str, rule: &str, level: &str, security: Security, result: &Value) -> Option<Harm> {
    let doubtful = |factor| Some(Harm { category: DOUBTFUL, factor });
    match result["kind"].text() {
        _ if result["baselineState"] == "absent" => return None,
        "review" | "open" => return doubtful(1.0),
        "" | "fail" if level != "none" => {}
        _ => return None,
    }
    let (known, level) = match (tool, numbered(rule_code(tool, rule))) {
        ("ruff", Some(("S", number))) | ("bandit", Some(("B", number))) => {
            let lists = [(&BANDIT_HIGH[..], HIGH), (&BANDIT_LOW[..], LOW)];
            (Some(lists.iter().find(|(rules, _)| rules.contains(&number)).map_or(MEDIUM, |(_, score)| *score)), level)
        }
        ("ruff", Some(("E", 900..))) => (None, level),
        ("ruff", Some((family, _))) if !RUFF_MISTAKES.contains(&family) => (None, "note"),
        ("ruff", None) if !matches!(rule, "" | RUFF_SYNTAX) => (None, "note"),
        _ => (security.tagged.filter(|_| level != "note"), level),
    };
    let class = security.stated.or(known).and_then(|score| CLASSES.iter().find(|(least, _)| score >= *least));
    match (class, level) {
        (Some((_, factor)), _) => Some(Harm { category: FINDING, factor: *factor }),
        (None, "error") => Some(Harm { category: FINDING, factor: 1.0 }),
        (None, "note") => doubtful(NOTE),
        (None, _) => doubtful(1.0),
    }
}

/// Returns the fraction that counts of a rule that has results in so many of the repository's files.
pub fn discount(harm: Harm, files: usize, among: usize) -> f64 {
    // An injection is no less harmful for having been copied, so such a rule is doubted much later.
    let (share, least) = if harm.factor >= SEVERE { (2.0, 20.0) } else { (20.0, 3.0) };
    let rare = (among as f64 / share).max(least);
    // Rounding keeps the values few, because the field stores each once.
    ((rare / files as f64).min(1.0) * 100.0).ceil() / 100.0
}
