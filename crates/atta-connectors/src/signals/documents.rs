//! Splits a file into JSON values. It may hold one value, several in a row, or Sentry envelopes with events.

use atta_text::english;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use crate::json::Lenient;

#[derive(Default)]
pub struct Documents<'a> {
    /// Each comes with the line on which it starts.
    pub values: Vec<(usize, Document<'a>)>,
    pub enveloped: bool,
}

pub enum Document<'a> {
    /// A tree takes 25 times the memory of its text, so a SARIF log is read one result at a time.
    Sarif(&'a RawValue),
    Other(Value),
}

#[derive(Deserialize)]
struct SarifShape {
    #[serde(rename = "runs")]
    _runs: IgnoredAny,
}

fn is_sarif(text: &RawValue) -> bool {
    text.get().starts_with('{') && serde_json::from_str::<SarifShape>(text.get()).is_ok()
}

fn bad_json(line: usize, error: &serde_json::Error) -> String {
    let said = error.to_string();
    let cause = said.split(" at line ").next().unwrap_or_default();
    english!("signal.bad_json", line = line + error.line().saturating_sub(1), cause)
}

fn tree((line, text): (usize, &RawValue)) -> Result<Value, String> {
    serde_json::from_str(text.get()).map_err(|error| bad_json(line, &error))
}

pub fn split(bytes: &[u8]) -> Result<Documents<'_>, String> {
    let (mut cursor, mut documents) = (Cursor { rest: bytes, line: 1 }, Documents::default());
    while let Some((line, text)) = cursor.value()? {
        if !documents.enveloped && is_sarif(text) {
            documents.values.push((line, Document::Sarif(text)));
            continue;
        }
        let value = tree((line, text))?;
        let heads_item = value["type"].is_string() && value.get("event_id").is_none();
        if documents.enveloped && heads_item {
            if value["type"] == "event" {
                // A JSON value ends by itself, so a missing or wrong `length` does no harm.
                let event = cursor.value()?.ok_or_else(|| english!("signal.item_without_event", line))?;
                documents.values.push((event.0, Document::Other(tree(event)?)));
            } else {
                cursor.skip_payload(&value).ok_or_else(|| english!("signal.item_cut_short", line))?;
            }
        } else if heads_envelope(&value) && !cursor.rest.trim_ascii_start().is_empty() {
            documents.enveloped = true;
        } else {
            documents.values.push((line, Document::Other(value)));
        }
    }
    Ok(documents)
}

fn heads_envelope(value: &Value) -> bool {
    let only_header = |key: &String| matches!(key.as_str(), "event_id" | "sdk" | "trace");
    value.as_object().is_some_and(|fields| {
        fields.contains_key("sent_at") || fields.contains_key("dsn") || fields.keys().all(only_header)
    })
}

struct Cursor<'a> {
    rest: &'a [u8],
    line: usize,
}

impl<'a> Cursor<'a> {
    fn value(&mut self) -> Result<Option<(usize, &'a RawValue)>, String> {
        self.skip_blanks();
        let (line, mut values) = (self.line, Deserializer::from_slice(self.rest).into_iter::<&RawValue>());
        let value = values.next().transpose().map_err(|error| bad_json(line, &error))?;
        self.advance(values.byte_offset());
        Ok(value.map(|value| (line, value)))
    }

    fn skip_payload(&mut self, header: &Value) -> Option<()> {
        self.skip_line();
        let length = header["length"].as_u64();
        // Only an attachment can begin with white space, or be empty.
        if header["type"].text() != "attachment" && length != Some(0) {
            self.skip_blanks();
        }
        let length = usize::try_from(length.unwrap_or(0)).ok().filter(|length| *length <= self.rest.len())?;
        self.advance(length);
        self.skip_line();
        Some(())
    }

    fn skip_blanks(&mut self) {
        self.advance(self.rest.len() - self.rest.trim_ascii_start().len());
    }

    fn skip_line(&mut self) {
        self.advance(self.rest.iter().position(|byte| *byte == b'\n').map_or(self.rest.len(), |end| end + 1));
    }

    fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(bytes);
        self.line += passed.iter().filter(|byte| **byte == b'\n').count();
        self.rest = rest;
    }
}
