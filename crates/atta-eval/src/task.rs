//! The task file: SWE-bench's JSON Lines.

use std::collections::BTreeMap;

use atta_text::{NotText, decode, english, is_hex};
use atta_wire::{HiddenTests, Problem};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub const MAX_FILE_BYTES: usize = 256 << 20;
pub const MOST_TASKS: usize = 5000;
const LONGEST_ID: usize = 200;

/// Where a task's text came from.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Commit,
    Ticket,
    ModelWritten,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PastTask {
    pub instance_id: String,
    pub base_commit: String,
    pub problem_statement: String,
    pub source: Option<Source>,
    pub hidden: HiddenTests,
}

impl PastTask {
    /// SWE-bench writes each list as JSON inside a string.
    pub fn to_line(&self, repo: &str, created_at: &str) -> String {
        let line = json!({
            "instance_id": self.instance_id,
            "repo": repo,
            "base_commit": self.base_commit,
            "created_at": created_at,
            "problem_statement": self.problem_statement,
            "statement_source": self.source,
            "patch": self.hidden.patch,
            "test_patch": self.hidden.test_patch,
            "FAIL_TO_PASS": json!(self.hidden.fail_to_pass).to_string(),
            "PASS_TO_PASS": json!(self.hidden.pass_to_pass).to_string(),
        });
        format!("{line}\n")
    }
}

struct Fields(Map<String, Value>);

impl Fields {
    fn take(&mut self, key: &str) -> Value {
        let known = self.0.keys().find(|own| own.eq_ignore_ascii_case(key)).cloned();
        known.and_then(|known| self.0.remove(&known)).unwrap_or_default()
    }

    fn optional(&mut self, key: &str) -> Result<String, String> {
        let text = Option::<String>::deserialize(self.take(key)).map_err(|_| english!("eval.not_a_text", key))?;
        Ok(text.unwrap_or_default())
    }

    fn text(&mut self, key: &str) -> Result<String, String> {
        Some(self.optional(key)?).filter(|text| !text.trim().is_empty()).ok_or_else(|| english!("eval.lacks", key))
    }

    fn patch(&mut self, key: &str) -> Result<String, String> {
        let patch = self.optional(key)?;
        let is_patch = patch.lines().any(|line| line.starts_with("diff --git ") || line.starts_with("+++ "));
        if is_patch || patch.trim().is_empty() { Ok(patch) } else { Err(english!("eval.not_a_patch", key)) }
    }

    fn list(&mut self, key: &str) -> Result<Vec<String>, String> {
        let list = match self.take(key) {
            Value::String(text) => serde_json::from_str(&text),
            other => Option::<Vec<String>>::deserialize(other).map(Option::unwrap_or_default),
        };
        list.map_err(|_| english!("eval.not_a_list", key))
    }
}

fn parse_line(line: &str) -> Result<PastTask, String> {
    let mut fields = Fields(serde_json::from_str(line).map_err(|error| {
        // The line is read by itself, so the parser's own line number would mislead.
        let cause = error.to_string();
        english!("eval.not_json", cause = cause.split(" at line ").next(), column = error.column())
    })?);
    let task = PastTask {
        instance_id: fields.text("instance_id")?,
        base_commit: fields.text("base_commit")?.trim().to_lowercase(),
        problem_statement: fields.text("problem_statement")?,
        source: Source::deserialize(fields.take("statement_source")).ok(),
        hidden: HiddenTests {
            patch: fields.patch("patch")?,
            test_patch: fields.patch("test_patch")?,
            fail_to_pass: fields.list("FAIL_TO_PASS")?,
            pass_to_pass: fields.list("PASS_TO_PASS")?,
        },
    };
    if task.instance_id.chars().count() > LONGEST_ID {
        Err(english!("eval.long_id", most = LONGEST_ID))
    } else if !is_hex(&task.base_commit) || !(7..=40).contains(&task.base_commit.len()) {
        Err(english!("eval.not_a_commit"))
    } else if task.hidden.fail_to_pass.is_empty() {
        Err(english!("eval.lacks", key = "FAIL_TO_PASS"))
    } else {
        Ok(task)
    }
}

