//! Parses deposits in the forms that people and programs write: one object, an array, or JSON Lines.

use atta_text::{NotText, decode, english, headline, suggest};
use atta_wire::{Problem, digest};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::{Deserializer, Map, Value};

use crate::limits::{FILE_BYTES, FILE_DEPOSITS, METADATA_BYTES};
use crate::{Deposit, meta};

const KEYS: [&str; 8] = ["scope", "location", "worker", "strength", "half_life_days", "metadata", "id", "at"];
const DEPOSIT_BYTES: usize = 1 << 20;
const HALF_LIFE_DAYS: f64 = 14.0;

/// Returns all deposits, or the first problem. The problem has a line, and the file name `deposits` for the caller to
/// replace.
pub fn parse(bytes: &[u8], now: Timestamp) -> Result<Vec<Deposit>, Problem> {
    parse_edited(bytes, now, |_| {})
}

/// Works as [`parse`], but first passes each deposit's JSON to `edit`.
pub fn parse_edited(bytes: &[u8], now: Timestamp, edit: impl Fn(&mut Value)) -> Result<Vec<Deposit>, Problem> {
    let whole = |message: String, hint: &str| Problem::new(message, hint).at("deposits", 0);
    if bytes.len() > FILE_BYTES {
        return Err(whole(english!("deposit.too_large", mib = FILE_BYTES >> 20), &english!("deposit.split_hint")));
    }
    let text = decode(bytes).map_err(|cause| whole(cause.to_string(), &NotText::hint()))?;
    let (mut reader, mut deposits, mut stem) = (Reader { text: &text, at: 0, in_array: false }, Vec::new(), None);
    while let Some((start, mut value)) = reader.next()? {
        if deposits.len() == FILE_DEPOSITS {
            return Err(whole(
                english!("deposit.too_many", file_deposits = FILE_DEPOSITS),
                &english!("deposit.split_hint"),
            ));
        }
        edit(&mut value);
        let mut deposit = read(value, now).map_err(|problem| problem.at("deposits", reader.line(start)))?;
        if deposit.id.is_empty() {
            // Another file, time or position gives another id, so each occurrence counts.
            let stem = stem.get_or_insert_with(|| digest(format!("{now} {}", digest(bytes))));
            deposit.id = format!("{}-{}", &stem[..16], deposits.len());
        }
        deposits.push(deposit);
    }
    Ok(deposits)
}

/// Parses a date, with or without a time and an offset. Without an offset, it is in UTC.
pub fn parse_time(text: &str) -> Result<Timestamp, Problem> {
    let plain = text.trim().to_uppercase().replace('/', "-").replace(" UTC", "Z").replace(" +", "+").replace(" -", "-");
    let civil = || plain.parse::<DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    plain.parse().or_else(|_| civil()).map_err(|_| {
        Problem::new(english!("deposit.bad_time", text = headline(text, 60)), english!("deposit.bad_time_hint"))
    })
}

/// Reads the elements of an array one by one, so that each has a line number.
struct Reader<'a> {
    text: &'a str,
    at: usize,
    in_array: bool,
}

