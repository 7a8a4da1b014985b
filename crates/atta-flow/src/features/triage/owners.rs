//! Finds the owners of a file in CODEOWNERS.

use atta_text::PathPattern;

/// The first of these files that exists is used.
pub const OWNER_FILES: [&str; 6] = [
    ".github/CODEOWNERS",
    ".gitlab/CODEOWNERS",
    ".gitea/CODEOWNERS",
    ".forgejo/CODEOWNERS",
    "CODEOWNERS",
    "docs/CODEOWNERS",
];

/// GitHub's and GitLab's rules are `.gitignore` patterns, except that `!` does not work and `docs/*` leaves out subfolders.
fn matches_pattern(rule: &str, path: &str) -> bool {
    let pattern = PathPattern::new(rule).ok().filter(|pattern| !pattern.is_negated());
    pattern.is_some_and(|pattern| if rule.ends_with("/*") { pattern.matches(path) } else { pattern.covers(path) })
}

/// Gitea's rules are regular expressions.
fn matches_regex(rule: &str, path: &str) -> bool {
    rule.contains(['\\', '*']) && regex::Regex::new(&format!("^(?:{rule})$")).is_ok_and(|rule| rule.is_match(path))
}

/// Returns the accounts and teams of the last rule that matches the path.
pub fn owners(rules: &str, path: &str) -> Vec<String> {
    let matches = |rule: &str| matches_pattern(rule, path) || matches_regex(rule, path);
    let lines = rules.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let found = lines.rev().find_map(|mut words| matches(words.next()?).then_some(words));
    found.into_iter().flatten().filter(|word| word.starts_with('@')).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_rule_that_matches_names_them() {
        let rules = "# all\r\n* @all\r\n\r\n*.py @py a@b.example # no\r\n/app/pay/ @team/pay\r\ndocs/* @docs\r\nweb/.*\\.ts @web\r\n/vendor\r\n!x @nobody\r\n[x] @section\r\n";
        let of = |path| super::owners(rules, path).join(" ");
        assert_eq!(
            ["x", "a/b.py", "app/pay/c/d.py", "docs/a.md", "docs/a/b.md", "web/a/b.ts", "vendor/a.py"].map(of),
            ["@all", "@py", "@team/pay", "@docs", "@all", "@web", ""]
        );
    }
}
