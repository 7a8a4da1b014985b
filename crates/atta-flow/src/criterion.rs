//! A file of review criteria. `paths` in its front matter narrows it to some of the repository's files.

use atta_wire::Problem;
use globset::GlobSet;

use crate::role::globs;
use crate::source::Source;

#[derive(Debug, Clone)]
pub struct Criterion {
    /// None for all files.
    pub paths: Vec<String>,
    pub text: String,
    scope: GlobSet,
}

/// At commas that are not inside braces.
fn patterns(list: &str) -> impl Iterator<Item = String> {
    let list = list.trim();
    let (list, mut depth) = (list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(list), 0);
    let parts = list.split(move |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        matches!(c, ',' | '、') && depth == 0
    });
    let bare = parts.map(|part| part.trim().trim_matches(['"', '\'']).trim_start_matches("./").trim_start_matches('/'));
    bare.filter(|part| !part.is_empty())
        .map(|part| if part.ends_with('/') { format!("{part}**") } else { part.to_owned() })
}

impl Criterion {
    pub fn parse(source: Source) -> Result<Self, Problem> {
        let refuse = |message: String| {
            Problem::new(message, r#"write `paths: ["web/**"]` between two lines of ---"#).at(source.path, 0)
        };
        let lines: Vec<&str> = source.text.lines().collect();
        let is_paths = |line: &&str| {
            line.split_once([':', '='])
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
                None => Ok(Self { paths: Vec::new(), text: source.text.to_owned(), scope: GlobSet::empty() }),
            };
        };
        let items = lines[key + 1..close]
            .iter()
            .filter(|line| !line.trim().is_empty())
            .map_while(|line| line.trim().strip_prefix('-'));
        let paths: Vec<String> = lines[key].splitn(2, [':', '=']).skip(1).chain(items).flat_map(patterns).collect();
        if paths.is_empty() {
            return Err(refuse("`paths` is empty".to_owned()));
        }
        let scope = globs(&paths).map_err(|error| refuse(error.to_string()))?;
        Ok(Self { paths, text: [&lines[..open], &lines[close + 1..]].concat().join("\n").trim().to_owned(), scope })
    }

    pub fn concerns(&self, changed: &[String]) -> bool {
        changed.iter().any(|path| self.scope.is_match(path))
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
        ] {
            let criterion = parse(&format!("{front}\nNo floats.\n")).unwrap();
            assert_eq!((criterion.paths.join(" "), criterion.text.as_str()), ("web/** *.{js,ts}".into(), "No floats."));
        }
        assert!(parse("One.\n\n---\n\nTwo.\n\n---\n").unwrap().paths.is_empty());
        for wrong in ["paths: web/**\nNo floats.", "---\npaths: web/**\nNo floats.", "---\npaths:\n---\nNo floats."] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
    }
}
