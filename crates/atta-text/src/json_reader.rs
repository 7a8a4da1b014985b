//! Reads JSON of any size in parts. serde_json parses each part, and this module only steps between them.
//!
//! A tree takes up to 60 times the memory of its text, so each part that becomes a tree has a limit.

use std::io::{self, Read};

use memchr::{memchr, memchr_iter};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Map, Value};

use crate::{NotText, english};

const PIECE_BYTES: usize = 64 << 10;
/// A key may have this many bytes. A larger value is skipped in a slower way, which needs no memory.
const SMALL_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub enum JsonMistake {
    Read(io::Error),
    Syntax { line: usize, cause: String },
    TooLarge { line: usize, limit: usize },
}

impl From<io::Error> for JsonMistake {
    fn from(error: io::Error) -> Self {
        Self::Read(error)
    }
}

impl From<JsonMistake> for String {
    fn from(mistake: JsonMistake) -> Self {
        match mistake {
            JsonMistake::Read(error) => NotText::explain(&error),
            JsonMistake::Syntax { line, cause } => english!("text.bad_json", line, cause),
            JsonMistake::TooLarge { line, limit } => english!("text.part_too_large", line, mib = limit >> 20),
        }
    }
}

type Result<T, E = JsonMistake> = std::result::Result<T, E>;

/// The input must be UTF-8.
pub struct JsonReader<R> {
    input: R,
    window: Vec<u8>,
    at: usize,
    ended: bool,
    offset: usize,
    line: usize,
}

impl<R: Read> JsonReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, window: Vec::new(), at: 0, ended: false, offset: 0, line: 1 }
    }

    /// Returns the number of the line that the next byte is on.
    pub fn line(&self) -> usize {
        self.line
    }

    /// Returns the number of bytes that have been passed.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Returns what follows. It is shorter than `bytes` only at the end of the input.
    fn ahead(&mut self, bytes: usize) -> io::Result<&[u8]> {
        if self.window.len() - self.at < bytes && !self.ended {
            self.window.drain(..std::mem::take(&mut self.at));
            let wanted = bytes.max(PIECE_BYTES);
            self.ended = (&mut self.input).take(wanted as u64).read_to_end(&mut self.window)? < wanted;
        }
        Ok(&self.window[self.at..])
    }

    fn advance(&mut self, bytes: usize) {
        self.line += match &self.window[self.at..self.at + bytes] {
            [byte] => usize::from(*byte == b'\n'),
            passed => memchr_iter(b'\n', passed).count(),
        };
        self.at += bytes;
        self.offset += bytes;
    }

    /// Passes white space, and returns the next byte without passing it.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let blank = match self.ahead(4)? {
                [] => return Ok(None),
                [byte @ b'!'..=b'~', ..] => return Ok(Some(*byte)),
                rest @ [byte, ..] if byte.is_ascii_whitespace() => rest.len() - rest.trim_ascii_start().len(),
                // A Japanese input method types a wide space.
                rest => match String::from_utf8_lossy(&rest[..rest.len().min(4)]).chars().next() {
                    Some(next) if next.is_whitespace() => next.len_utf8(),
                    _ => return Ok(Some(rest[0])),
                },
            };
            self.advance(blank);
        }
    }

    /// Passes `mark` if it comes next.
    pub fn pass(&mut self, mark: u8) -> Result<bool> {
        let found = self.peek()? == Some(mark);
        if found {
            self.advance(1);
        }
        Ok(found)
    }

    /// Passes bytes of any kind. Returns false if the input ends first.
    pub fn pass_bytes(&mut self, mut bytes: usize) -> Result<bool> {
        while bytes > 0 {
            let step = self.ahead(1)?.len().min(bytes);
            if step == 0 {
                return Ok(false);
            }
            self.advance(step);
            bytes -= step;
        }
        Ok(true)
    }

    pub fn pass_line(&mut self) -> Result<()> {
        loop {
            let rest = self.ahead(1)?;
            let (end, all) = (memchr(b'\n', rest), rest.len());
            self.advance(end.map_or(all, |end| end + 1));
            if end.is_some() || all == 0 {
                return Ok(());
            }
        }
    }

    /// Reads the next value, whose text may have `limit` bytes. After an error, the value still comes next.
    pub fn value<T: DeserializeOwned>(&mut self, limit: usize) -> Result<T> {
        if self.peek()?.is_none() {
            return Err(self.expected("a value"));
        }
        let (value, bytes) = match self.parse(limit.min(PIECE_BYTES)) {
            // A long value is measured first, so that its refusal builds no tree.
            Err(JsonMistake::TooLarge { .. }) => self.parse::<IgnoredAny>(limit).and_then(|_| self.parse(limit)),
            parsed => parsed,
        }?;
        self.advance(bytes);
        Ok(value)
    }

    /// Returns the next value and its length, without passing it.
    fn parse<T: DeserializeOwned>(&mut self, limit: usize) -> Result<(T, usize)> {
        loop {
            let rest = &self.window[self.at..];
            let text = &rest[..rest.len().min(limit + 1)];
            let is_all = self.ended && text.len() == rest.len();
            let mut values = Deserializer::from_slice(text).into_iter();
            match (values.next(), values.byte_offset()) {
                // A number at the end of the window may go on.
                (Some(Ok(value)), bytes) if bytes < text.len() || is_all => return Ok((value, bytes)),
                (Some(Err(error)), _) if is_all || !error.is_eof() => return Err(mistake(error, self.line, text)),
                _ if text.len() > limit => return Err(JsonMistake::TooLarge { line: self.line, limit }),
                _ => self.ahead(3 * text.len() + 1)?,
            };
        }
    }

    /// Passes the next value, which may have any size.
    pub fn skip(&mut self) -> Result<()> {
        match self.value::<IgnoredAny>(SMALL_BYTES) {
            Err(JsonMistake::TooLarge { line, .. }) => IgnoredAny::deserialize(&mut Deserializer::from_reader(self))
                .map(drop)
                .map_err(|error| mistake(error, line, &[])),
            read => read.map(drop),
        }
    }

    /// Calls `take` to read each item, with its number. If the next value is no list, it skips it and returns false.
    pub fn items<E: From<JsonMistake>>(
        &mut self,
        mut take: impl FnMut(&mut Self, usize) -> Result<(), E>,
    ) -> Result<bool, E> {
        let mut numbers = 1..;
        self.members(b'[', b']', |json| take(json, numbers.next().unwrap_or_default()))
    }

    /// Calls `take` to read each field's value. If the next value is no object, it skips it and returns false.
    pub fn fields<E: From<JsonMistake>>(
        &mut self,
        mut take: impl FnMut(&mut Self, String) -> Result<(), E>,
    ) -> Result<bool, E> {
        self.members(b'{', b'}', |json| {
            let name = json.value(SMALL_BYTES)?;
            if json.pass(b':')? { take(json, name) } else { Err(json.expected("`:`").into()) }
        })
    }

    /// Reads only the fields `used` of an object. Together they may have `limit` bytes. Any other value gives null.
    pub fn object(&mut self, used: &[&str], limit: usize) -> Result<Value> {
        self.peek()?;
        let (mut object, mut bytes, line) = (Map::new(), 0, self.line);
        let is_object = self.fields(|json, name| {
            if !used.contains(&name.as_str()) {
                return json.skip();
            }
            json.peek()?;
            let start = json.offset;
            match json.value(limit.saturating_sub(bytes)) {
                Err(JsonMistake::TooLarge { .. }) => return Err(JsonMistake::TooLarge { line, limit }),
                value => object.insert(name, value?),
            };
            bytes += json.offset - start;
            Ok(())
        })?;
        Ok(if is_object { object.into() } else { Value::Null })
    }

    fn members<E: From<JsonMistake>>(
        &mut self,
        open: u8,
        close: u8,
        mut take: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<bool, E> {
        if !self.pass(open)? {
            return Ok(self.skip().map(|()| false)?);
        }
        let mut is_closed = self.pass(close)?;
        while !is_closed {
            take(self)?;
            is_closed = !self.pass(b',')?;
            if is_closed && !self.pass(close)? {
                return Err(self.expected(&format!("`,` or `{}`", char::from(close))).into());
            }
        }
        Ok(true)
    }

    /// The wording follows serde_json's.
    fn expected(&self, what: &str) -> JsonMistake {
        let cause = if self.at == self.window.len() { "EOF, but expected" } else { "expected" };
        JsonMistake::Syntax { line: self.line, cause: format!("{cause} {what}") }
    }
}

