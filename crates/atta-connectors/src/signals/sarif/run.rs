//! Looks up what a result refers to in its run: rules, levels, messages and the bases of paths.

use std::collections::HashMap;

use atta_text::english;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::harm::{Harm, Security, harm};
use super::heading::{Component, Heading, Override, Rule};
use crate::cut;
use crate::json::Lenient;
use crate::signals::finding::LONGEST_LOCATION;

const MOST_BASES: usize = 16;
const LONGEST_MESSAGE: usize = 1000;

pub struct Run<'a> {
    pub heading: &'a Heading,
    /// The tool's name in lower case, with dashes between its words.
    pub tool: String,
    rules: HashMap<&'a str, &'a Rule>,
    overrides: HashMap<&'a str, &'a str>,
    pub folder: String,
}

pub struct Place {
    /// The path is empty if the result names no file.
    pub path: String,
    /// The path without the checkout's folder, if the log says which folder that is.
    pub stable: String,
    pub line: Option<u64>,
}

impl<'a> Run<'a> {
    pub fn new(heading: &'a Heading) -> Self {
        let name = heading.driver.name.to_lowercase();
        let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let rules = heading.extensions.iter().chain([&heading.driver]).flat_map(|component| &component.rules);
        let overrides = heading.overrides.iter().filter_map(|Override { id, index, level }| {
            let indexed = || Some(&at(&heading.driver.rules, *index)?.id);
            Some((cut(id.as_ref().or_else(indexed)?, 200), &**level))
        });
        Self {
            heading,
            tool: if words.is_empty() { "unknown".into() } else { words.join("-") },
            rules: rules.filter(|rule| !rule.id.is_empty()).map(|rule| (&*rule.id, &**rule)).collect(),
            overrides: overrides.collect(),
            folder: decoded(&heading.folder),
        }
    }

    /// Finds the rule by its id if the result has one, because some tools get the index wrong.
    pub fn rule(&self, result: &Value) -> Option<&'a Rule> {
        if let Some(rule) = stated_id(result).and_then(|id| self.rules.get(id)) {
            return Some(rule);
        }
        let reference = &result["rule"];
        let extension = at(&self.heading.extensions, reference["toolComponent"]["index"].as_u64());
        let Component { rules, .. } = extension.unwrap_or(&self.heading.driver);
        let rule = at(rules, result.get("ruleIndex").unwrap_or(&reference["index"]).as_u64())?;
        // A result's id may extend its rule's id, as in `CA5350/md5`.
        stated_id(result).is_none_or(|id| id.starts_with(&*rule.id)).then_some(rule)
    }

    pub fn rule_id(&self, result: &'a Value) -> &'a str {
        cut(stated_id(result).or_else(|| Some(&self.rule(result)?.id)).unwrap_or_default(), 200)
    }

    pub fn harm(&self, result: &'a Value) -> Option<Harm> {
        let security =
            Security::of(&result["properties"]).or(self.rule(result).map(|rule| rule.security).unwrap_or_default());
        harm(&self.tool, self.rule_id(result), self.level(result), security, result)
    }

    fn level(&self, result: &'a Value) -> &'a str {
        let level = result["level"].as_str().or_else(|| self.overrides.get(self.rule_id(result)).copied());
        level.or_else(|| self.rule(result)?.level.as_deref()).unwrap_or("warning")
    }

    pub fn message(&self, result: &'a Value) -> String {
        let message = &result["message"];
        let (id, arguments) = (message["id"].text(), message["arguments"].items());
        let template =
            || self.rule(result).and_then(|rule| rule.messages.get(id)).or(self.heading.driver.messages.get(id));
        let text = message["text"].as_str().or_else(template).or(message["markdown"].as_str()).or(message.as_str());
        let text = cut(text.unwrap_or(id), LONGEST_MESSAGE);
        // A tool that gives no arguments does not escape braces by doubling them.
        if arguments.is_empty() { text.to_owned() } else { filled(text, arguments) }
    }

    pub fn place(&self, result: &Value) -> Result<Place, String> {
        let mut places = result["locations"].items().iter().map(|location| &location["physicalLocation"]);
        let physical = places.find(|physical| physical.is_object()).unwrap_or(&Value::Null);
        let stated = &physical["artifactLocation"];
        let (uri, mut base_id) = match at(&self.heading.artifacts, stated["index"].as_u64()) {
            Some(listed) if stated["uri"].is_null() => (&*listed.uri, &*listed.base),
            _ => (stated["uri"].text(), stated["uriBaseId"].text()),
        };
        let line = physical["region"]["startLine"].as_u64();
        let mut path = decoded(uri);
        if matches!(path.as_str(), "" | ".") {
            return Ok(Place { path: String::new(), stable: String::new(), line });
        }
        let folder = self.folder.trim_end_matches('/');
        let inside = path.strip_prefix(folder).filter(|_| !folder.is_empty()).and_then(|rest| rest.strip_prefix('/'));
        let mut stable = inside.unwrap_or(&path).to_owned();
        for _ in 0..MOST_BASES {
            // A base that is not defined is the root of the repository.
            let Some(artifact) = self.heading.bases.get(cut(base_id, 200)).filter(|_| !is_absolute(&path)) else {
                return Ok(Place { path, stable, line });
            };
            base_id = &artifact.base;
            let base = decoded(&artifact.uri);
            if !matches!(base.as_str(), "" | ".") {
                path = format!("{}/{path}", base.trim_end_matches('/'));
            }
            if !is_absolute(&path) {
                stable.clone_from(&path);
            }
        }
        Err(english!("signal.base_in_circle"))
    }
}

fn stated_id(result: &Value) -> Option<&str> {
    result["ruleId"].as_str().or(result["rule"]["id"].as_str())
}

fn at<T>(list: &[T], index: Option<u64>) -> Option<&T> {
    list.get(usize::try_from(index?).ok()?)
}

pub fn decoded(uri: &str) -> String {
    let uri = cut(uri, 3 * LONGEST_LOCATION);
    let path = ["file://localhost", "file://", "file:"].iter().find_map(|scheme| uri.strip_prefix(scheme));
    let path = percent_decode_str(path.unwrap_or(uri)).decode_utf8_lossy();
    let drive = path.strip_prefix('/').filter(|rest| rest.get(1..2) == Some(":"));
    drive.unwrap_or(&path).trim_start_matches("./").to_owned()
}

fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || path.get(1..2) == Some(":") || path.contains("://")
}

fn filled(mut template: &str, arguments: &[Value]) -> String {
    let mut text = String::new();
    while let Some(first) = template.chars().next().filter(|_| text.len() < LONGEST_MESSAGE) {
        let (before, rest) = template.split_at(first.len_utf8());
        let digits = rest.bytes().take_while(u8::is_ascii_digit).take(4).count();
        let placeholder = rest[digits..].strip_prefix('}').filter(|_| first == '{');
        let argument =
            placeholder.and_then(|after| Some((arguments.get(rest[..digits].parse::<usize>().ok()?)?, after)));
        let (piece, after) = match argument {
            Some((argument, after)) => (cut(argument.text(), LONGEST_MESSAGE), after),
            None if matches!(first, '{' | '}') => (before, rest.strip_prefix(first).unwrap_or(rest)),
            None => (before, rest),
        };
        text += piece;
        template = after;
    }
    text
}
