//! Makes the copy of a settings file that commands get. It names the same registries, and has no secret.

use atta_text::is_one_of;
use regex::Captures;
use serde_json::Value;

use crate::formats::{self, is_comment, split_line};
use crate::managers::{Format, Manager};
use crate::secrets::{PLACEHOLDER, Placeholders, sounds_secret};

/// The proxy has the logins and uses the proxies, and the sandbox closes the local folders.
const LEFT_OUT_ELEMENTS: &str =
    "servers proxies localRepository packageSourceCredentials apikeys config clientCertificates";
/// Tools cannot start with these settings in the sandbox, which closes the folders and the hosts that they name.
const LEFT_OUT_KEYS: &str = "yarnPath yarn-path plugins cacheFolder globalFolder proxy_servers";

atta_text::patterns! {
    ASSIGNMENT = r#"(\w+)([ \t]*[=(]?[ \t]*)("[^"\n]*"|'[^'\n]*')"#;
}

/// Returns `None` for a file that cannot be parsed, because its secrets cannot be found.
pub(crate) fn without_secrets(manager: Manager, format: Format, text: &str, known: &Placeholders) -> Option<String> {
    if text.lines().all(|line| line.trim().is_empty() || is_comment(line) || line.trim() == "---") {
        return Some(String::new());
    }
    let cleaned_tree = || {
        let mut tree = formats::tree(format, text).filter(Value::is_object)?;
        clean_tree(manager, "", &mut tree);
        Some(tree)
    };
    let copy = match format {
        Format::Lines | Format::Text => text.lines().filter(|line| is_kept(line)).flat_map(|own| [own, "\n"]).collect(),
        Format::Toml => toml::to_string(&cleaned_tree()?).ok()?,
        Format::Json => cleaned_tree()?.to_string(),
        Format::Yaml => yaml(&cleaned_tree()?),
        Format::Xml => clean_xml(text)?,
        Format::Gradle => clean_script(text),
    };
    Some(known.hide(&copy))
}

fn is_kept(line: &str) -> bool {
    let is_left_out = |key: &str| sounds_secret(key.rsplit(':').next().unwrap_or(key)) || is_one_of(key, LEFT_OUT_KEYS);
    !is_comment(line) && !split_line(line).is_some_and(|(key, _)| is_left_out(key))
}

/// A secret becomes a placeholder, because Cargo and Yarn send no request to a private registry without a token.
fn clean_tree(manager: Manager, name: &str, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !is_one_of(key, LEFT_OUT_KEYS));
            for (key, value) in fields {
                // These keys have the hosts or the variables below them.
                let inherits = key == "value" || (manager == Manager::Composer && key.contains('.'));
                clean_tree(manager, if inherits { name } else { key }, value);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| clean_tree(manager, name, item)),
        Value::String(text) if is_secret(manager, name, text) => *text = PLACEHOLDER.to_owned(),
        Value::Number(_) if sounds_secret(name) => *value = PLACEHOLDER.into(),
        Value::String(_) | Value::Number(_) | Value::Bool(_) | Value::Null => {}
    }
}

fn is_secret(manager: Manager, name: &str, value: &str) -> bool {
    let is_for_a_host = manager == Manager::Bundler && is_bundler_login(name, value);
    sounds_secret(name) || is_for_a_host || name == "bearer"
}

/// Bundler names a login after its host, as in `BUNDLE_GEMS__EXAMPLE__COM`.
pub(crate) fn is_bundler_login(name: &str, value: &str) -> bool {
    let own = ["BUILD", "MIRROR", "LOCAL", "GEM", "PATH"].map(|setting| format!("{setting}__"));
    let name = name.trim_start_matches("BUNDLE_");
    name.contains("__") && !own.iter().any(|start| name.starts_with(start)) && !value.contains("://")
}

/// JSON is valid YAML. Bundler reads only a key and a value on each line.
fn yaml(tree: &Value) -> String {
    tree.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}\n")).collect()
}

fn clean_xml(text: &str) -> Option<String> {
    let (document, mut copy, mut done) = (formats::xml(text)?, String::new(), 0);
    for node in document.descendants() {
        let name = node.attribute("key").unwrap_or(node.tag_name().name());
        let is_left_out = node.is_comment() || is_one_of(name, LEFT_OUT_ELEMENTS) || sounds_secret(name);
        if is_left_out && node.range().start >= done {
            copy += &text[done..node.range().start];
            done = node.range().end;
        }
    }
    let copy = copy + &text[done..];
    // The declaration may name another encoding than the copy's.
    Some(copy.strip_prefix("<?xml").and_then(|rest| rest.split_once("?>")).map_or(&*copy, |(_, rest)| rest).to_owned())
}

fn clean_script(text: &str) -> String {
    let clean = |found: &Captures| match sounds_secret(&found[1]) || &found[1] == "value" {
        true => format!("{}{}\"{PLACEHOLDER}\"", &found[1], &found[2]),
        false => found[0].to_owned(),
    };
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    code.map(|line| ASSIGNMENT.replace_all(line, clean).into_owned() + "\n").collect()
}
