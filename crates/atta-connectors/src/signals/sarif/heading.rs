//! Reads what a run's results refer to. The other parts of rules and artifacts can be large, and are skipped.

use std::collections::HashMap;
use std::io::Read;
use std::rc::Rc;

use atta_screen::secrets::Secrets;
use atta_text::JsonReader;
use serde_json::Value;

use super::harm::Security;
use crate::json::Lenient;
use crate::signals::texts::{Text, Texts};

/// The limit for the fields that atta uses of one result, rule or artifact.
pub const ITEM_BYTES: usize = 1 << 20;
const HEADING_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Heading {
    pub driver: Component,
    pub extensions: Vec<Component>,
    pub overrides: Vec<Override>,
    /// The working directory of the first invocation.
    pub folder: String,
    /// Whether all invocations succeeded, if any says so.
    pub succeeded: Option<bool>,
    /// The tool's warnings and errors about its own work.
    pub notices: Vec<Notice>,
    /// The id of `automationDetails`.
    pub automation: String,
    pub artifacts: Vec<Artifact>,
    pub bases: HashMap<Text, Artifact>,
    /// Where the list of results starts.
    pub results: Option<usize>,
}

#[derive(Default)]
pub struct Component {
    pub name: String,
    pub rules: Vec<Rc<Rule>>,
    pub messages: Messages,
}

#[derive(Default)]
pub struct Rule {
    pub id: Text,
    pub help: Text,
    pub level: Option<Text>,
    pub security: Security,
    pub messages: Messages,
}

/// The templates of messages, sorted by id.
#[derive(Default)]
pub struct Messages(Vec<(Text, Text)>);

impl Messages {
    pub fn get(&self, id: &str) -> Option<&str> {
        self.0.binary_search_by(|(known, _)| (**known).cmp(id)).ok().map(|index| &*self.0[index].1)
    }
}

pub struct Notice {
    pub is_error: bool,
    pub message: Text,
    pub place: Option<Artifact>,
}

pub struct Override {
    pub id: Option<Text>,
    pub index: Option<u64>,
    pub level: Text,
}

pub struct Artifact {
    pub uri: Text,
    pub base: Text,
}

pub fn read<R: Read>(json: &mut JsonReader<R>, secrets: &Secrets) -> Result<Heading, String> {
    let (mut heading, mut keeper) = (Heading::default(), Keeper { secrets, texts: Texts::new(HEADING_BYTES) });
    json.fields(|json, name| {
        match name.as_str() {
            "results" => {
                json.peek()?;
                let start = json.offset();
                heading.results = json.items(|json, _| json.skip())?.then_some(start);
                Ok(true)
            }
            "tool" => json.fields(|json, name| keeper.tool(json, &name, &mut heading)),
            "invocations" => json.items(|json, number| keeper.invocation(json, number, &mut heading)),
            "automationDetails" => {
                heading.automation = crate::cut(keeper.object(json, &["id"])?["id"].text(), 1000).to_owned();
                Ok(true)
            }
            "artifacts" => json.items(|json, _| {
                let artifact = keeper.object(json, &["location"])?;
                keeper.artifact(&artifact["location"]).map(|artifact| heading.artifacts.push(artifact))
            }),
            "originalUriBaseIds" => json.fields(|json, name| {
                let base = keeper.object(json, &["uri", "uriBaseId"])?;
                heading.bases.insert(keeper.texts.keep(&name)?, keeper.artifact(&base)?);
                Ok(())
            }),
            _ => Ok(json.skip().map(|()| true)?),
        }
        .map(drop)
    })?;
    Ok(heading)
}

struct Keeper<'a> {
    secrets: &'a Secrets,
    texts: Texts,
}

