//! Splits a file into JSON values. It may hold one value, several in a row, or Sentry envelopes with events.

use atta_text::english;
use serde_json::{Deserializer, Value};

use crate::json::Lenient;

#[derive(Default)]
pub struct Documents {
    /// Each value comes with the line on which it starts.
    pub values: Vec<(usize, Value)>,
    pub enveloped: bool,
}

pub fn split(bytes: &[u8]) -> Result<Documents, String> {
    let (mut cursor, mut documents) = (Cursor { rest: bytes, line: 1 }, Documents::default());
    while let Some((line, value)) = cursor.value()? {
        let heads_item = value["type"].is_string() && value.get("event_id").is_none();
        if documents.enveloped && heads_item {
            if value["type"] == "event" {
                // A JSON value ends by itself, so a missing or wrong `length` does no harm.
                let event = cursor.value()?;
                documents.values.push(event.ok_or_else(|| english!("signal.item_without_event", line))?);
            } else {
                cursor.skip_payload(&value).ok_or_else(|| english!("signal.item_cut_short", line))?;
            }
        } else if heads_envelope(&value) && !cursor.rest.trim_ascii_start().is_empty() {
            documents.enveloped = true;
        } else {
            documents.values.push((line, value));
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

impl Cursor<'_> {
    fn value(&mut self) -> Result<Option<(usize, Value)>, String> {
        self.skip_blanks();
        let (line, mut values) = (self.line, Deserializer::from_slice(self.rest).into_iter::<Value>());
        let value = values.next().transpose().map_err(|error| {
            let said = error.to_string();
            let cause = said.split(" at line ").next().unwrap_or_default();
            english!("signal.bad_json", line = line + error.line().saturating_sub(1), cause)
        })?;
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
