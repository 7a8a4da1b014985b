//! A file of review criteria. `paths` in its front matter limits it to some of the repository's files.

use atta_text::front_matter::FrontMatter;
use atta_text::{PathPattern, english};
use atta_wire::Problem;

use crate::definition::Source;

const KEYS: [&str; 2] = ["paths", "path"];

#[derive(Debug, Clone)]
pub struct Criterion {
    /// The patterns as they were typed. The list is empty for a criterion that applies to all files.
    pub paths: Vec<String>,
    pub text: String,
    patterns: Vec<PathPattern>,
}

atta_text::patterns! {
    /// This finds a comment, a quoted item or a bare item.
    ITEM = r#"#.*|["“”]([^"“”]*)["“”]|['‘’]([^'‘’]*)['‘’]|((?:\{[^}]*\}|/\[[^\]/]*\]|[^ \t\n,、\[\]])+)"#;
    RULE = r"(?m)^[ \t]*---[ \t]*$";
}

/// Splits a list in any of YAML's forms, or one that has only commas between its items.
fn items(list: &str) -> Vec<String> {
    let items = ITEM.captures_iter(list).filter_map(|found| found.iter().skip(1).flatten().next());
    items.map(|item| item.as_str().to_owned()).filter(|item| !["", "-"].contains(&item.as_str())).collect()
}

impl Criterion {
    pub fn parse(source: Source) -> Result<Self, Problem> {
        let refuse = |message: String| Problem::new(message, english!("config.criteria_hint")).at(source.path, 0);
        // A title may take several lines.
        let is_plain = |start: &usize| FrontMatter::read(source.text, &KEYS).fields.is_empty() && *start > 0;
        let (above, rest) =
            source.text.split_at(RULE.find(source.text).map(|rule| rule.start()).filter(is_plain).unwrap_or(0));
        let front = FrontMatter::read(rest, &KEYS);
        let Some(field) = front.fields.iter().find(|field| KEYS.contains(&&*field.key)) else {
            return Ok(Self { paths: Vec::new(), text: source.text.to_owned(), patterns: Vec::new() });
        };
        let close = front.close.clone().ok_or_else(|| refuse(english!("config.paths_outside_front_matter")))?;
        let paths = items(&format!("{}\n{}", field.value, field.below.join("\n")));
        if paths.is_empty() {
            return Err(refuse(english!("config.paths_empty")));
        }
        let patterns = paths.iter().map(|path| PathPattern::new(path)).collect::<Result<_, _>>().map_err(refuse)?;
        Ok(Self { paths, text: [above, &rest[..front.start], &rest[close.end..]].concat().trim().to_owned(), patterns })
    }

    /// Returns true if the criterion applies to a changed file. As in `.gitignore`, the last matching pattern decides.
    pub fn concerns(&self, changed: &[String]) -> bool {
        let last_match = |path: &String| self.patterns.iter().rfind(|pattern| pattern.covers(path));
        changed.iter().filter_map(last_match).any(|pattern| !pattern.is_negated())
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
        assert_eq!(parse("# Money\n---\n paths: web\n---\nNo floats.").unwrap().text, "# Money\nNo floats.");
    }

    #[test]
    fn the_last_pattern_that_matches_decides() {
        let criterion = parse("---\npaths: ['*.ts', '!vendor/', 'vendor/ours']\n---\nSo.").unwrap();
        let concerns = ["a.ts", "vendor/a.ts", "vendor/ours/a.ts"].map(|path| criterion.concerns(&[path.into()]));
        assert_eq!(concerns, [true, false, true]);
    }
}
