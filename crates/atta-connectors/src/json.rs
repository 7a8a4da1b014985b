//! JSON on the wire. In replies, absent, null and empty are alike, except where a field is needed.

use jiff::Timestamp;
use serde_json::Value;

use crate::{Error, Result};

pub trait Lenient {
    fn text(&self) -> &str;
    /// A text that is not empty, or a number as text.
    fn some(&self) -> Option<String>;
    fn items(&self) -> &[Value];
    fn need(&self, field: &str) -> Result<String>;
    fn number(&self, field: &str) -> Result<u64>;
    fn time(&self, field: &str) -> Result<Timestamp>;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn some(&self) -> Option<String> {
        match self {
            Value::String(text) if !text.is_empty() => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn need(&self, field: &str) -> Result<String> {
        self[field].some().ok_or_else(|| lacks(field))
    }

    fn number(&self, field: &str) -> Result<u64> {
        self[field].as_u64().ok_or_else(|| lacks(field))
    }

    fn time(&self, field: &str) -> Result<Timestamp> {
        self[field].text().parse().map_err(|_| lacks(field))
    }
}

pub fn lacks(field: &str) -> Error {
    Error::Down(format!("the reply has no `{field}`, so it may not be the service's"))
}

/// JSON with all else escaped, because Gitea garbles a character that falls across two of its read buffers.
pub fn ascii(value: &Value) -> String {
    let mut text = String::new();
    for unit in value.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => text.push(byte.into()),
            _ => text.push_str(&format!("\\u{unit:04x}")),
        }
    }
    text
}
