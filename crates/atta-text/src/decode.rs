//! Turns the bytes of a file into text. chardetng detects the encoding, and encoding_rs decodes it.

use std::borrow::Cow;
use std::io;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EUC_JP, Encoding, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE};

use crate::english;

/// The detector is slow, so it reads only this much from the first byte that is not ASCII.
const SAMPLE_BYTES: usize = 8 << 10;

/// The reason why bytes are not text. The message reads well after a file's name and a colon.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    #[error("it has NUL bytes, so it is binary, or UTF-16 without a byte-order mark")]
    Binary,
    #[error(
        "line {line} has bytes that are not valid {encoding}, so it is damaged or in an encoding that atta does not read"
    )]
    Malformed { line: usize, encoding: &'static str },
}

impl NotText {
    pub fn hint() -> String {
        english!("text.not_text_hint")
    }

    /// Returns the cause if a [`crate::TextReader`] failed because its bytes are not text.
    pub fn of(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }

    /// Says why a [`crate::TextReader`] failed, and what to do.
    pub fn explain(error: &io::Error) -> String {
        Self::of(error)
            .map_or_else(|| english!("text.cannot_read", error), |cause| format!("{cause}; {}", Self::hint()))
    }

    /// `text` starts on `line`, and has U+FFFD in place of the bad bytes.
    pub(crate) fn malformed(text: &str, line: usize, encoding: &'static Encoding) -> Self {
        let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        Self::Malformed { line: line + before.matches('\n').count(), encoding: encoding.name() }
    }
}

/// A file's text without its byte-order mark. Line ends are as they were.
pub struct Decoded<'a> {
    /// Each malformed sequence is replaced by U+FFFD.
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
    pub malformed: bool,
    byte_order_mark: &'a [u8],
}

impl<'a> Decoded<'a> {
    /// `declared` is for a format that names its own encoding, as XML does. A byte-order mark overrides it.
    pub fn new(bytes: &'a [u8], declared: Option<&'static Encoding>) -> Self {
        let (text, encoding, malformed) = declared.unwrap_or_else(|| detect(bytes)).decode(bytes);
        let byte_order_mark = &bytes[..Encoding::for_bom(bytes).map_or(0, |(_, length)| length)];
        Self { text, encoding, malformed, byte_order_mark }
    }

    /// Fails unless all of the bytes are text.
    pub fn exact(bytes: &'a [u8]) -> Result<Self, NotText> {
        let decoded = Self::new(bytes, None);
        if decoded.text.contains('\0') {
            return Err(NotText::Binary);
        }
        if decoded.malformed {
            return Err(NotText::malformed(&decoded.text, 1, decoded.encoding));
        }
        Ok(decoded)
    }

    /// Encodes text to append to the file. A character that the encoding lacks becomes a reference such as `&#9731;`.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        // encoding_rs does not write UTF-16.
        match self.encoding {
            encoding if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            encoding if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            encoding => encoding.encode(text).0.into_owned(),
        }
    }

    /// Encodes a new content for the file, which keeps its encoding and its byte-order mark.
    pub fn encode_file(&self, text: &str) -> Vec<u8> {
        [self.byte_order_mark, &self.encode(text)].concat()
    }
}

/// Makes every line end LF. It also drops the byte-order marks that joined files have in the middle.
pub(crate) fn normalised(text: Cow<str>) -> String {
    if !text.contains('\r') && !text.contains('\u{feff}') {
        return text.into_owned();
    }
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "")
}

pub(crate) fn detect(bytes: &[u8]) -> &'static Encoding {
    // The detector gives the same answer for valid UTF-8, but takes much longer.
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return UTF_8;
    }
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // The bytes may end in the middle of a character, which must not rule their encoding out.
    detector.feed(sample, false);
    // The detector's other answers, such as windows-1252, fit nearly any bytes. They would hide damage to a UTF-8 file.
    let detected = detector.guess(None, Utf8Detection::Allow);
    if detected == SHIFT_JIS || detected == EUC_JP { detected } else { UTF_8 }
}

/// Reads a file that a person or a tool wrote. Every line end becomes LF.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    Decoded::exact(bytes).map(|decoded| normalised(decoded.text))
}

/// Like [`decode`], but takes a text with a few bad bytes too, such as a log that was cut in mid-character.
pub fn decode_damaged(bytes: &[u8]) -> Result<String, NotText> {
    decode(bytes).or_else(|cause| {
        let text = decode_lossy(bytes);
        let is_mostly_text = text.matches(char::REPLACEMENT_CHARACTER).count() * 100 <= text.chars().count();
        if cause != NotText::Binary && is_mostly_text { Ok(normalised(text)) } else { Err(cause) }
    })
}

/// Reads bytes that must be shown even if they are damaged, such as a program's output. Line ends are kept.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    Decoded::new(bytes, None).text
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn saved(text: &str) -> [Vec<u8>; 6] {
        let marked = format!("\u{feff}{text}");
        [
            text.into(),
            marked.clone().into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            SHIFT_JIS.encode(text).0.into(),
            EUC_JP.encode(text).0.into(),
        ]
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved_and_is_written_back_unchanged() {
        let late = format!("{}\r\n{}", "a".repeat(3 * SAMPLE_BYTES), "注文を新しい順に並べる。".repeat(SAMPLE_BYTES));
        for text in
            ["", "# Sort\r\n", "# 注文を新しい順に並べる\r\n- 同時刻は元の順\r", "Rename the レジ button", &late]
        {
            for bytes in saved(text) {
                assert_eq!(decode(&bytes), Ok(text.replace("\r\n", "\n").replace('\r', "\n")));
                let decoded = Decoded::exact(&bytes).unwrap();
                assert_eq!(decoded.encode_file(&decoded.text), bytes);
            }
        }
        assert_eq!(decode("\u{feff}a\n\u{feff}b\n".as_bytes()).unwrap(), "a\nb\n");
    }

    #[test]
    fn a_log_that_ends_in_mid_character_keeps_its_lines() {
        let lines = "注文の保存に失敗しました\n".repeat(20);
        for mut bytes in saved(&format!("{lines}完了")) {
            bytes.pop();
            assert_eq!(decode_damaged(&bytes), Ok(format!("{lines}完\u{fffd}")));
        }
        assert!(decode_damaged(b"PK\x03\x04\xff\xfe\x80").is_err() && decode_damaged(b"a\0b").is_err());
    }

    #[test]
    fn bytes_that_are_not_text_are_refused_with_the_cause() {
        let malformed = |line| Err(NotText::Malformed { line, encoding: "UTF-8" });
        assert_eq!(decode(b"a\0b\0"), Err(NotText::Binary));
        assert_eq!(decode(b"Title\nM\xfcller's caf\xe9\n"), malformed(2));
        let damaged = ["注文を新しい順に並べる。\n\n同時刻は".as_bytes(), b"\xe5\x85", "の順\n".as_bytes()].concat();
        assert_eq!(decode(&damaged), malformed(3));
        assert_eq!(decode_lossy(&damaged), "注文を新しい順に並べる。\n\n同時刻は\u{fffd}の順\n");
    }
}
