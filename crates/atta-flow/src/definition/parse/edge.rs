//! Reads one edge of a flow file.

use std::ops::Range;

use atta_text::{english, is_name, suggest};
use toml::Value;

use super::file::Reader;
use crate::definition::flow::{Bound, Edge, Target};
use crate::model::HaltReason;

impl Reader<'_> {
    pub(super) fn edge(&mut self, value: &Value, span: Range<usize>) -> Option<Edge> {
        const KEYS: [&str; 5] = ["to", "end", "max", "exhausted", "reason"];
        let keys = value.as_table().into_iter().flat_map(|table| table.keys());
        if let Some(key) = keys.into_iter().find(|key| !KEYS.contains(&key.as_str())) {
            return self.refuse(span, english!("flow_file.unknown_key", key), suggest(key, KEYS));
        }
        let text = |key: &str| value.get(key).and_then(Value::as_str);
        let target = match (value.as_str().or(text("to")), text("end")) {
            (Some(step), None) => Target::Step(self.step_name(step, span.clone())),
            (None, Some(end)) if self.endings.contains(&end) => Target::End(end.to_owned()),
            (None, Some(end)) => {
                return self.refuse(
                    span,
                    english!("flow_file.unknown_ending", end),
                    suggest(end, self.endings.clone()),
                );
            }
            _ => {
                return self.refuse(span, english!("flow_file.needs_target"), english!("flow_file.needs_target_hint"));
            }
        };
        let max = match (value.get("max"), &target) {
            (None, _) => None,
            (Some(_), Target::End(_)) => {
                return self.refuse(
                    span,
                    english!("flow_file.ending_with_max"),
                    english!("flow_file.ending_with_max_hint"),
                );
            }
            (Some(Value::Integer(rounds @ 1..=100_000)), _) => Some(Bound::Rounds(*rounds as u32)),
            (Some(Value::String(limit)), _) if limit == "review_rounds" => Some(Bound::ReviewRounds),
            (Some(Value::String(limit)), _) if limit == "ci_rounds" => Some(Bound::CiRounds),
            (Some(other), _) => {
                return self.refuse(
                    span,
                    english!("flow_file.bad_bound", other = other.to_string()),
                    english!("flow_file.bad_bound_hint"),
                );
            }
        };
        let exhausted = match (value.get("exhausted"), max) {
            (None, _) => None,
            (Some(Value::String(step)), Some(_)) => Some(self.step_name(step, span.clone())),
            _ => {
                return self.refuse(
                    span,
                    english!("flow_file.bad_exhausted"),
                    english!("flow_file.bad_exhausted_hint"),
                );
            }
        };
        let reason = text("reason").map(str::to_owned);
        if reason.as_ref().is_some_and(|reason| !is_name(reason) || matches!(target, Target::Step(_))) {
            return self.refuse(
                span,
                english!("flow_file.bad_reason"),
                r#"write { end = "failed", reason = "no_luck" }"#,
            );
        }
        let reason = reason.as_deref().map(HaltReason::parse);
        Some(Edge { target, max, exhausted, reason, line: self.source.line(span) })
    }
}
