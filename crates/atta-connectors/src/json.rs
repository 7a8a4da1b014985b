//! Reads the JSON of replies, and writes the JSON of requests.

use atta_text::english;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Error, Result, cut};

/// Converts a reply to its struct. A missing or mistyped field is an error, and an unknown field is ignored.
pub fn typed<T: DeserializeOwned>(reply: Value) -> Result<T> {
    serde_json::from_value(reply).map_err(|error| {
        let cause = error.to_string();
        Error::Down(english!("connector.unexpected_reply", cause = cut(&cause, 200)))
    })
}

/// Converts the field `name`, in which a reply wraps its content.
pub fn wrapped<T: DeserializeOwned>(mut reply: Value, name: &str) -> Result<T> {
    typed(reply.get_mut(name).ok_or_else(|| lacks(name))?.take())
}

/// For a field that is always present but may be null. A plain `Option` would also accept a wrong field name.
pub fn nullable<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(field: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(field)?.unwrap_or_default())
}

/// Reads signals, whose fields depend on the tool that wrote them. An absent, null or odd field reads as empty, so that
/// it does not lose the error that the signal reports. A reply with a documented shape gets a struct instead.
pub trait Lenient {
    fn text(&self) -> &str;
    /// Returns a non-empty text, or a number as text.
    fn some(&self) -> Option<String>;
    fn items(&self) -> &[Value];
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
}

pub fn lacks(field: &str) -> Error {
    Error::Down(english!("connector.missing_field", field))
}

/// Writes JSON with every non-ASCII character escaped. Gitea corrupts a character that is split across two of its read
/// buffers.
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