/// A task file's text, and each task with the number of its line.
#[derive(Debug, Default)]
pub struct TaskFile {
    pub text: String,
    pub tasks: Vec<(u32, PastTask)>,
}

/// One bad line refuses the whole file. `name` is for messages.
pub fn parse(name: &str, bytes: &[u8]) -> Result<TaskFile, Problem> {
    let too_large = || {
        let message = english!("eval.file_too_large", mib = MAX_FILE_BYTES >> 20, most = MOST_TASKS);
        Problem::new(message, english!("eval.file_too_large_hint")).at(name, 0)
    };
    if bytes.len() > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let text = decode(bytes).map_err(|cause| Problem::new(cause.to_string(), NotText::hint()).at(name, 0))?;
    let (mut tasks, mut ids) = (Vec::new(), BTreeMap::new());
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let mistake = |message| Problem::new(message, english!("eval.task_file_hint")).at(name, number);
        // Files that were joined have a byte-order mark in the middle.
        let task = parse_line(line.trim_start_matches('\u{feff}')).map_err(mistake)?;
        if let Some(first) = ids.insert(task.instance_id.clone(), number) {
            return Err(mistake(english!("eval.same_id", id = task.instance_id, first)));
        } else if tasks.len() == MOST_TASKS {
            return Err(too_large());
        }
        tasks.push((number, task));
    }
    Ok(TaskFile { text, tasks })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(change: Value) -> String {
        let mut task = json!({
            "instance_id": "shop-1", "base_commit": "ABCDEF1", "problem_statement": "合計が違う", "version": 2,
            "patch": "--- a/a\n+++ b/a\n", "FAIL_TO_PASS": ["a"], "PASS_TO_PASS": "[\"b\"]",
        });
        task.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        format!("{task}\n")
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved_and_after_it_is_written_again() {
        let read = |bytes: &[u8]| parse("t", bytes).unwrap().tasks.remove(0).1;
        let clean = line(json!({}));
        let task = read(clean.as_bytes());
        assert_eq!((&*task.base_commit, &*task.hidden.pass_to_pass), ("abcdef1", &["b".to_owned()][..]));
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(&utf16), task);
        for text in [
            format!("\u{feff}\r\n{}\r\n \r\n", clean.trim()),
            clean.replace("FAIL_TO_PASS", "fail_to_pass"),
            task.to_line("shop", ""),
        ] {
            assert_eq!(read(text.as_bytes()), task, "{text}");
        }
    }

    #[test]
    fn one_bad_line_refuses_the_file_and_is_named() {
        for (bad, cause) in [
            ("{\"instance_id\": \n".to_owned(), "not a JSON object"),
            ("[1]\n".to_owned(), "not a JSON object"),
            (line(json!({"instance_id": "first"})), "line 1 has the same"),
            (line(json!({"instance_id": 7})), "`instance_id` must be a text"),
            (line(json!({"problem_statement": " "})), "`problem_statement` is missing"),
            (line(json!({"base_commit": "--help"})), "`base_commit` must be"),
            (line(json!({"test_patch": "see the wiki"})), "`test_patch` is not a patch"),
            (line(json!({"FAIL_TO_PASS": "[]"})), "`FAIL_TO_PASS` is missing"),
            (line(json!({"PASS_TO_PASS": "a, b"})), "`PASS_TO_PASS` must be a list"),
        ] {
            let text = format!("{}\n{bad}", line(json!({"instance_id": "first"})));
            let said = parse("t.jsonl", text.as_bytes()).unwrap_err().headline();
            assert!(said.starts_with("t.jsonl:3: ") && said.contains(cause), "{said}");
        }
    }
}
