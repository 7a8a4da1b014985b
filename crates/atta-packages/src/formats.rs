//! Reads settings of any format as one flat list, so that a variable and a file's key can mean the same.

use serde_json::Value;

use crate::managers::Format;

atta_text::patterns! {
    flags "i";
    /// The options that name a registry in a command, a requirements file or a Gemfile, and npm's keys for a login.
    OPTION = concat!(
        r#"(?:^|[\s"':])([\w.-]*(?:index[-_]url|index|registry|find-links|trusted-host)|source|-i|//\S+?:_\w+)"#,
        r#"["']?[ =]+["']?([^\s"']+)"#
    );
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Setting {
    /// The keys that lead to the value. An item of a list has its `name`, `id` or `key` here.
    pub path: Vec<String>,
    /// The path as the name of a variable.
    pub key: String,
    pub value: String,
}

impl Setting {
    pub fn new(path: &[&str], value: &str) -> Self {
        Self { path: path.iter().map(|&part| part.into()).collect(), key: key_of(&path.join("_")), value: value.into() }
    }
}

pub(crate) fn key_of(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_ascii_uppercase()
}

/// A file that cannot be parsed has no settings. Its package manager will report the mistake.
pub(crate) fn read(format: Format, text: &str) -> Vec<Setting> {
    let mut settings = Vec::new();
    match format {
        Format::Lines => return lines(text),
        Format::Text => return options(text),
        Format::Gradle => {}
        Format::Toml | Format::Yaml | Format::Json => {
            tree(format, text).iter().for_each(|root| flatten(root, &[], &mut settings))
        }
        Format::Xml => xml(text).iter().for_each(|document| elements(document.root_element(), &[], &mut settings)),
    }
    settings
}

pub(crate) fn tree(format: Format, text: &str) -> Option<Value> {
    match format {
        Format::Toml => toml::from_str(text).ok(),
        Format::Yaml => serde_saphyr::from_str(text).ok(),
        Format::Json => serde_json::from_str(text).ok(),
        Format::Lines | Format::Xml | Format::Gradle | Format::Text => None,
    }
}

pub(crate) fn xml(text: &str) -> Option<roxmltree::Document<'_>> {
    roxmltree::Document::parse_with_options(text, roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() })
        .ok()
}

pub(crate) fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

/// Returns `None` for a line that only continues the value of the line before.
pub(crate) fn split_line(line: &str) -> Option<(&str, &str)> {
    let with_colon = line.trim().split_once(':').filter(|(key, value)| {
        value.starts_with("http") && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    });
    let with_gap = || line.trim().split_once(['=', ' ', '\t']).filter(|(key, _)| !key.contains("://"));
    let (key, value) = with_colon.or_else(with_gap)?;
    let value = value.trim_start();
    let value = value.strip_prefix(['=', ':']).unwrap_or(value).trim();
    Some((key.trim_end_matches(':').trim_matches(['"', '\'']), value.trim_matches(['"', '\''])))
}

fn lines(text: &str) -> Vec<Setting> {
    let mut settings: Vec<Setting> = Vec::new();
    for line in text.lines().filter(|line| !is_comment(line) && !line.starts_with('[')) {
        let line = [" #", " ;"].iter().fold(line, |line, mark| line.split(mark).next().unwrap_or(line));
        match (split_line(line), settings.last_mut()) {
            // Java's properties files escape the colon in an address.
            (Some((key, value)), _) => settings.push(line_setting(key, &value.replace("\\:", ":"))),
            (None, Some(last)) if line.starts_with([' ', '\t']) => last.value += &format!(" {}", line.trim()),
            (None, _) => {}
        }
    }
    settings
}

/// npm puts a registry's address before the key of its login, as in `//host/path/:_authToken`.
pub(crate) fn line_setting(key: &str, value: &str) -> Setting {
    match key.rsplit_once(':').filter(|_| key.starts_with("//")) {
        Some((address, field)) => Setting::new(&[address, field], value),
        None => Setting::new(&[key], value),
    }
}

fn options(text: &str) -> Vec<Setting> {
    let found = text.lines().filter(|line| !is_comment(line)).flat_map(|line| OPTION.captures_iter(line));
    found.map(|option| line_setting(&option[1], &option[2])).collect()
}

fn flatten(value: &Value, path: &[&str], settings: &mut Vec<Setting>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| flatten(value, &[path, &[key.as_str()]].concat(), settings))
        }
        Value::Array(items) => {
            for item in items {
                flatten(item, &[path, item["name"].as_str().as_slice()].concat(), settings);
            }
        }
        Value::String(text) => settings.push(Setting::new(path, text)),
        Value::Bool(_) | Value::Number(_) => settings.push(Setting::new(path, &value.to_string())),
        Value::Null => {}
    }
}

fn elements(parent: roxmltree::Node, path: &[&str], settings: &mut Vec<Setting>) {
    for node in parent.children().filter(roxmltree::Node::is_element) {
        let id = node.children().find(|child| child.has_tag_name("id")).and_then(|id| id.text()).map(str::trim);
        let path = [path, &[node.attribute("key").or(id).unwrap_or(node.tag_name().name())]].concat();
        match node.attribute("value") {
            Some(value) => settings.push(Setting::new(&[&path[..], &["value"]].concat(), value)),
            None if node.first_element_child().is_some() => elements(node, &path, settings),
            None => settings.push(Setting::new(&path, node.text().unwrap_or_default().trim())),
        }
    }
}
