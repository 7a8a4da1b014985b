//! A role: a prompt, the shape of its result and what it may write.

use atta_text::english;
use atta_wire::{Brief, Problem};
use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;

use crate::definition::source::Source;
use crate::definition::verdict_schema::demand_verdicts;

#[derive(Debug, Clone)]
pub struct Role {
    pub prompt: String,
    /// A reviewer judges independently, so it is never shown why the work was sent back.
    pub reviews: bool,
    pub tier: Tier,
    pub only: Option<Files>,
    /// The role may run anything in a checkout that is set up, but its changes are discarded.
    pub runs: bool,
    /// The role reads code on a schedule, and its `output.signals` become deposits.
    pub observes: bool,
    scope: GlobSet,
    pub(crate) output: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RoleFile {
    writes: Option<Spanned<Vec<String>>>,
    #[serde(default)]
    reviews: bool,
    #[serde(default)]
    tier: Tier,
    only: Option<Files>,
    #[serde(default)]
    runs: bool,
    #[serde(default)]
    observes: bool,
    output: Option<toml::Table>,
}

/// Limits a role to one kind of file.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Files {
    Tests,
    /// The role may change neither tests nor their runner's settings.
    Code,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    #[default]
    Standard,
    /// A cheaper model is enough, because the role only gathers or formats.
    Light,
}

/// Compiles patterns that start at the repository's root. Only `**` matches across folders.
pub fn globs(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let globs = patterns.iter().map(|pattern| GlobBuilder::new(pattern).literal_separator(true).build());
    GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)
}

impl Role {
    pub fn parse(prompt: &str, settings: Source) -> Result<Self, Problem> {
        let file: RoleFile = settings.parse()?;
        let scope = match &file.writes {
            None => GlobSet::empty(),
            Some(patterns) => globs(patterns.get_ref()).map_err(|error| {
                settings.problem(patterns.span(), error.to_string(), english!("config.bad_writes_hint"))
            })?,
        };
        let mut output = match file.output {
            _ if file.observes => crate::definition::observer::schema(),
            schema => schema.map_or_else(|| json!({"type": "object"}), |schema| json!(schema)),
        };
        if !scope.is_empty() && output.get("properties").is_none_or(Value::is_object) {
            output["properties"]["removed_tests"] = json!({
                "type": "array",
                "items": {"type": "string"},
                "description": english!("schema.removed_tests")
            });
        }
        Ok(Self {
            prompt: prompt.to_owned(),
            reviews: file.reviews,
            tier: file.tier,
            only: file.only,
            runs: file.runs,
            observes: file.observes,
            scope,
            output,
        })
    }

    /// This is separate from `parse`, because compiling a schema costs memory that an idle worker need not hold.
    pub fn check_schema(&self) -> Result<(), String> {
        jsonschema::validator_for(&self.output).map(drop).map_err(|error| error.to_string())
    }

    pub fn writes(&self) -> bool {
        !self.scope.is_empty()
    }

    pub fn may_write(&self, path: &str) -> bool {
        self.scope.is_match(path)
    }

    /// Returns the JSON Schema of the role's whole result.
    pub fn schema(&self, brief: &Brief) -> Value {
        let judged = brief.task.as_ref().filter(|_| self.reviews);
        let output = judged.map_or_else(|| self.output.clone(), |task| demand_verdicts(&self.output, task));
        let verdicts: &[&str] =
            if brief.may_reject { &["done", "reject", "ask", "fail"] } else { &["done", "ask", "fail"] };
        let needs_output = output.get("required").is_some();
        let required: &[&str] = if needs_output { &["verdict", "summary", "output"] } else { &["verdict", "summary"] };
        json!({
            "type": "object",
            "required": required,
            "properties": {
                "verdict": {"type": "string", "enum": verdicts},
                "summary": {"type": "string", "description": english!("schema.summary")},
                "findings": {"type": "array", "items": {
                    "type": "object",
                    "required": ["severity", "text"],
                    "properties": {
                        "severity": {"type": "string", "enum": ["high", "medium", "low"]},
                        "text": {"type": "string"},
                        "file": {"type": "string", "description": english!("schema.path")},
                        "line": {"type": "integer"},
                        "id": {"type": "string", "description": english!("schema.finding_id")}
                    }
                }},
                "question": {"type": "string", "description": english!("schema.question")},
                "learnings": {"type": "array", "items": {"type": "string"}, "description": english!("schema.lessons")},
                "output": output
            }
        })
    }
}
