//! Finds the owners of a file in CODEOWNERS.

use atta_text::{PathPattern, patterns};

patterns! {
    /// GitLab's `^[Name][2] @owners`. The number of approvals and the `^` of an optional section do not matter here.
    SECTION = r"^\^?\[([^\]]+)\](?:\[\d+\])?(\s.*)?$";
    /// A backslash keeps a space or a `#` in the path.
    RULE = r"^((?:\\.|[^\s\\])+)(.*)$";
}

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

/// Gitea's rules are regular expressions, in which its manual doubles each backslash.
fn matches_regex(rule: &str, path: &str) -> bool {
    let regex = || regex::Regex::new(&format!("^(?:{})$", rule.replace(r"\\", r"\").replace(r"\ ", " ")));
    rule.contains(['\\', '*']) && regex().is_ok_and(|rule| rule.is_match(path))
}

/// What one section says about a path. The rules above the first heading are a section without a name.
#[derive(Default)]
struct Section<'a> {
    name: String,
    owners: Vec<&'a str>,
    excluded: bool,
}

fn words(text: &str) -> Vec<&str> {
    text.split('#').next().unwrap_or_default().split_whitespace().collect()
}

/// Returns the accounts and teams of the last rule that matches the path, in each section.
pub fn owners(rules: &str, path: &str) -> Vec<String> {
    owners_and_addresses(rules, path).into_iter().filter(|name| name.starts_with('@')).collect()
}

/// Also returns the e-mail addresses. They mention nobody on a forge, but `[people]` may know them.
pub fn owners_and_addresses(rules: &str, path: &str) -> Vec<String> {
    let (mut sections, mut current, mut defaults) = (vec![Section::default()], 0, Vec::new());
    for line in rules.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        if let Some(heading) = SECTION.captures(line) {
            let name = heading[1].to_lowercase();
            current = sections.iter().position(|section| section.name == name).unwrap_or(sections.len());
            sections.extend((current == sections.len()).then(|| Section { name, ..Section::default() }));
            defaults = words(heading.get(2).map_or("", |rest| rest.as_str()));
        } else if let Some((_, [rule, rest])) = RULE.captures(line).map(|found| found.extract()) {
            let (section, named) = (&mut sections[current], words(rest));
            if let Some(excluded) = rule.strip_prefix('!') {
                section.excluded |= named.is_empty() && matches_pattern(excluded, path);
            } else if matches_pattern(rule, path) || matches_regex(rule, path) {
                section.owners = if named.is_empty() { defaults.clone() } else { named };
            }
        }
    }
    let mut people = Vec::new();
    for word in sections.into_iter().filter(|section| !section.excluded).flat_map(|section| section.owners) {
        // GitLab's roles, such as `@@maintainer`, cannot be mentioned.
        if word.contains('@') && !word.starts_with("@@") && !people.contains(&word) {
            people.push(word);
        }
    }
    people.into_iter().map(str::to_owned).collect()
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

    #[test]
    fn a_path_inherits_its_sections_owners_and_every_section_counts() {
        let rules = "[Checkout] @checkout\n/cart/\n!/cart/made.py\n\n[Stock Keeping][2] @stock # two\n/stock/\n\
            /stock/audit.py @auditor\n/stock/old.py @old\n^[Security] @@maintainer\n/stock/audit.py @security @auditor\n/cart/\n\
            [Reports]\n/year\\ end/ @finance\n\\#notes @notes\n[id]/page.ts @route\nweb/.*\\\\.go @go\n\
            [stock keeping]\n/stock/old.py @new\n";
        for (path, expected) in [
            ("cart/total.py", "@checkout"),
            ("cart/made.py", ""),
            ("stock/count.py", "@stock"),
            ("stock/audit.py", "@auditor @security"),
            ("stock/old.py", "@new"),
            ("year end/close.py", "@finance"),
            ("#notes", "@notes"),
            ("[id]/page.ts", "@route"),
            ("web/a/b.go", "@go"),
        ] {
            assert_eq!(super::owners(rules, path).join(" "), expected, "{path}");
        }
    }
}
