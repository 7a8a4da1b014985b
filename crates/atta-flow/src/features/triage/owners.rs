//! CODEOWNERS.

use crate::definition::role::globs;

/// In the order in which they are looked for.
pub const OWNER_FILES: [&str; 6] = [
    ".github/CODEOWNERS",
    ".gitlab/CODEOWNERS",
    ".gitea/CODEOWNERS",
    ".forgejo/CODEOWNERS",
    "CODEOWNERS",
    "docs/CODEOWNERS",
];

/// Of the last rule that matches. Gitea's rules are regular expressions, and the others' are patterns.
pub fn owners(rules: &str, path: &str) -> Vec<String> {
    let matches = |rule: &str| {
        let bare = rule.trim_matches('/');
        let pattern = if rule.starts_with('/') || bare.contains('/') { bare.to_owned() } else { format!("**/{bare}") };
        let within = if bare.ends_with("/*") { pattern.clone() } else { format!("{pattern}/**") };
        globs(&[pattern, within]).is_ok_and(|globs| globs.is_match(path))
            || (rule.contains(['\\', '*'])
                && regex::Regex::new(&format!("^(?:{rule})$")).is_ok_and(|rule| rule.is_match(path)))
    };
    let lines = rules.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let found = lines.rev().find_map(|mut words| matches(words.next()?).then_some(words));
    found.into_iter().flatten().filter(|word| word.starts_with('@')).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_rule_that_matches_names_them() {
        let rules = "# all\r\n* @all\r\n\r\n*.py @py a@b.example # no\r\n/app/pay/ @team/pay\r\ndocs/* @docs\r\nweb/.*\\.ts @web\r\n/vendor\r\n";
        let of = |path| super::owners(rules, path).join(" ");
        assert_eq!(
            ["x", "a/b.py", "app/pay/c/d.py", "docs/a.md", "docs/a/b.md", "web/a/b.ts", "vendor/a.py"].map(of),
            ["@all", "@py", "@team/pay", "@docs", "@all", "@web", ""]
        );
    }
}