impl Keeper<'_> {
    fn object<R: Read>(&self, json: &mut JsonReader<R>, used: &[&str]) -> Result<Value, String> {
        let mut object = json.object(used, ITEM_BYTES)?;
        self.secrets.mask_json(&mut object);
        Ok(object)
    }

    fn value<R: Read>(&self, json: &mut JsonReader<R>) -> Result<Value, String> {
        let mut value = json.value(ITEM_BYTES)?;
        self.secrets.mask_json(&mut value);
        Ok(value)
    }

    fn optional(&mut self, value: &Value) -> Result<Option<Text>, String> {
        value.as_str().map(|text| self.texts.keep(text)).transpose()
    }

    fn tool<R: Read>(&mut self, json: &mut JsonReader<R>, field: &str, heading: &mut Heading) -> Result<(), String> {
        match field {
            "driver" => heading.driver = self.component(json)?,
            "extensions" => drop(json.items(|json, _| self.component(json).map(|one| heading.extensions.push(one)))?),
            _ => json.skip()?,
        }
        Ok(())
    }

    fn component<R: Read>(&mut self, json: &mut JsonReader<R>) -> Result<Component, String> {
        let mut component = Component::default();
        json.fields(|json, name| {
            match name.as_str() {
                "name" => component.name = crate::cut(self.value(json)?.text(), 50).to_owned(),
                "globalMessageStrings" => component.messages = self.messages(&self.value(json)?)?,
                "rules" => drop(json.items(|json, _| self.rule(json).map(|rule| component.rules.push(rule)))?),
                _ => json.skip()?,
            }
            Ok::<_, String>(())
        })?;
        self.texts.counted(component)
    }

    fn rule<R: Read>(&mut self, json: &mut JsonReader<R>) -> Result<Rc<Rule>, String> {
        let rule = self.object(json, &["id", "helpUri", "defaultConfiguration", "messageStrings", "properties"])?;
        let rule = Rule {
            id: self.texts.keep(rule["id"].text())?,
            help: self.texts.keep(rule["helpUri"].text())?,
            level: self.optional(&rule["defaultConfiguration"]["level"])?,
            security: Security::of(&rule["properties"]),
            messages: self.messages(&rule["messageStrings"])?,
        };
        self.texts.counted(Rc::new(rule))
    }

    fn messages(&mut self, by_id: &Value) -> Result<Messages, String> {
        let mut messages = Vec::new();
        for (id, message) in by_id.as_object().into_iter().flatten() {
            if let Some(text) = self.optional(&message["text"])? {
                let id = self.texts.keep(id)?;
                messages.push(self.texts.counted((id, text))?);
            }
        }
        messages.sort();
        Ok(Messages(messages))
    }

    fn invocation<R: Read>(
        &mut self,
        json: &mut JsonReader<R>,
        number: usize,
        heading: &mut Heading,
    ) -> Result<(), String> {
        let mut invocation = Value::Null;
        json.fields(|json, name| {
            match name.as_str() {
                "toolExecutionNotifications" | "toolConfigurationNotifications" => {
                    json.items(|json, _| self.notice(json, heading))?;
                }
                "workingDirectory" | "ruleConfigurationOverrides" | "executionSuccessful" => {
                    invocation[name] = self.value(json)?;
                }
                _ => json.skip()?,
            }
            Ok::<_, String>(())
        })?;
        if let Some(succeeded) = invocation["executionSuccessful"].as_bool() {
            heading.succeeded = Some(succeeded && heading.succeeded != Some(false));
        }
        if number == 1 {
            heading.folder = invocation["workingDirectory"]["uri"].text().to_owned();
        }
        for entry in invocation["ruleConfigurationOverrides"].items() {
            if let Some(level) = self.optional(&entry["configuration"]["level"])? {
                let (id, index) = (self.optional(&entry["descriptor"]["id"])?, entry["descriptor"]["index"].as_u64());
                heading.overrides.push(self.texts.counted(Override { id, index, level })?);
            }
        }
        Ok(())
    }

    fn notice<R: Read>(&mut self, json: &mut JsonReader<R>, heading: &mut Heading) -> Result<(), String> {
        let notice = self.object(json, &["level", "message", "locations"])?;
        if matches!(notice["level"].text(), "note" | "none") {
            return Ok(());
        }
        let place = &notice["locations"][0]["physicalLocation"]["artifactLocation"];
        let place = place["uri"].is_string().then(|| self.artifact(place)).transpose()?;
        let first_line = notice["message"]["text"].text().lines().next().unwrap_or_default();
        let message = self.texts.keep(crate::cut(first_line, 500))?;
        heading.notices.push(self.texts.counted(Notice { is_error: notice["level"] == "error", message, place })?);
        Ok(())
    }

    fn artifact(&mut self, location: &Value) -> Result<Artifact, String> {
        let [uri, base] = ["uri", "uriBaseId"].map(|name| self.texts.keep(location[name].text()));
        self.texts.counted(Artifact { uri: uri?, base: base? })
    }
}
