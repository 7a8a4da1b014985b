//! Parses deposits in the forms that people and programs write: one object, an array, or JSON Lines.

use std::io::{self, Read};

use atta_text::{JsonMistake, JsonReader, NotText, TextReader, english, headline, suggest};
use atta_wire::{Problem, digest};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::limits::{FILE_BYTES, FILE_DEPOSITS, METADATA_BYTES};
use crate::{Deposit, meta};

const KEYS: [&str; 8] = ["scope", "location", "worker", "strength", "half_life_days", "metadata", "id", "at"];
const NAME: &str = "deposits";
const DEPOSIT_BYTES: usize = 1 << 20;
const HALF_LIFE_DAYS: f64 = 14.0;

/// Returns all deposits, or the first problem. The problem has a line, and the file name `deposits` for the caller to
/// replace.
pub fn parse(bytes: &[u8], now: Timestamp) -> Result<Vec<Deposit>, Problem> {
    check_size(bytes.len() as u64)?;
    let mut deposits = Vec::new();
    let keep = |deposit| {
        deposits.push(deposit);
        Ok(())
    };
    parse_each(|| bytes, now, |_| {}, keep).map(|()| deposits)
}

/// Returns true if the file starts with a deposit, and not with a tool's report. Returns `None` if it is blank.
pub fn holds_deposits(input: impl Read) -> Option<bool> {
    let mut json = JsonReader::new(TextReader::normalised(input));
    if matches!(json.peek(), Ok(None)) {
        return None;
    }
    if json.pass(b'[').unwrap_or(false) && json.pass(b']').unwrap_or(false) {
        return Some(true);
    }
    let is_deposit = |first: Value| ["scope", "location", "strength"].iter().any(|key| first.get(key).is_some());
    Some(json.value(DEPOSIT_BYTES).is_ok_and(is_deposit))
}

/// Refuses a file that is too large, before it is read.
pub fn check_size(bytes: u64) -> Result<(), Problem> {
    match bytes > FILE_BYTES as u64 {
        true => Err(whole(english!("deposit.too_large", mib = FILE_BYTES >> 20), &english!("deposit.split_hint"))),
        false => Ok(()),
    }
}

/// Works as [`parse`], but holds one deposit at a time. It passes the deposit's JSON to `edit`, and then the deposit to
/// `take`. Each call of `open` must give the whole file.
pub fn parse_each<R: Read>(
    open: impl Fn() -> R,
    now: Timestamp,
    edit: impl Fn(&mut Value),
    mut take: impl FnMut(Deposit) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let mut reader = Reader { json: JsonReader::new(TextReader::normalised(open())), in_array: false, line: 1 };
    let (mut count, mut stem) = (0, String::new());
    while let Some((line, mut value)) = reader.next()? {
        if count == FILE_DEPOSITS {
            return Err(whole(
                english!("deposit.too_many", file_deposits = FILE_DEPOSITS),
                &english!("deposit.split_hint"),
            ));
        }
        edit(&mut value);
        let mut deposit = read(value, now).map_err(|problem| problem.at(NAME, line as u32))?;
        if deposit.id.is_empty() {
            if stem.is_empty() {
                // Another file, time or position gives another id, so each occurrence counts.
                stem = digest(format!("{now} {}", digest_of(open()).map_err(|error| problem(error.into()))?));
            }
            deposit.id = format!("{}-{count}", &stem[..16]);
        }
        take(deposit).map_err(|problem| problem.at(NAME, line as u32))?;
        count += 1;
    }
    Ok(())
}

/// Gives the same as [`digest`] does for the whole input.
fn digest_of(mut input: impl Read) -> io::Result<String> {
    let (mut sum, mut piece) = (Sha256::new(), vec![0; 64 << 10]);
    loop {
        match input.read(&mut piece)? {
            0 => return Ok(sum.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            bytes => sum.update(&piece[..bytes]),
        }
    }
}

atta_text::patterns! {
    /// Spreadsheets and Japanese keyboards leave out the zeros, and have other signs between the parts.
    LOOSE_DATE = r"^([0-9]{4})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})日?(?:[ T]*([0-9]{1,2}):)?";
}

/// Parses a date, with or without a time and an offset. Without an offset, it is in UTC.
pub fn parse_time(text: &str) -> Result<Timestamp, Problem> {
    let narrow = atta_text::narrow(text.trim()).to_uppercase();
    let padded = LOOSE_DATE.captures(&narrow).map_or(narrow.clone(), |found| {
        let hour = found.get(4).map(|hour| format!("T{:0>2}:", hour.as_str())).unwrap_or_default();
        format!("{}-{:0>2}-{:0>2}{hour}{}", &found[1], &found[2], &found[3], &narrow[found[0].len()..])
    });
    let plain = padded.replace(" JST", "+09:00").replace(" UTC", "Z").replace(" +", "+").replace(" -", "-");
    let civil = || plain.parse::<DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    plain.parse().or_else(|_| civil()).map_err(|_| {
        Problem::new(english!("deposit.bad_time", text = headline(text, 60)), english!("deposit.bad_time_hint"))
    })
}

/// Reads the elements of an array one by one, so that each has a line number.
struct Reader<R> {
    json: JsonReader<R>,
    in_array: bool,
    /// The last line that had anything on it.
    line: usize,
}

impl<R: Read> Reader<R> {
    /// Returns a deposit's JSON, and the line on which it starts.
    fn next(&mut self) -> Result<Option<(usize, Value)>, Problem> {
        while self.pass(if self.in_array { b']' } else { b'[' })? {
            self.in_array = !self.in_array;
        }
        match (self.json.peek().map_err(problem)?, self.in_array) {
            (None, false) => return Ok(None),
            (None, true) => return Err(misshapen(self.line, english!("deposit.array_not_closed"))),
            (Some(_), _) => {}
        }
        let (start, value) = (self.json.line(), self.json.value(DEPOSIT_BYTES).map_err(problem)?);
        self.line = self.json.line();
        if !self.pass(b',')? && self.in_array && self.json.peek().map_err(problem)?.is_some_and(|next| next != b']') {
            return Err(misshapen(self.json.line(), english!("deposit.comma_missing")));
        }
        Ok(Some((start, value)))
    }

    fn pass(&mut self, mark: u8) -> Result<bool, Problem> {
        let found = self.json.pass(mark).map_err(problem)?;
        if found {
            self.line = self.json.line();
        }
        Ok(found)
    }
}

fn whole(message: String, hint: &str) -> Problem {
    Problem::new(message, hint).at(NAME, 0)
}

fn misshapen(line: usize, message: String) -> Problem {
    Problem::new(message, english!("deposit.format_hint")).at(NAME, line as u32)
}

fn problem(mistake: JsonMistake) -> Problem {
    match mistake {
        JsonMistake::Read(error) => match NotText::of(&error) {
            Some(cause) => whole(cause.to_string(), &NotText::hint()),
            None => whole(NotText::explain(&error), ""),
        },
        JsonMistake::Syntax { line, cause } => misshapen(line, english!("deposit.not_json", cause)),
        JsonMistake::TooLarge { line, limit } => {
            let message = english!("deposit.one_too_large", mib = limit >> 20, metadata_bytes = METADATA_BYTES);
            Problem::new(message, english!("deposit.metadata_too_large_hint")).at(NAME, line as u32)
        }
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
