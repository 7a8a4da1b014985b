//! A role: a prompt, the shape of its result and what it may write.

use atta_text::english;
use atta_wire::{Brief, Finding, Problem};
use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;

use crate::definition::source::Source;
use crate::definition::verdict_schema::{demand_verdicts, is_for_verdicts};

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
    /// atta knows what its own prompts ask for, so it leaves unneeded fields out of their schemas.
    pub is_builtin: bool,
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
            is_builtin: false,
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

    pub fn judges_criteria(&self) -> bool {
        self.reviews && is_for_verdicts(&self.output)
    }

    pub(crate) fn has_findings(&self, brief: &Brief) -> bool {
        self.reviews || brief.may_reject || !self.is_builtin
    }

    /// Returns the schema of `output`. `has_template` says that the role is shown a pull request template.
    fn output_for(&self, brief: &Brief, has_template: bool) -> Value {
        let judged = brief.task.as_ref().filter(|_| self.reviews);
        let mut output = judged.map_or_else(|| self.output.clone(), |task| demand_verdicts(&self.output, task));
        let findings = || brief.objections.iter().flat_map(|from| &from.findings);
        let is_needed = |field: &str| match field {
            "criteria" if self.reviews => judged.is_some_and(|task| task.criteria_with_owners().next().is_some()),
            "description" if self.writes() => has_template,
            "disputes" => findings().any(Finding::must_fix),
            "replies" => findings().any(|finding| finding.comment.is_some()),
            "revision" => !brief.revision.is_empty(),
            _ => true,
        };
        if let Some(fields) = output.get_mut("properties").and_then(Value::as_object_mut).filter(|_| self.is_builtin) {
            fields.retain(|field, _| is_needed(field));
        }
        output
    }

    /// Returns the JSON Schema of the role's whole result.
    pub(crate) fn schema(&self, brief: &Brief, has_template: bool) -> Value {
        let output = self.output_for(brief, has_template);
        let verdicts: &[&str] =
            if brief.may_reject { &["done", "reject", "ask", "fail"] } else { &["done", "ask", "fail"] };
        let needs_output = output.get("required").is_some();
        let required: &[&str] = if needs_output { &["verdict", "summary", "output"] } else { &["verdict", "summary"] };
        let mut fields = json!({
            "verdict": {"type": "string", "enum": verdicts},
            "summary": {"type": "string"},
            "question": {"type": "string", "description": english!("schema.question")},
            "learnings": {"type": "array", "items": {"type": "string"}},
        });
        if self.has_findings(brief) {
            fields["findings"] = json!({"type": "array", "items": finding_schema(brief)});
        }
        if !self.is_builtin || output["properties"].as_object().is_some_and(|own| !own.is_empty()) {
            fields["output"] = output;
        }
        json!({"type": "object", "required": required, "properties": fields})
    }
}

fn finding_schema(brief: &Brief) -> Value {
    let mut fields = json!({
        "severity": {"type": "string", "enum": ["high", "medium", "low"]},
        "text": {"type": "string"},
        "file": {"type": "string", "description": english!("schema.path")},
        "line": {"type": "integer"},
    });
    if !brief.contested.is_empty() {
        fields["id"] = json!({"type": "string", "description": english!("schema.finding_id")});
    }
    json!({"type": "object", "required": ["severity", "text"], "properties": fields})
}
