//! A lenient XML reader. Runners copy test output into their reports, including characters that XML forbids.

use std::borrow::Cow;

use atta_text::{Decoded, english};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use regex::Captures;

atta_text::patterns! {
    flags "m";
    DECLARED = r#"(?-u)\A\s*<\?xml\s[\w\s=."']*?encoding\s*=\s*["']([\w.:-]+)["']"#;
    REFERENCE = r"(?-u)&(#x|#|)(\w+);";
}

/// An XML document. Its elements are in a flat list in opening order, so deep nesting cannot overflow the stack.
pub struct Document {
    elements: Vec<Stored>,
    /// This is true if some bytes were invalid in the encoding. They were replaced with U+FFFD.
    pub damaged: bool,
    pub encoding: &'static str,
}

struct Stored {
    tag: String,
    attributes: Vec<(String, String)>,
    text: String,
    /// This is the index of the first element after this element's descendants.
    end: usize,
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    document: &'a Document,
    index: usize,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let Decoded { text, encoding, malformed: damaged, .. } = Decoded::new(bytes, Some(encoding_of(bytes)?));
        let mut reader = quick_xml::Reader::from_str(&text);
        reader.config_mut().allow_dangling_amp = true;
        reader.config_mut().expand_empty_elements = true;
        let (mut elements, mut open) = (Vec::<Stored>::new(), Vec::new());
        loop {
            let content = match reader.read_event().map_err(|error| error.to_string())? {
                Event::Start(start) => {
                    open.push(elements.len());
                    elements.push(Stored::new(&start)?);
                    continue;
                }
                Event::End(_) => {
                    let closed = open.pop().ok_or_else(|| english!("junit.not_open"))?;
                    elements[closed].end = elements.len();
                    continue;
                }
                Event::Text(text) => text.into_inner(),
                Event::CData(text) => text.into_inner(),
                Event::GeneralRef(name) => unescape(&format!("&{};", name.into_inner())).into_owned().into(),
                Event::Eof => break,
                // A DOCTYPE is skipped like all other events, so its entities are never expanded.
                _ => continue,
            };
            if let Some(&inner) = open.last() {
                elements[inner].text += &content;
            }
        }
        match open.last() {
            Some(&inner) => Err(english!("junit.cut_off", tag = elements[inner].tag)),
            None if elements.is_empty() => Err(english!("junit.no_xml")),
            None => Ok(Self { elements, damaged, encoding: encoding.name() }),
        }
    }

    /// Returns the root elements. There are several if a command appended one report to another.
    pub fn roots(&self) -> impl Iterator<Item = Element<'_>> {
        self.siblings(0, self.elements.len())
    }

    fn siblings(&self, first: usize, end: usize) -> impl Iterator<Item = Element<'_>> {
        let before_end = move |index: usize| (index < end).then_some(index);
        std::iter::successors(before_end(first), move |&index| before_end(self.elements[index].end))
            .map(|index| Element { document: self, index })
    }
}

impl Stored {
    fn new(start: &BytesStart) -> Result<Self, String> {
        let mut attributes = Vec::new();
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| error.to_string())?;
            let value = attribute.value.replace("\r\n", " ").replace(['\t', '\n', '\r'], " ");
            attributes.push((attribute.key.into_inner().to_owned(), unescape(&value).into_owned()));
        }
        Ok(Self { tag: start.local_name().into_inner().to_owned(), attributes, text: String::new(), end: 0 })
    }
}

impl<'a> Element<'a> {
    fn stored(self) -> &'a Stored {
        &self.document.elements[self.index]
    }

    pub fn tag(self) -> &'a str {
        &self.stored().tag
    }

    pub fn text(self) -> &'a str {
        &self.stored().text
    }

    /// A missing attribute reads as an empty one.
    pub fn attribute(self, key: &str) -> &'a str {
        self.stored().attributes.iter().find(|(known, _)| known == key).map_or("", |(_, value)| value)
    }

    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        self.stored().attributes.iter().map(|(key, _)| key.as_str())
    }

    pub fn child(self, tag: &str) -> Option<Element<'a>> {
        self.children().find(|child| child.tag() == tag)
    }

    pub fn children(self) -> impl Iterator<Item = Element<'a>> {
        self.document.siblings(self.index + 1, self.stored().end)
    }
}

/// Returns the encoding in the XML declaration. A byte-order mark overrides it when the bytes are decoded.
fn encoding_of(bytes: &[u8]) -> Result<&'static Encoding, String> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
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
