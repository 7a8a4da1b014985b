//! Decodes OTLP's protobuf and JSON. It holds one span or log record at a time, and only the fields that atta reads.

use prost::Message;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// The kind of a span that answers a request.
pub(super) const SERVER: u64 = 2;
/// Decoding can multiply the size of a span, so a larger one is rejected.
const ITEM_BYTES: usize = 512 << 10;

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AnyValue {
    /// Some SDKs cut a text in the middle of a character, and a `String` would then refuse the whole request.
    #[prost(bytes = "vec", tag = "1")]
    #[serde(deserialize_with = "text")]
    string_value: Vec<u8>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct KeyValue {
    #[prost(bytes = "vec", tag = "1")]
    #[serde(deserialize_with = "text")]
    key: Vec<u8>,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Resource {
    #[prost(message, repeated, tag = "1")]
    pub attributes: Vec<KeyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Span {
    #[prost(bytes = "vec", tag = "1")]
    #[serde(deserialize_with = "text")]
    pub trace_id: Vec<u8>,
    #[prost(uint64, tag = "6")]
    #[serde(deserialize_with = "number")]
    pub kind: u64,
    #[prost(fixed64, tag = "7")]
    #[serde(deserialize_with = "number")]
    pub start_time_unix_nano: u64,
    #[prost(fixed64, tag = "8")]
    #[serde(deserialize_with = "number")]
    pub end_time_unix_nano: u64,
    #[prost(message, repeated, tag = "9")]
    pub attributes: Vec<KeyValue>,
    #[prost(message, repeated, tag = "11")]
    pub events: Vec<Event>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Event {
    #[prost(message, repeated, tag = "3")]
    pub attributes: Vec<KeyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogRecord {
    #[prost(fixed64, tag = "1")]
    #[serde(deserialize_with = "number")]
    pub time_unix_nano: u64,
    #[prost(uint64, tag = "2")]
    #[serde(deserialize_with = "number")]
    pub severity_number: u64,
    #[prost(message, repeated, tag = "6")]
    pub attributes: Vec<KeyValue>,
    #[prost(bytes = "vec", tag = "9")]
    #[serde(deserialize_with = "text")]
    pub trace_id: Vec<u8>,
}

fn text<'de, D: Deserializer<'de>>(field: D) -> Result<Vec<u8>, D::Error> {
    Ok(Option::<String>::deserialize(field)?.unwrap_or_default().into_bytes())
}

/// JSON has large numbers as text. Some exporters also write an enum by its name.
fn number<'de, D: Deserializer<'de>>(field: D) -> Result<u64, D::Error> {
    Ok(match serde_json::Value::deserialize(field)? {
        serde_json::Value::String(name) if name == "SPAN_KIND_SERVER" => SERVER,
        serde_json::Value::String(digits) => digits.parse().unwrap_or(0),
        other => other.as_u64().unwrap_or(0),
    })
}

/// Returns the text of the first of `names` that is there. The conventions have renamed many attributes.
pub fn attribute<'a>(attributes: &'a [KeyValue], names: &[&str]) -> &'a str {
    let named = |name: &&str| {
        let value = attributes.iter().find(|pair| pair.key == name.as_bytes())?.value.as_ref()?;
        value.string_value.utf8_chunks().next().map(|chunk| chunk.valid())
    };
    names.iter().find_map(named).unwrap_or_default()
}

/// Takes what a request has, in its order.
pub trait Visitor<T> {
    /// The items up to the next call are this resource's.
    fn resource(&mut self, resource: &Resource);
    /// `None` stands for an item that is too large.
    fn item(&mut self, item: Option<T>);
}

/// Calls `take` for each message in the field `number`.
fn each<'a>(
    mut bytes: &'a [u8],
    number: usize,
    mut take: impl FnMut(&'a [u8]) -> Result<(), String>,
) -> Result<(), String> {
    let varint = |bytes: &mut &[u8]| prost::decode_length_delimiter(bytes).map_err(|error| error.to_string());
    while !bytes.is_empty() {
        let key = varint(&mut bytes)?;
        let length = match key & 7 {
            0 => varint(&mut bytes).map(|_| 0)?,
            1 => 8,
            2 => varint(&mut bytes)?,
            5 => 4,
            _ => return Err("invalid wire type".to_owned()),
        };
        let (field, rest) = bytes.split_at_checked(length).ok_or("buffer underflow")?;
        if key == number << 3 | 2 {
            take(field)?;
        }
        bytes = rest;
    }
    Ok(())
}

/// Traces and logs have the same outer messages, with the same field numbers.
pub fn read_protobuf<T: Message + Default>(body: &[u8], visitor: &mut impl Visitor<T>) -> Result<(), String> {
    fn decode<M: Message + Default>(bytes: &[u8]) -> Result<Option<M>, String> {
        (bytes.len() <= ITEM_BYTES).then(|| M::decode(bytes)).transpose().map_err(|error| error.to_string())
    }
    each(body, 1, |of_resource| {
        let mut resource = None;
        each(of_resource, 1, |bytes| decode(bytes).map(|decoded| resource = decoded))?;
        visitor.resource(&resource.unwrap_or_default());
        each(of_resource, 2, |of_scope| each(of_scope, 2, |item| decode(item).map(|item| visitor.item(item))))
    })
}

/// One of the three outer levels. Its lists stay unparsed.
#[derive(Deserialize)]
struct Level<'a> {
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(borrow, rename = "resourceSpans", alias = "resourceLogs")]
    resources: Option<Vec<&'a RawValue>>,
    #[serde(borrow, rename = "scopeSpans", alias = "scopeLogs")]
    scopes: Option<Vec<&'a RawValue>>,
    #[serde(borrow, rename = "spans", alias = "logRecords")]
    items: Option<Vec<&'a RawValue>>,
}

pub fn read_json<T: for<'de> Deserialize<'de>>(body: &[u8], visitor: &mut impl Visitor<T>) -> serde_json::Result<()> {
    fn decode<M: for<'de> Deserialize<'de>>(json: &RawValue) -> serde_json::Result<Option<M>> {
        (json.get().len() <= ITEM_BYTES).then(|| serde_json::from_str(json.get())).transpose()
    }
    let request: Level = serde_json::from_slice(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body))?;
    for of_resource in request.resources.into_iter().flatten() {
        let Level { resource, scopes, .. } = serde_json::from_str(of_resource.get())?;
        visitor.resource(&resource.map(decode).transpose()?.flatten().unwrap_or_default());
        for of_scope in scopes.into_iter().flatten() {
            for item in serde_json::from_str::<Level>(of_scope.get())?.items.into_iter().flatten() {
                visitor.item(decode(item)?);
            }
        }
    }
    Ok(())
}