/// `text` starts with the value, on `line`.
fn mistake(error: serde_json::Error, line: usize, text: &[u8]) -> JsonMistake {
    if error.is_io() {
        return JsonMistake::Read(error.into());
    }
    let (said, below) = (error.to_string(), error.line().saturating_sub(1));
    // The parser notices a truncated line only where the next value starts.
    let noticed = text.split(|byte| *byte == b'\n').nth(below).unwrap_or_default();
    let is_there = !error.is_eof() && error.column() > 0 && !noticed.starts_with(b"{");
    let cause = said.rsplit_once(" at line ").map_or(said.as_str(), |(cause, _)| cause).to_owned();
    JsonMistake::Syntax { line: if is_there { line + below } else { line }, cause }
}

impl<R: Read> Read for JsonReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let bytes = self.ahead(1)?.read(into)?;
        self.advance(bytes);
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn items(text: &str) -> Result<Vec<Value>, String> {
        let mut items = Vec::new();
        JsonReader::new(text.as_bytes())
            .items(|json, _| json.object(&["a", "b"], SMALL_BYTES).map(|item| items.push(item)))?;
        Ok(items)
    }

    #[test]
    fn a_value_is_whole_wherever_the_window_ends() {
        for before in PIECE_BYTES - 40..PIECE_BYTES {
            let text = format!(r#"[{}{{"a": -1234.5e1, "c": true, "b": "鍵\u00e9"}}, 7]"#, " ".repeat(before));
            assert_eq!(items(&text).unwrap(), [json!({"a": -12345.0, "b": "鍵é"}), Value::Null]);
        }
    }

    #[test]
    fn only_the_fields_that_are_used_have_a_limit() {
        let long = "x".repeat(SMALL_BYTES / 2);
        assert_eq!(items(&format!(r#"[{{"c": ["{long}", "{long}"], "a": 1}}]"#)).unwrap(), [json!({"a": 1})]);
        let refusal = items(&format!("[\n{{\"a\": \"{long}\",\n\"b\": \"{long}\"}}]")).unwrap_err();
        assert!(refusal.starts_with("line 2: ") && refusal.contains("1 MiB"), "{refusal}");
    }

    #[test]
    fn what_serde_json_refuses_is_refused() {
        let whole = r#"[{"a": [1], "c": {"d": null}}, {}]"#;
        assert_eq!((0..whole.len()).find(|end| items(&whole[..*end]).is_ok()), None);
        for bad in ["[{},]", "[{} {}]", r#"[{"a" 1}]"#, r#"[{"a": 1,}]"#, "[{1: 2}]", r#"[{"c": tru}]"#] {
            assert!(items(bad).unwrap_err().contains("not valid JSON"), "{bad}");
        }
    }
}
