//! What GraphQL does for any schema: a reply has only the selected fields, and a filter compares fields.

use serde_json::{Map, Value};

use crate::{items, text};

/// Keeps what the document selects. `data` has an aliased field under its alias.
pub fn select(document: &str, data: &Value) -> Value {
    let mut depth = 0;
    let outside_arguments = |letter: &char| {
        depth += i32::from(*letter == '(') - i32::from(*letter == ')');
        depth == 0 && *letter != ')'
    };
    let plain = String::from_iter(document.chars().filter(outside_arguments)).replace('{', " { ").replace('}', " } ");
    let mut words = Vec::from_iter(plain.split_whitespace().skip_while(|word| *word != "{"));
    while let Some(alias) = words.iter().position(|word| word.ends_with(':')) {
        words.remove(alias + 1);
        words[alias] = words[alias].trim_end_matches(':');
    }
    within(&words[1..], data)
}

/// `words` begin after a selection's opening brace.
fn within(words: &[&str], data: &Value) -> Value {
    match data {
        Value::Array(all) => all.iter().map(|one| within(words, one)).collect(),
        Value::Object(_) => {
            let (mut kept, mut depth) = (Map::new(), 0);
            for (place, word) in words.iter().enumerate() {
                match *word {
                    "{" => depth += 1,
                    "}" if depth == 0 => break,
                    "}" => depth -= 1,
                    name if depth == 0 && words[place + 1] == "{" => {
                        drop(kept.insert(name.into(), within(&words[place + 2..], &data[name])))
                    }
                    name if depth == 0 => drop(kept.insert(name.into(), data[name].clone())),
                    _ => {}
                }
            }
            kept.into()
        }
        other => other.clone(),
    }
}

pub fn passes(value: &Value, filter: &Value) -> bool {
    let lower = |value: &Value| text(value).to_lowercase();
    filter.as_object().unwrap().iter().all(|(name, wanted)| match name.as_str() {
        "and" => items(wanted).iter().all(|one| passes(value, one)),
        "or" => items(wanted).iter().any(|one| passes(value, one)),
        "some" => items(&value["nodes"]).iter().any(|one| passes(one, wanted)),
        "eq" => value == wanted,
        "in" => items(wanted).contains(value),
        "eqIgnoreCase" => lower(value) == lower(wanted),
        "containsIgnoreCase" => lower(value).contains(&lower(wanted)),
        field => passes(&value[field], wanted),
    })
}
