//! Decodes a stream of bytes in pieces. It gives the same text as [`crate::Decoded`] gives for the whole.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, Encoding, UTF_8};
use memchr::{memchr, memchr_iter};

use crate::decode::{NotText, detect, normalised};

const PIECE_BYTES: usize = 64 << 10;
/// The detector judges a character also by the ASCII just before it.
const CONTEXT_BYTES: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Lossy,
    Exact,
    Normalised,
}

/// Gives UTF-8 without a byte-order mark.
pub struct TextReader<R> {
    input: R,
    mode: Mode,
    declared: Option<&'static Encoding>,
    /// All encodings that can be detected agree on ASCII, so this is chosen at the first other byte.
    decoder: Option<Decoder>,
    undecoded: Vec<u8>,
    text: String,
    at: usize,
    line: usize,
    started: bool,
    ended: bool,
    after_return: bool,
    malformed: bool,
}

impl<R: Read> TextReader<R> {
    /// Fails with a [`NotText`] at the first bytes that are not text. Line ends are kept.
    pub fn exact(input: R) -> Self {
        Self { mode: Mode::Exact, ..Self::lossy(input, None) }
    }

    /// Works as [`crate::decode`] does.
    pub fn normalised(input: R) -> Self {
        Self { mode: Mode::Normalised, ..Self::lossy(input, None) }
    }

    /// Replaces each malformed sequence with U+FFFD. A byte-order mark overrides `declared`.
    pub fn lossy(input: R, declared: Option<&'static Encoding>) -> Self {
        Self {
            input,
            mode: Mode::Lossy,
            declared,
            decoder: None,
            undecoded: Vec::new(),
            text: String::new(),
            at: 0,
            line: 1,
            started: false,
            ended: false,
            after_return: false,
            malformed: false,
        }
    }

    /// Returns the number of the line that the next byte is on.
    pub fn line(&self) -> usize {
        self.line
    }

    pub fn is_at_end(&self) -> bool {
        self.ended && self.at == self.text.len()
    }

    pub fn is_malformed(&self) -> bool {
        self.malformed
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.as_ref().map_or(UTF_8, Decoder::encoding)
    }

    fn decode_piece(&mut self) -> io::Result<()> {
        let wanted = PIECE_BYTES - self.undecoded.len();
        let is_last = (&mut self.input).take(wanted as u64).read_to_end(&mut self.undecoded)? < wanted;
        if !std::mem::replace(&mut self.started, true) {
            let marked = Encoding::for_bom(&self.undecoded).map(|(encoding, _)| encoding);
            self.decoder = marked.or(self.declared).map(Encoding::new_decoder_with_bom_removal);
        }
        self.text.clear();
        self.at = 0;
        let ascii = Encoding::ascii_valid_up_to(&self.undecoded);
        if self.decoder.is_none() && ascii > CONTEXT_BYTES {
            self.text += &String::from_utf8_lossy(&self.undecoded[..ascii - CONTEXT_BYTES]);
            self.undecoded.drain(..ascii - CONTEXT_BYTES);
        } else {
            let decoder =
                self.decoder.get_or_insert_with(|| detect(&self.undecoded).new_decoder_without_bom_handling());
            self.text.reserve(decoder.max_utf8_buffer_length(self.undecoded.len()).unwrap_or_default());
            self.malformed |= decoder.decode_to_string(&self.undecoded, &mut self.text, is_last).2;
            self.undecoded.clear();
            self.ended = is_last;
        }
        if self.mode == Mode::Normalised && !self.text.is_empty() {
            // The two bytes of a CRLF may be in two pieces.
            let is_split = std::mem::replace(&mut self.after_return, self.text.ends_with('\r'));
            self.at = usize::from(is_split && self.text.starts_with('\n'));
            self.text = normalised(std::mem::take(&mut self.text).into());
        }
        self.check().map_err(|cause| {
            self.text.clear();
            self.at = 0;
            io::Error::new(io::ErrorKind::InvalidData, cause)
        })
    }

    fn check(&self) -> Result<(), NotText> {
        if self.mode == Mode::Lossy {
            return Ok(());
        }
        if memchr(0, self.text.as_bytes()).is_some() {
            return Err(NotText::Binary);
        }
        match self.malformed {
            true => Err(NotText::malformed(&self.text[self.at..], self.line, self.encoding())),
            false => Ok(()),
        }
    }
}

impl<R: Read> BufRead for TextReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.at == self.text.len() && !self.ended {
            self.decode_piece()?;
        }
        Ok(&self.text.as_bytes()[self.at..])
    }

    fn consume(&mut self, bytes: usize) {
        self.line += memchr_iter(b'\n', &self.text.as_bytes()[self.at..self.at + bytes]).count();
        self.at += bytes;
    }
}

impl<R: Read> Read for TextReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(into)?;
        self.consume(bytes);
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode;
    use crate::decode::tests::saved;

    fn streamed(bytes: &[u8]) -> Result<String, NotText> {
        let mut text = String::new();
        let read = TextReader::normalised(bytes).read_to_string(&mut text);
        read.map(|_| text).map_err(|error| NotText::of(&error).unwrap().clone())
    }

    #[test]
    fn a_stream_reads_as_the_whole_does_wherever_its_pieces_end() {
        let japanese = "\r\n注文を新しい順に並べる。".repeat(4000);
        let long = (0..7).map(|less| "a".repeat(PIECE_BYTES - less) + &japanese);
        for text in long.chain(["", "a", "\r\n", "レジ"].map(str::to_owned)) {
            for bytes in saved(&text) {
                assert_eq!(streamed(&bytes), decode(&bytes));
            }
        }
        for damage in [&b"\xe5\x85\n"[..], b"\xe5", b"\0"] {
            let bytes = [japanese.as_bytes(), damage].concat();
            assert_eq!(streamed(&bytes).unwrap_err(), decode(&bytes).unwrap_err());
        }
    }
}
