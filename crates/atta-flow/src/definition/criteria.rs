//! A file of review criteria. `paths` in its front matter narrows it to some of the repository's files.

use std::sync::LazyLock;

use atta_wire::Problem;
use globset::GlobSet;
use regex::Regex;

use crate::definition::Source;
use crate::definition::role::globs;

#[derive(Debug, Clone)]
pub struct Criterion {
    /// None for all files.
    pub paths: Vec<String>,
    pub text: String,
    scope: Scope,
}

/// Patterns as .gitignore has them: a folder covers what is in it, a name without a slash is in any folder, and `!` takes out.
#[derive(Debug, Clone, Default)]
pub(crate) struct Scope(GlobSet, GlobSet);

impl Scope {
    pub fn of(paths: &[String]) -> Result<Self, String> {
        let set = |negative: bool| {
            let own = paths
                .iter()
                .filter(|path| path.starts_with('!') == negative)
                .map(|path| path.trim_start_matches('!').trim_end_matches('/'));
            let rooted = own.map(|path| {
                if path.contains('/') {
                    path.trim_start_matches("./").trim_start_matches('/').to_owned()
                } else {
                    format!("**/{path}")
                }
            });
            // Brackets are far likelier a route's folder than a class of characters.
            let literal = rooted.map(|path| path.replace('[', r"\[").replace(']', r"\]"));
            globs(&literal.flat_map(|path| [format!("{path}/**"), path]).collect::<Vec<_>>())
                .map_err(|error| error.to_string())
        };
        Ok(Self(set(false)?, set(true)?))
    }
}

static ITEM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"#.*|["“”]([^"“”]*)["“”]|['‘’]([^'‘’]*)['‘’]|((?:\{[^}]*\}|/\[[^\]/]*\]|[^ \t\n,、\[\]])+)"#)
        .expect("the pattern is fixed")
});

/// Of a list in any of YAML's forms, or with only commas between its items.
fn patterns(list: &str) -> Vec<String> {
    let items = ITEM.captures_iter(list).filter_map(|found| found.iter().skip(1).flatten().next());
    items.map(|item| item.as_str().to_owned()).filter(|item| !["", "-"].contains(&item.as_str())).collect()
}

impl Criterion {
    pub fn parse(source: Source) -> Result<Self, Problem> {
        let refuse = |message: String| {
            Problem::new(message, r#"write `paths: ["web/**"]` between two lines of ---"#).at(source.path, 0)
        };
        let lines: Vec<&str> = source.text.lines().collect();
        let is_paths = |line: &&str| {
            line.split_once([':', '：', '='])
                .is_some_and(|(key, _)| ["paths", "path"].contains(&key.trim().to_lowercase().as_str()))
        };
        let is_rule = |line: &&str| line.trim() == "---";
        let front = lines.iter().position(is_rule).and_then(|open| {
            let close = open + 1 + lines[open + 1..].iter().position(is_rule)?;
            Some((open, open + lines[open..close].iter().position(is_paths)?, close))
        });
        let Some((open, key, close)) = front else {
            return match lines
                .iter()
                .find(|line| !line.trim().is_empty() && !is_rule(line))
                .filter(|line| is_paths(line))
            {
                Some(_) => Err(refuse("`paths` is not in front matter".to_owned())),
                None => Ok(Self { paths: Vec::new(), text: source.text.to_owned(), scope: Scope::default() }),
            };
        };
        let more = lines[key + 1..close].iter().copied().take_while(|line| !line.starts_with(char::is_alphabetic));
        let paths =
            patterns(&lines[key].splitn(2, [':', '：', '=']).skip(1).chain(more).collect::<Vec<_>>().join("\n"));
        if paths.is_empty() {
            return Err(refuse("`paths` is empty".to_owned()));
        }
        let scope = Scope::of(&paths).map_err(refuse)?;
        Ok(Self { paths, text: [&lines[..open], &lines[close + 1..]].concat().join("\n").trim().to_owned(), scope })
    }

    pub fn concerns(&self, changed: &[String]) -> bool {
        changed.iter().any(|path| self.scope.0.is_match(path) && !self.scope.1.is_match(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Criterion, Problem> {
        Criterion::parse(Source { path: "c.md", text })
    }

    #[test]
    fn paths_are_read_as_people_type_them() {
        for front in [
            "---\npaths: [\"web/**\", \"*.{js,ts}\"]\n---",
            "\n\n--- \nPaths:\n  - web/\n\n  - '*.{js,ts}'\nowner: me\n---",
            "---\npaths = /web/**, *.{js,ts}\n---",
            "---\npaths：[\n  “web”, # the site\n  # and\n  *.{js,ts}\n]\n---",
        ] {
            let criterion = parse(&format!("{front}\nNo floats.\n")).unwrap();
            let concerns = ["web/a.css", "lib/a.ts", "lib/a.py"].map(|path| criterion.concerns(&[path.into()]));
            assert_eq!((concerns, criterion.text.as_str()), ([true, true, false], "No floats."), "{front}");
        }
        let but = parse("---\npaths: [app/[id]/**, '!*.md']\n---\nSo.").unwrap();
        assert_eq!(
            ["app/[id]/a.ts", "app/[id]/a.md", "app/i/a.ts"].map(|path| but.concerns(&[path.into()])),
            [true, false, false]
        );
        assert!(parse("One.\n\n---\n\nTwo.\n\n---\n").unwrap().paths.is_empty());
        for wrong in ["paths: web/**\nNo floats.", "---\npaths: web/**\nNo floats.", "---\npaths:\n---\nNo floats."] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
    }
}
