//! Recognises two kinds of wrong key in atta.toml: a name that is no longer accepted, and a top-level key in a table.

use std::ops::Range;

use atta_flow::definition::Source;
use atta_text::english;
use atta_wire::Problem;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::file::CONFIG_FILE;

struct Entry<'a> {
    /// The names of the tables that contain the key, outermost first.
    tables: &'a [&'a str],
    key: &'a Spanned<DeString<'a>>,
    value: &'a Spanned<DeValue<'a>>,
}

/// Calls `visit` for each key, unless the text is not valid TOML.
fn each_entry(text: &str, visit: &mut dyn FnMut(Entry)) {
    fn walk(table: &DeTable, tables: &[&str], visit: &mut dyn FnMut(Entry)) {
        for (key, value) in table {
            visit(Entry { tables, key, value });
            if let DeValue::Table(inner) = value.get_ref() {
                walk(inner, &[tables, &[key.get_ref().as_ref()]].concat(), visit);
            }
        }
    }
    if let Ok(table) = DeTable::parse(text) {
        walk(table.get_ref(), &[], visit);
    }
}

/// The place of each old name in the text, with the text that replaces it. The last one comes first.
fn old_names(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let mut found = Vec::new();
    each_entry(text, &mut |Entry { tables, key, value }| {
        let tables = tables.strip_prefix(&["integrator"]).unwrap_or(tables);
        found.extend(match (tables, key.get_ref().as_ref()) {
            (["observers", _], "org") => Some((key.span(), "organization")),
            (["observers", _], "project") => Some((key.span(), "projects")),
            (["tracker"], "repo" | "database" | "dir") => Some((key.span(), "project")),
            (["tracker", "filter"], "label") => Some((key.span(), "labels")),
            (["tracker" | "forge"], "kind") if value.get_ref().as_str() == Some("forgejo") => {
                Some((value.span(), "\"gitea\""))
            }
            _ => None,
        });
    });
    found.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
    found
}

/// Fails on the first name that only stored releases may use.
pub fn refuse_old_names(text: &str) -> Result<(), Problem> {
    let Some((place, new)) = old_names(text).pop() else { return Ok(()) };
    let message = english!("config.old_name", old = &text[place.clone()]);
    Err(Source { path: CONFIG_FILE, text }.problem(place, message, english!("config.old_name_hint", new)))
}

/// Replaces the old names. Every key stays on its line, so errors still point to the right place.
pub(crate) fn with_current_names(text: &str) -> String {
    let mut current = text.to_owned();
    old_names(text).into_iter().for_each(|(place, new)| current.replace_range(place, new));
    current
}

/// Gives a better hint if the problem is on a line where a top-level key has slipped into a table.
pub(crate) fn explain_misplaced(source: Source, mut problem: Problem) -> Problem {
    each_entry(source.text, &mut |Entry { tables, key, .. }| {
        let top_level = ["base", "language"].contains(&key.get_ref().as_ref());
        if top_level && !tables.is_empty() && source.line(key.span()) == problem.line {
            problem.hint = english!("config.top_level_key_hint");
        }
    });
    problem
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, Release};

    #[test]
    fn an_old_name_is_refused_in_a_new_file_and_read_in_a_stored_release() {
        let stored = |text: &str| {
            let files = Release::assemble([(CONFIG_FILE.to_owned(), text.into())]).unwrap();
            let config = Release::parse(files).unwrap().config;
            let observers: Vec<_> = config.observers().collect();
            format!("{:?}", (observers, &config.tracker, &config.integrator.tracker, &config.forge))
        };
        for (template, old, new) in [
            ("[observers.sentry]\nNAME = 'acme'", "org", "organization"),
            ("[observers.sentry]\nNAME = 'shop'\norganization = 'acme'", "project", "projects"),
            ("[tracker]\nNAME = 'a/b'", "repo", "project"),
            ("[tracker]\nNAME = 'a'", "'database'", "project"),
            ("[integrator]\ntracker = { kind = 'files', NAME = 'a' }", "dir", "project"),
            ("[tracker]\nfilter.NAME = 'bug'", "label", "labels"),
            ("[tracker]\nkind = NAME", "'forgejo'", "\"gitea\""),
            ("[forge]\nkind = NAME\nrepo = 'a/b'", "'forgejo'", "\"gitea\""),
        ] {
            let (before, after) = (template.replace("NAME", old), template.replace("NAME", new));
            let expected = format!("atta.toml:2: `{old}` is no longer accepted here\nhint: write `{new}` instead");
            assert_eq!(Config::from_text(&before).unwrap_err().to_string(), expected);
            assert!(Config::from_text(&after).is_ok());
            assert_eq!(stored(&before), stored(&after));
        }
        assert_eq!(
            with_current_names("tracker = { dir = 'a', filter.label = 'b' }"),
            "tracker = { project = 'a', filter.labels = 'b' }"
        );
        assert!(
            Config::from_text("observers.datadog = { service = 'a', environment = 'b', api_key_env = 'C' }").is_ok()
        );
    }
}