impl Reader<'_> {
    fn line(&self, offset: usize) -> u32 {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() as u32 + 1
    }

    fn peek(&mut self) -> Option<char> {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest.chars().next()
    }

    fn next(&mut self) -> Result<Option<(usize, Value)>, Problem> {
        loop {
            match (self.peek(), self.in_array) {
                (None, false) => return Ok(None),
                (None, true) => {
                    return Err(self.problem(self.text.trim_end().len(), &english!("deposit.array_not_closed")));
                }
                (Some('['), false) | (Some(']'), true) => (self.at, self.in_array) = (self.at + 1, !self.in_array),
                _ => break,
            }
        }
        let start = self.at;
        // A tree takes many times the memory of its text, so no more is read than a deposit may have.
        let end = self.text.floor_char_boundary(start + DEPOSIT_BYTES);
        let mut values = Deserializer::from_str(&self.text[start..end]).into_iter::<Value>();
        let mistake = |error: serde_json::Error| match error.is_eof() && end < self.text.len() {
            true => {
                let message =
                    english!("deposit.one_too_large", mib = DEPOSIT_BYTES >> 20, metadata_bytes = METADATA_BYTES);
                Problem::new(message, english!("deposit.metadata_too_large_hint")).at("deposits", self.line(start))
            }
            false => self.syntax(start, &error),
        };
        let value = values.next().transpose().map_err(mistake)?.unwrap_or_default();
        self.at += values.byte_offset();
        match self.peek() {
            Some(',') => self.at += 1,
            Some(next) if self.in_array && next != ']' => {
                return Err(self.problem(self.at, &english!("deposit.comma_missing")));
            }
            _ => {}
        }
        Ok(Some((start, value)))
    }

    fn problem(&self, offset: usize, message: &str) -> Problem {
        Problem::new(message, english!("deposit.format_hint")).at("deposits", self.line(offset))
    }

    fn syntax(&self, start: usize, error: &serde_json::Error) -> Problem {
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
        let mut problem = self.problem(start, &english!("deposit.not_json", cause));
        // The parser notices a truncated line only where the next deposit starts.
        let noticed = self.text[start..].lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        if !error.is_eof() && error.column() > 0 && !noticed.starts_with('{') {
            problem.line += error.line().saturating_sub(1) as u32;
        }
        problem
    }
}

fn read(value: Value, now: Timestamp) -> Result<Deposit, Problem> {
    let Value::Object(mut object) = value else {
        return Err(Problem::new(english!("deposit.not_an_object"), english!("deposit.format_hint")));
    };
    if let Some(key) = object.keys().find(|key| !KEYS.contains(&key.as_str())) {
        let known = [meta::CATEGORY, meta::ENVIRONMENT, meta::FINGERPRINT, meta::TITLE, meta::URL, meta::LINE];
        let hint =
            if known.contains(&key.as_str()) { english!("deposit.unknown_key_hint") } else { suggest(key, KEYS) };
        return Err(Problem::new(english!("deposit.unknown_key", key = headline(key, 60)), hint));
    }
    let mut take = |key: &str| object.get_mut(key).map(Value::take).filter(|value| !value.is_null());
    let missing = |key: &str| Problem::new(english!("deposit.missing", key), english!("deposit.missing_hint"));
    let mut text = |key: &str| match take(key) {
        Some(Value::String(text)) => Ok(text.trim().to_owned()),
        Some(_) => Err(Problem::new(english!("deposit.not_text", key), english!("deposit.not_text_hint"))),
        None => Err(missing(key)),
    };
    let (scope, location, worker) = (text("scope")?.to_lowercase(), text("location")?, text("worker")?);
    let mut number = |key: &str| {
        let number = take(key).map(|value| value.as_f64());
        let wrong = || Problem::new(english!("deposit.not_a_number", key), english!("deposit.not_a_number_hint"));
        number.map(|number| number.ok_or_else(wrong)).transpose()
    };
    let deposit = Deposit {
        scope,
        location,
        worker,
        strength: number("strength")?.ok_or_else(|| missing("strength"))?,
        half_life_days: number("half_life_days")?.unwrap_or(HALF_LIFE_DAYS),
        metadata: match take("metadata") {
            Some(Value::Object(metadata)) => metadata,
            Some(_) => {
                return Err(Problem::new(english!("deposit.bad_metadata"), english!("deposit.bad_metadata_hint")));
            }
            None => Map::new(),
        },
        id: match take("id") {
            Some(Value::String(id)) => id,
            Some(Value::Number(id)) => id.to_string(),
            Some(_) => return Err(Problem::new(english!("deposit.bad_id"), english!("deposit.not_text_hint"))),
            None => String::new(),
        },
        at: match take("at") {
            Some(at) => parse_time(&at.as_str().map_or_else(|| at.to_string(), str::to_owned))
                .map_err(|problem| Problem { message: format!("`at`: {}", problem.message), ..problem })?,
            None => now,
        },
    };
    deposit.check(now).map(|()| deposit)
}
