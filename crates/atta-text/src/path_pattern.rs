//! One pattern in the syntax of `.gitignore`.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Debug, Clone)]
pub struct PathPattern(Gitignore);

impl PathPattern {
    /// Square brackets match themselves, because `app/[id]` is nearly always the name of a route's folder.
    pub fn new(pattern: &str) -> Result<Self, String> {
        let (negation, path) = pattern.split_at(usize::from(pattern.starts_with('!')));
        let pattern = path.strip_prefix("./").map_or_else(|| pattern.to_owned(), |rest| format!("{negation}/{rest}"));
        let mut builder = GitignoreBuilder::new(".");
        let added = builder.add_line(None, &pattern.replace('[', r"\[").replace(']', r"\]"));
        added.and_then(|builder| builder.build()).map(Self).map_err(|error| error.to_string())
    }

    /// Returns true if the pattern starts with `!`. The `!` has no effect on what the pattern matches.
    pub fn is_negated(&self) -> bool {
        self.0.num_whitelists() > 0
    }

    /// Returns true if the pattern matches the file itself. The path starts at the repository's root.
    pub fn matches(&self, file: &str) -> bool {
        !self.0.matched(file.trim_start_matches('/'), false).is_none()
    }

    /// Returns true if the pattern matches the file or a folder above it.
    pub fn covers(&self, file: &str) -> bool {
        let file = file.trim_start_matches("./").trim_start_matches('/');
        !self.0.matched_path_or_any_parents(file, false).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_what_it_does_in_gitignore() {
        for (pattern, inside, outside) in [
            ("web", "a/web/b.ts", "webs/b.ts"),
            ("web/", "a/web/b.ts", "a/web"),
            ("/web", "web/a/b.ts", "a/web/b.ts"),
            ("./web", "/web/b.ts", "a/web/b.ts"),
            ("!./web", "web/b.ts", "a/web/b.ts"),
            ("web/*.ts", "web/b.ts", "web/a/b.ts"),
            ("!*.{js,ts}", "a/b.ts", "a/b.py"),
            (".github/**", ".github/ci.yml", "github/ci.yml"),
            ("app/[id]", "app/[id]/b.ts", "app/i/b.ts"),
        ] {
            let parsed = PathPattern::new(pattern).unwrap();
            assert!(parsed.covers(inside) && !parsed.covers(outside), "{pattern}");
            assert_eq!(parsed.is_negated(), pattern.starts_with('!'));
        }
        assert!(PathPattern::new("*.{js").is_err());
    }
}
