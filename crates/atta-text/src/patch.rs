//! One file's part of a change, as a reader is shown it.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE};

/// The detector is slow, so it reads only this much from the first byte that is not ASCII.
const SAMPLE_BYTES: usize = 32 << 10;
/// This escape sequence begins Japanese text in ISO-2022-JP, whose bytes are all ASCII.
const TO_JAPANESE: &str = "\x1b$B";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FilePatch {
    pub path: String,
    /// The patch as git prints it, with its header.
    pub text: String,
    /// A tool writes the file, and not a person.
    pub is_generated: bool,
    /// The file's encodings before and after the change, unless both are UTF-8.
    pub encodings: Option<[&'static str; 2]>,
}

impl FilePatch {
    /// Counts the lines that were added, and those that were removed.
    pub fn counts(&self) -> [usize; 2] {
        let lines = || self.text.lines().skip_while(|line| !line.starts_with("@@"));
        ['+', '-'].map(|sign| lines().filter(|line| line.starts_with(sign)).count())
    }
}

/// Returns true if the bytes read right as UTF-8.
pub fn is_plain(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(TO_JAPANESE) && !text.contains('\0'))
}

/// Decodes a source file by the best guess, and names its encoding. Returns `None` for a binary file.
///
/// A wrong guess only garbles what a reader sees, so this knows more encodings than [`crate::decode`].
pub fn legible(bytes: &[u8], declared: Option<&str>) -> Option<(String, &'static str)> {
    let declared = declared.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let fits = |encoding: &&'static Encoding| !encoding.decode(bytes).2;
    let encoding = match Encoding::for_bom(bytes) {
        Some((marked, _)) => marked,
        None if is_plain(bytes) => UTF_8,
        None if bytes.contains(&0) => unmarked_utf_16(bytes)?,
        None if bytes.is_ascii() => ISO_2022_JP,
        None => declared.filter(|encoding| encoding.is_ascii_compatible()).filter(fits).unwrap_or_else(|| guess(bytes)),
    };
    let text = encoding.decode(bytes).0;
    (!text.contains('\0')).then(|| (text.into_owned(), encoding.name()))
}

/// Source code is largely ASCII, so many of its bytes in UTF-16 are zero.
fn unmarked_utf_16(bytes: &[u8]) -> Option<&'static Encoding> {
    let is_text = |encoding: &&'static Encoding| {
        encoding.decode_without_bom_handling_and_without_replacement(bytes).is_some_and(|text| {
            text.chars().filter(char::is_ascii).count() * 4 >= text.chars().count()
                && text.chars().all(|c| !c.is_control() || c.is_ascii_whitespace())
        })
    };
    [UTF_16LE, UTF_16BE].into_iter().find(is_text)
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES)];
    let lossy = String::from_utf8_lossy(sample);
    // A UTF-8 file with a few damaged bytes would otherwise be taken for another encoding.
    if lossy.chars().filter(|c| !c.is_ascii()).count() > 4 * lossy.matches(char::REPLACEMENT_CHARACTER).count() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{EUC_JP, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    const JAPANESE: &str = "-- 請求書の見出しを返す\nSELECT '税込価格' AS label;\n";

    #[test]
    fn source_files_are_read_in_their_own_encodings() {
        for (encoding, text) in [
            (UTF_8, JAPANESE),
            (SHIFT_JIS, JAPANESE),
            (EUC_JP, JAPANESE),
            (ISO_2022_JP, JAPANESE),
            (WINDOWS_1252, "# Größe der Straße für Müller\n"),
            (WINDOWS_1251, "# Возвращает заголовок счёта\n"),
            (GBK, "# 返回发票的标题，包括税后价格\n"),
            (EUC_KR, "# 청구서의 제목을 반환합니다\n"),
        ] {
            assert_eq!(legible(&encoding.encode(text).0, None), Some((text.to_owned(), encoding.name())));
        }
        for mark in ["", "\u{feff}"] {
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes = Vec::from_iter(format!("{mark}{JAPANESE}").encode_utf16().flat_map(to_bytes));
                assert_eq!(legible(&bytes, None).unwrap().0, JAPANESE);
            }
        }
    }

    #[test]
    fn a_declared_encoding_counts_unless_the_file_is_utf_8_or_binary() {
        assert_eq!(legible(b"\xa4 1", Some("iso-8859-15")).unwrap().0, "€ 1");
        assert_eq!(legible(JAPANESE.as_bytes(), Some("shift_jis")).unwrap().0, JAPANESE);
        assert_eq!(legible(&[JAPANESE.as_bytes(), b"\xff"].concat(), None).unwrap().1, "UTF-8");
        assert_eq!(legible(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", Some("shift_jis")), None);
    }
}
