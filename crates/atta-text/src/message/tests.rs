//! Compares the templates with every call in the workspace's source, including the calls that no test reaches.
#![allow(clippy::disallowed_methods, reason = "these tests read the source")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

use super::*;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

crate::patterns! {
    flags "s";
    TAG = r"\{\{.*?\}\}|\{%.*?%\}";
    STRING = r#""[^"]*""#;
    /// Only rendering shows whether an attribute, an index, a call or a test works, so templates use none.
    UNCHECKABLE = r"\.|\[|[a-z_]\(| is |\|";
    CHECKABLE = r"loop\.(?:index|first|last)|\| (?:fenced|join\(\))";
}

struct Call {
    name: String,
    languages: &'static [Language],
    keys: BTreeSet<String>,
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn find_calls(source: TokenStream, calls: &mut Vec<Call>) {
    let tokens: Vec<TokenTree> = source.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        find_calls(group.stream(), calls);
        let languages: &[Language] = match &tokens[..index] {
            [.., TokenTree::Ident(name), TokenTree::Punct(mark)] if mark.as_char() == '!' => {
                match name.to_string().as_str() {
                    "message" | "say" => &Language::ALL,
                    "english" => &[Language::English],
                    _ => continue,
                }
            }
            _ => continue,
        };
        let arguments: Vec<String> = group.stream().into_iter().map(|token| token.to_string()).collect();
        let mut arguments = arguments.split(|token| token == ",").skip_while(|tokens| !tokens[0].starts_with('"'));
        // The definition of `say!` names no message.
        let Some(name) = arguments.next().map(|tokens| tokens[0].trim_matches('"').to_owned()) else { continue };
        calls.push(Call { name, languages, keys: arguments.filter_map(|tokens| tokens.first().cloned()).collect() });
    }
}

fn calls() -> Vec<Call> {
    let mut calls = Vec::new();
    for file in files_under(Path::new(HERE).parent().unwrap()) {
        if file.extension().is_some_and(|ending| ending == "rs") && !file.starts_with(format!("{HERE}/src/message")) {
            let source = std::fs::read_to_string(&file).unwrap();
            if ["message!", "english!", "say!"].iter().any(|call| source.contains(call)) {
                find_calls(source.parse().unwrap(), &mut calls);
            }
        }
    }
    calls
}

/// Returns each template's source by its path.
fn templates() -> BTreeMap<String, &'static str> {
    let mut templates = BTreeMap::new();
    for (file, content) in FILES {
        for (name, source) in messages(content) {
            assert!(templates.insert(format!("{file}.{name}"), source).is_none(), "{file} has `{name}` twice");
        }
    }
    templates
}

#[test]
fn every_template_file_is_built_in() {
    let folder = Path::new(HERE).join("templates");
    let on_disk: BTreeSet<_> = files_under(&folder).into_iter().filter(|file| !file.ends_with("README.md")).collect();
    assert_eq!(on_disk, FILES.iter().map(|(path, _)| folder.join(format!("{path}.j2"))).collect());
}

#[test]
fn every_call_has_its_templates_and_values_and_nothing_is_unused() {
    let (mut unused, mut faults) = (templates(), Vec::new());
    for Call { name, languages, keys } in calls() {
        let mut read = BTreeSet::new();
        for path in languages.iter().map(|language| format!("{}/{name}", language.code())) {
            unused.remove(&path);
            match TEMPLATES.get_template(&path) {
                Ok(template) => read.extend(template.undeclared_variables(false)),
                Err(error) => faults.push(format!("{path}: {error}")),
            }
        }
        if read != keys {
            faults.push(format!("{name}: the code passes {keys:?}, but the templates read {read:?}"));
        }
    }
    faults.extend(unused.into_keys().map(|path| format!("{path}: no code uses it")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn templates_use_only_what_these_tests_can_check() {
    for (path, source) in templates() {
        for tag in TAG.find_iter(source).map(|tag| tag.as_str()) {
            let code = STRING.replace_all(tag, "");
            assert!(!UNCHECKABLE.is_match(&CHECKABLE.replace_all(&code, "")), "{path}: {tag}");
        }
    }
}

#[test]
fn a_value_is_never_run_as_a_template_and_cannot_close_its_fence() {
    let summary = "`````\n{{ step }} {% if %} <b>";
    let empty: [&str; 0] = [];
    let text = crate::english!(
        "prompt.hand_over",
        role = "",
        is_own = false,
        step = "a",
        is_outdated = false,
        summary,
        findings = empty,
        output = "",
        notes = empty,
        checks = empty
    );
    assert_eq!(text, format!("## From atta, in step `a`\n\n``````\n{summary}\n``````"));
}

#[test]
fn a_missing_template_or_value_is_reported_in_the_text() {
    for text in [crate::english!("prompt.absent"), crate::english!("prompt.hand_over")] {
        assert!(text.starts_with("[atta could not write the message prompt."), "{text}");
    }
}
