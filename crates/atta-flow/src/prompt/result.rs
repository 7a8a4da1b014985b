//! Validates the result that an agent returns.

use atta_text::{english, headline};
use atta_wire::{Dispute, Finding, RoleResult, Severity, Verdict};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::definition::role::Role;

pub const MAX_RESULT_BYTES: usize = 8 << 20;
const MAX_FINDINGS: usize = 200;
const MAX_LEARNINGS: usize = 5;

#[derive(Deserialize)]
struct Claimed {
    verdict: String,
    summary: Option<String>,
    findings: Option<Vec<ClaimedFinding>>,
    question: Option<String>,
    output: Option<Value>,
    learnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ClaimedFinding {
    severity: String,
    text: String,
    file: Option<String>,
    line: Option<u32>,
    id: Option<String>,
}

/// A reader calls this before it parses a result, because a tree takes many times the memory of its text.
pub fn check_size(json: &str) -> Result<(), String> {
    if json.len() > MAX_RESULT_BYTES { Err(english!("result.too_large", mib = MAX_RESULT_BYTES >> 20)) } else { Ok(()) }
}

/// Returns the result, with notes on the defaults that were filled in. An error is shown to the agent's next attempt.
pub fn validate(value: &Value, role: &Role, may_reject: bool) -> Result<(RoleResult, Vec<String>), String> {
    check_size(&value.to_string())?;
    let claimed = Claimed::deserialize(value).map_err(|error| headline(&english!("result.wrong_shape", error), 300))?;
    let findings = claimed.findings.unwrap_or_default();
    if findings.len() > MAX_FINDINGS {
        return Err(english!("result.too_many_findings", max_findings = MAX_FINDINGS));
    }
    let findings = findings.into_iter().map(finding).collect::<Result<Vec<_>, _>>()?;
    let question = claimed.question.unwrap_or_default();
    let verdict = match claimed.verdict.to_lowercase().as_str() {
        "done" if may_reject && findings.iter().any(Finding::must_fix) => Verdict::Reject,
        "done" => Verdict::Done,
        "reject" if may_reject => Verdict::Reject,
        "reject" => return Err(english!("result.cannot_reject")),
        "ask" if question.trim().is_empty() => return Err(english!("result.no_question")),
        "ask" => Verdict::Ask,
        "fail" => Verdict::Fail,
        other => return Err(english!("result.unknown_verdict", word = headline(other, 40))),
    };
    let summary = match claimed.summary {
        None if verdict != Verdict::Ask => return Err(english!("result.no_summary")),
        summary => summary.unwrap_or_default(),
    };
    let mut output = claimed.output.unwrap_or_else(|| json!({}));
    let mut notes = Vec::new();
    if verdict == Verdict::Done {
        notes = fill_defaults(&mut output, &role.output);
        jsonschema::validator_for(&role.output)
            .map_err(|error| error.to_string())?
            .validate(&output)
            .map_err(|error| headline(&english!("result.wrong_output", path = error.instance_path(), error), 400))?;
        crate::features::ticket::plan::check(&output)?;
    }
    let disputes = disputes(&output);
    let noted = claimed.learnings.into_iter().flatten().filter(|text| !text.trim().is_empty());
    let learnings = noted.take(MAX_LEARNINGS).map(|text| headline(&text.replace('\n', " "), 600)).collect();
    Ok((
        RoleResult {
            reproduction: None,
            verdict: verdict.into(),
            summary,
            findings,
            question,
            output: output.to_string(),
            disputes,
            learnings,
            absent: Vec::new(),
        },
        notes,
    ))
}

fn finding(claimed: ClaimedFinding) -> Result<Finding, String> {
    let severity = match claimed.severity.to_lowercase().as_str() {
        "high" => Severity::High,
        "medium" => Severity::Medium,
        "low" => Severity::Low,
        other => return Err(english!("result.unknown_severity", word = headline(other, 40))),
    };
    Ok(Finding {
        id: claimed.id.unwrap_or_default(),
        severity: severity.into(),
        text: claimed.text,
        file: claimed.file.unwrap_or_default(),
        line: claimed.line,
        ..Finding::default()
    })
}

fn fill_defaults(output: &mut Value, schema: &Value) -> Vec<String> {
    let Some(fields) = output.as_object_mut() else { return Vec::new() };
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut notes = Vec::new();
    for name in required {
        if let (false, Some(default)) = (fields.contains_key(name), schema["properties"][name].get("default")) {
            notes.push(english!("result.default_used", name, default = default.to_string()));
            fields.insert(name.to_owned(), default.clone());
        }
    }
    notes
}

fn disputes(output: &Value) -> Vec<Dispute> {
    let dispute = |item: &Value| {
        Some(Dispute { finding: item["finding"].as_str()?.to_owned(), reason: item["reason"].as_str()?.to_owned() })
    };
    output["disputes"].as_array().into_iter().flatten().filter_map(dispute).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::Source;

    fn check(value: Value, may_reject: bool) -> Result<Verdict, String> {
        let text = "[output]\ntype = 'object'\nproperties.count.type = 'integer'";
        let role = Role::parse("", Source { path: "r.toml", text }).unwrap();
        validate(&value, &role, may_reject).map(|(result, _)| result.verdict())
    }

    #[test]
    fn a_must_fix_finding_rejects_whatever_the_verdict_says() {
        let review =
            |severity| json!({"verdict": "done", "summary": "", "findings": [{"severity": severity, "text": "x"}]});
        assert_eq!(check(review("medium"), true), Ok(Verdict::Reject));
        assert_eq!(check(review("low"), true), Ok(Verdict::Done));
    }

    #[test]
    fn errors_say_what_to_correct() {
        for (value, expected) in [
            (json!({"summary": "s"}), "verdict"),
            (json!({"verdict": "pass", "summary": "s"}), "`pass` is not a verdict"),
            (json!({"verdict": "reject", "summary": "s"}), "cannot reject"),
            (json!({"verdict": "ask", "summary": "s"}), "no question"),
            (json!({"verdict": "done"}), "no summary"),
            (json!({"verdict": "done", "summary": "s", "output": {"count": "two"}}), "output/count"),
        ] {
            let error = check(value, false).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
