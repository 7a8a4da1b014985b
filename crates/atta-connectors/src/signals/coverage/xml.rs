//! Reads Cobertura and JaCoCo, one element at a time.

use std::io::Read;

use atta_text::{NotText, TextReader, english};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Error, Reader, XmlVersion};

use super::Coverage;
use crate::signals::Format;

const MOST_LEVELS: usize = 1000;
/// Of a source folder, no more than this is kept.
const SOURCE_BYTES: usize = 16 << 10;

/// An element that is open.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    Coverage,
    Sources,
    Source,
    /// These have the file's number. A method repeats its class's lines, so only the class's own list counts.
    Class(usize),
    Lines(usize),
    /// JaCoCo's root, or a group in it.
    Report,
    Package,
    SourceFile(usize),
    Other,
}

pub fn read(text: TextReader<impl Read>, coverage: &mut Coverage) -> Result<Format, String> {
    let (mut reader, mut buffer) = (Reader::from_reader(text), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut source, mut package, mut format) = (Vec::new(), String::new(), String::new(), None);
    loop {
        buffer.clear();
        let line = reader.get_ref().line();
        let (bad, cut_short) = (|error: &dyn ToString| bad_xml(line, error), || english!("signal.xml_cut_short", line));
        let content = match reader.read_event_into(&mut buffer) {
            Err(Error::Io(error)) => return Err(NotText::explain(&error)),
            Err(Error::Syntax(_)) if reader.get_ref().is_at_end() => return Err(cut_short()),
            Err(error) => return Err(bad(&error)),
            Ok(Event::Start(_)) if open.len() == MOST_LEVELS => {
                return Err(english!("signal.xml_too_deep", line, most = MOST_LEVELS));
            }
            Ok(Event::Start(start)) => {
                let entered = enter(&start, open.last().copied(), line, &mut package, coverage)?;
                if entered == Open::Package {
                    format = Some(Format::Jacoco);
                } else if open == [Open::Coverage] && start.local_name().into_inner() == "packages" {
                    format = Some(Format::Cobertura);
                }
                open.push(entered);
                continue;
            }
            Ok(Event::End(_)) => {
                if open.pop() == Some(Open::Source) {
                    coverage.add_source(&std::mem::take(&mut source));
                }
                continue;
            }
            Ok(Event::DocType(text)) if text.contains("<!ENTITY") => return Err(english!("signal.xml_entities")),
            Ok(Event::Eof) if !open.is_empty() => return Err(cut_short()),
            Ok(Event::Eof) => return format.ok_or_else(|| english!("signal.not_cobertura")),
            _ if open.last() != Some(&Open::Source) => continue,
            Ok(Event::Text(text)) => text.into_inner(),
            Ok(Event::CData(text)) => text.into_inner(),
            Ok(Event::GeneralRef(name)) => {
                unescape(&format!("&{};", name.into_inner())).map_err(|error| bad(&error))?.into_owned().into()
            }
            Ok(_) => continue,
        };
        source += crate::cut(&content, SOURCE_BYTES.saturating_sub(source.len()));
    }
}

fn bad_xml(line: usize, error: &dyn ToString) -> String {
    english!("signal.bad_xml", line, error = crate::cut(&error.to_string(), SOURCE_BYTES))
}

/// `package` is the folder of the JaCoCo package that was entered last.
fn enter(
    start: &BytesStart,
    parent: Option<Open>,
    line: usize,
    package: &mut String,
    coverage: &mut Coverage,
) -> Result<Open, String> {
    let attribute = |name: &str| {
        let found = start.try_get_attribute(name).map_err(|error| bad_xml(line, &error))?;
        let value = found.map(|found| found.normalized_value(XmlVersion::Implicit1_0));
        value.transpose().map_err(|error| bad_xml(line, &error))
    };
    let bad = |cause: String| format!("line {line}: {cause}");
    Ok(match (parent, start.local_name().into_inner()) {
        (None, "coverage") => Open::Coverage,
        (None, "report") | (Some(Open::Report), "group") => Open::Report,
        (None, _) => return Err(english!("signal.not_cobertura")),
        (Some(Open::Coverage), "sources") => Open::Sources,
        (Some(Open::Sources), "source") => Open::Source,
        (Some(Open::Report), "package") => {
            crate::cut(&attribute("name")?.unwrap_or_default(), SOURCE_BYTES).clone_into(package);
            Open::Package
        }
        (Some(Open::Package), "sourcefile") => {
            let name = attribute("name")?.filter(|name| !name.is_empty());
            let name = name.ok_or_else(|| bad(english!("signal.jacoco_no_name")))?;
            Open::SourceFile(coverage.file(format!("{package}/{name}").trim_start_matches('/'))?)
        }
        (Some(Open::SourceFile(file)), "line") => {
            let recorded = coverage.record(file, attribute("nr")?.as_deref(), attribute("ci")?.as_deref());
            recorded.map(|()| Open::Other).ok_or_else(|| bad(english!("signal.jacoco_bad_line")))?
        }
        (Some(Open::Package), _) => Open::Other,
        (_, "class") => {
            let path = attribute("filename")?.filter(|path| !path.is_empty());
            Open::Class(coverage.file(&path.ok_or_else(|| bad(english!("signal.cobertura_no_file")))?)?)
        }
        (Some(Open::Class(file)), "lines") => Open::Lines(file),
        (Some(Open::Lines(file)), "line") => {
            let recorded = coverage.record(file, attribute("number")?.as_deref(), attribute("hits")?.as_deref());
            recorded.map(|()| Open::Other).ok_or_else(|| bad(english!("signal.cobertura_bad_line")))?
        }
        (Some(_), _) => Open::Other,
    })
}
