//! Takes a log apart, so that only one result is in memory at a time.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Only these fields of a run are looked at.
const USED: [&str; 4] = ["tool", "invocations", "artifacts", "originalUriBaseIds"];

/// A value that is no object has no fields.
pub fn fields(object: &RawValue) -> BTreeMap<String, &RawValue> {
    serde_json::from_str(object.get()).unwrap_or_default()
}

pub fn tree(text: &RawValue) -> Result<Value, String> {
    serde_json::from_str(text.get()).map_err(|error| error.to_string())
}

/// Returns what a run's results refer to.
pub fn heading(run: &BTreeMap<String, &RawValue>) -> Result<Value, String> {
    let used = run.iter().filter(|(name, _)| USED.contains(&name.as_str()));
    used.map(|(name, text)| Ok((name.clone(), tree(text)?))).collect::<Result<Map<_, _>, _>>().map(Value::Object)
}

/// Calls `take` with each item and its number. Returns `None` if this is no list.
pub fn each_item(
    list: Option<&&RawValue>,
    mut take: impl FnMut(usize, &RawValue) -> Result<(), String>,
) -> Option<Result<(), String>> {
    let (list, mut outcome) = (list?.get(), Ok(()));
    let take = |number, item: &RawValue| {
        outcome = take(number, item);
        outcome.is_ok()
    };
    let is_read = serde_json::Deserializer::from_str(list).deserialize_seq(Items(take)).is_ok();
    (is_read || outcome.is_err()).then_some(outcome)
}

/// Goes on while the function returns true.
struct Items<F>(F);

impl<'de, F: FnMut(usize, &RawValue) -> bool> Visitor<'de> for Items<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let mut number = 0;
        while let Some(item) = items.next_element()? {
            number += 1;
            if !(self.0)(number, item) {
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
