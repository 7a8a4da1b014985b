//! A planner's tasks, in the template's form.

use atta_wire::Description;
use serde_json::Value;

const PARTS: [(&str, &str, &str); 6] = [
    ("background", "Background", "背景・目的"),
    ("goal", "Goal", "実現したいこと"),
    ("behaviour", "Expected behaviour", "期待する動作"),
    ("criteria", "Acceptance criteria", "受け入れ条件"),
    ("scope", "Scope", "対象範囲"),
    ("out_of_scope", "Out of scope", "対象外"),
];

pub(crate) fn tasks(output: &Value, japanese: bool) -> Vec<Description> {
    output["tasks"].as_array().into_iter().flatten().map(|one| task(one, japanese)).collect()
}

pub(crate) fn task(task: &Value, japanese: bool) -> Description {
    let part = |(key, english, in_japanese): &(&str, &str, &str)| {
        let text = match &task[key] {
            Value::Array(items) => items
                .iter()
                .filter_map(Value::as_str)
                .map(|item| format!("- [ ] {}\n", item.replace('\n', " ")))
                .collect(),
            other => other.as_str()?.to_owned(),
        };
        (!text.trim().is_empty())
            .then(|| format!("## {}\n{}\n", if japanese { in_japanese } else { english }, text.trim()))
    };
    let title = atta_text::headline(task["title"].as_str().unwrap_or_default(), 200);
    Description {
        title,
        body: atta_text::markdown::inert(&PARTS.iter().filter_map(part).collect::<Vec<_>>().join("\n")),
    }
}
