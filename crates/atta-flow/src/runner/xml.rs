//! A lenient XML reader. Runners copy test output into their reports, including characters that XML forbids.

use std::borrow::Cow;
use std::io::{Read, Seek};

use atta_text::{NotText, TextReader, english};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use regex::Captures;

atta_text::patterns! {
    flags "m";
    DECLARED = r#"(?-u)\A\s*<\?xml\s[\w\s=."']*?encoding\s*=\s*["']([\w.:-]+)["']"#;
    REFERENCE = r"(?-u)&(#x|#|)(\w+);";
}

/// No runner writes nearly so many on one element.
const MOST_ATTRIBUTES: usize = 100;

/// An element. It has only the text and the children that its reader has chosen to keep.
pub struct Element {
    tag: String,
    attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

pub enum Token<'a> {
    Open(Element),
    Text(Cow<'a, str>),
    Close,
}

/// What is known about a document's encoding once it has been read.
pub struct Decoding {
    /// This is true if some bytes were invalid in the encoding. They were replaced with U+FFFD.
    pub damaged: bool,
    pub encoding: &'static str,
}

/// Passes each token to `take`, with the number of elements that were open before it. There may be several roots,
/// because a command may append one report to another.
pub fn scan(
    mut xml: impl Read + Seek,
    mut take: impl FnMut(Token, usize) -> Result<(), String>,
) -> Result<Decoding, String> {
    let mut head = Vec::new();
    let read = xml.rewind().and_then(|()| (&mut xml).take(200).read_to_end(&mut head));
    read.map_err(|error| NotText::explain(&error))?;
    let text = TextReader::lossy(head.as_slice().chain(xml), Some(encoding_of(&head)?));
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(text), Vec::new());
    reader.config_mut().allow_dangling_amp = true;
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut has_elements) = (Vec::new(), false);
    loop {
        buffer.clear();
        let level = open.len();
        let token = match reader.read_event_into(&mut buffer).map_err(|error| error.to_string())? {
            Event::Start(start) => {
                let element = Element::new(&start)?;
                has_elements = true;
                open.push(element.tag.clone());
                Token::Open(element)
            }
            Event::End(_) => open.pop().map(|_| Token::Close).ok_or_else(|| english!("junit.not_open"))?,
            Event::Text(text) => Token::Text(text.into_inner()),
            Event::CData(text) => Token::Text(text.into_inner()),
            Event::GeneralRef(name) => Token::Text(unescape(&format!("&{};", name.into_inner())).into_owned().into()),
            Event::Eof => break,
            // A DOCTYPE is skipped like all other events, so its entities are never expanded.
            _ => continue,
        };
        take(token, level)?;
    }
    match open.last() {
        Some(tag) => Err(english!("junit.cut_off", tag)),
        None if !has_elements => Err(english!("junit.no_xml")),
        None => Ok(Decoding { damaged: reader.get_ref().is_malformed(), encoding: reader.get_ref().encoding().name() }),
    }
}

impl Element {
    fn new(start: &BytesStart) -> Result<Self, String> {
        let mut attributes = Vec::new();
        for attribute in start.attributes().with_checks(false).take(MOST_ATTRIBUTES) {
            let attribute = attribute.map_err(|error| error.to_string())?;
            let value = attribute.value.replace("\r\n", " ").replace(['\t', '\n', '\r'], " ");
            attributes.push((attribute.key.into_inner().to_owned(), unescape(&value).into_owned()));
        }
        let tag = start.local_name().into_inner().to_owned();
        Ok(Self { tag, attributes, text: String::new(), children: Vec::new() })
    }

    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// A missing attribute reads as an empty one.
    pub fn attribute(&self, key: &str) -> &str {
        self.attributes.iter().find(|(known, _)| known == key).map_or("", |(_, value)| value)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.attributes.iter().map(|(key, _)| key.as_str())
    }

    pub fn child(&self, tag: &str) -> Option<&Element> {
        self.children.iter().find(|child| child.tag() == tag)
    }
}

/// Returns the encoding in the XML declaration. A byte-order mark overrides it when the bytes are decoded.
fn encoding_of(bytes: &[u8]) -> Result<&'static Encoding, String> {
    let head = String::from_utf8_lossy(bytes);
    match (bytes, DECLARED.captures(&head)) {
        ([b'<', 0, ..], _) => Ok(UTF_16LE),
        ([0, b'<', ..], _) => Ok(UTF_16BE),
        (_, None) => Ok(UTF_8),
        (_, Some(declared)) => {
            // Python declares its own names for some encodings.
            let label = match declared[1].to_ascii_lowercase().replace(['_', '-'], "").as_str() {
                "cp932" => "windows-31j",
                "eucjp" => "euc-jp",
                "latin1" => "latin1",
                _ => &declared[1],
            };
            // If the declaration is readable as ASCII, the file is not UTF-16, whatever it declares.
            Encoding::for_label_no_replacement(label.as_bytes())
                .map(Encoding::output_encoding)
                .ok_or_else(|| english!("junit.unknown_encoding", declared = &declared[1]))
        }
    }
}

/// Resolves references, and leaves unknown ones unchanged. The library's function would reject `&#0;` and unknown
/// entities.
fn unescape(text: &str) -> Cow<'_, str> {
    REFERENCE.replace_all(text, |found: &Captures| {
        let character = |radix| u32::from_str_radix(&found[2], radix).ok().and_then(char::from_u32).map(String::from);
        let resolved = match &found[1] {
            "#x" => character(16),
            "#" => character(10),
            _ => resolve_predefined_entity(&found[2]).map(str::to_owned),
        };
        resolved.unwrap_or_else(|| found[0].to_owned())
    })
}
