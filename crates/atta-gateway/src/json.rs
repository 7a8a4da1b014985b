//! Reads the structure of a request's JSON.
//!
//! A general parser keeps one of two equal keys, and the provider may keep the other. It also decodes each string,
//! which for a long conversation takes longer than all the rest of the gateway's work.

use std::borrow::Cow;

const DEEPEST: usize = 128;
const MOST_VALUES: usize = 1 << 20;

pub(crate) enum Json<'a> {
    /// A string as it was written, with its quotes.
    Text(&'a str),
    /// A number, `true`, `false` or `null`.
    Word(&'a str),
    List(Vec<Json<'a>>),
    /// Each key is as it was written, and a key may be there twice.
    Map(Vec<(&'a str, Json<'a>)>),
}

/// Returns the content of a string that has its quotes.
pub(crate) fn decode(quoted: &str) -> Option<Cow<'_, str>> {
    match quoted.contains('\\') {
        true => serde_json::from_str::<String>(quoted).ok().map(Cow::Owned),
        false => Some(Cow::Borrowed(&quoted[1..quoted.len() - 1])),
    }
}

impl<'a> Json<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader { rest: std::str::from_utf8(bytes).ok()?, values: 0 };
        let value = reader.value(0)?;
        reader.peek().is_none().then_some(value)
    }

    pub fn text(&self) -> Option<Cow<'a, str>> {
        if let Self::Text(quoted) = self { decode(quoted) } else { None }
    }

    /// Returns true for `null`, `false`, and an empty list.
    pub fn is_off(&self) -> bool {
        matches!(self, Self::Word("null" | "false")) || matches!(self, Self::List(items) if items.is_empty())
    }

    /// Google's servers take a single value in place of a list.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }
}

struct Reader<'a> {
    rest: &'a str,
    values: usize,
}

impl<'a> Reader<'a> {
    fn peek(&mut self) -> Option<u8> {
        let spaces = self.rest.bytes().take_while(|byte| b" \t\r\n".contains(byte)).count();
        self.take(spaces);
        self.rest.bytes().next()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn skip(&mut self, sign: u8) -> bool {
        self.peek() == Some(sign) && !self.take(1).is_empty()
    }

    fn value(&mut self, depth: usize) -> Option<Json<'a>> {
        self.values += 1;
        if depth > DEEPEST || self.values > MOST_VALUES {
            return None;
        }
        match self.peek()? {
            b'"' => self.string().map(Json::Text),
            b'[' => self.several(b']', |reader| reader.value(depth + 1)).map(Json::List),
            b'{' => self.several(b'}', |reader| reader.field(depth + 1)).map(Json::Map),
            _ => {
                let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                let word = self.take(self.rest.bytes().take_while(is_part).count());
                let is_number = || word.parse::<serde_json::Number>().is_ok();
                (matches!(word, "true" | "false" | "null") || is_number()).then_some(Json::Word(word))
            }
        }
    }

    fn field(&mut self, depth: usize) -> Option<(&'a str, Json<'a>)> {
        let key = self.string()?;
        self.skip(b':').then(|| Some((key, self.value(depth)?)))?
    }

    fn several<T>(&mut self, end: u8, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.take(1);
        let mut items = Vec::new();
        while !self.skip(end) {
            if !items.is_empty() && !self.skip(b',') {
                return None;
            }
            items.push(read(self)?);
        }
        Some(items)
    }

    /// A string ends at the first quote that follows an even number of backslashes.
    fn string(&mut self) -> Option<&'a str> {
        self.peek().filter(|first| *first == b'"')?;
        let inner = &self.rest.as_bytes()[1..];
        let is_end = |at: &usize| inner[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0;
        let end = memchr::memchr_iter(b'"', inner).find(is_end)?;
        Some(self.take(end + 2))
    }
}
