//! Reads a report in JSON. It may hold one value, several in a row, or Sentry envelopes with events.

use std::io::Read;

use atta_screen::secrets::Secrets;
use atta_text::{JsonMistake, JsonReader, english};
use serde_json::{Map, Value};

use super::found::Found;
use super::{Format, alertmanager, sarif, sentry};
use crate::json::Lenient;

/// The limit for one event, issue or alert. It is twice what Sentry allows an event.
const ITEM_BYTES: usize = 2 << 20;

/// `open` gives the report in UTF-8, from its start.
pub fn read<R: Read>(
    open: impl Fn() -> R,
    format: Option<Format>,
    secrets: &Secrets,
    found: &mut Found,
) -> Result<Format, String> {
    let [json, behind] = [open(), open()].map(JsonReader::new);
    let mut documents = Documents { json, behind, format, secrets, found, enveloped: false, is_first: true };
    while documents.json.peek()?.is_some() {
        documents.next()?;
    }
    documents.format.ok_or_else(|| english!("signal.unknown_format"))
}

/// Returns true if the bytes start with an envelope's header in UTF-8.
pub fn is_enveloped(bytes: impl Read) -> bool {
    let mut json = JsonReader::new(bytes);
    json.value(64 << 10).is_ok_and(|value| heads_envelope(&value)) && json.peek().is_ok_and(|next| next.is_some())
}

fn heads_envelope(value: &Value) -> bool {
    let only_header = |key: &String| matches!(key.as_str(), "event_id" | "sdk" | "trace");
    value.as_object().is_some_and(|fields| {
        fields.contains_key("sent_at") || fields.contains_key("dsn") || fields.keys().all(only_header)
    })
}

struct Documents<'a, 'b, R> {
    json: JsonReader<R>,
    /// This reads a list a second time, if its items depend on fields that may come after it.
    behind: JsonReader<R>,
    /// Unless it is given, the first document decides this.
    format: Option<Format>,
    secrets: &'a Secrets,
    found: &'a mut Found<'b>,
    enveloped: bool,
    is_first: bool,
}

enum Mistake {
    /// This names its own line.
    Json(JsonMistake),
    Content(String),
}

impl From<JsonMistake> for Mistake {
    fn from(mistake: JsonMistake) -> Self {
        Self::Json(mistake)
    }
}

impl From<String> for Mistake {
    fn from(cause: String) -> Self {
        Self::Content(cause)
    }
}

/// A document, without the lists that may be long.
#[derive(Default)]
struct Outline {
    fields: Map<String, Value>,
    is_too_large: bool,
    /// Where the value of `alerts` starts.
    alerts: Option<usize>,
    /// The outcome of reading `runs`, which says whether it was a list.
    runs: Option<bool>,
}

impl<R: Read> Documents<'_, '_, R> {
    fn next(&mut self) -> Result<(), String> {
        let line = self.json.line();
        let value = match self.json.peek()? {
            Some(b'{') if !self.enveloped => match self.object(line)? {
                Some(value) => value,
                None => return Ok(()),
            },
            Some(b'[') => return self.list(line),
            _ => self.json.value(ITEM_BYTES)?,
        };
        if self.enveloped && value["type"].is_string() && value.get("event_id").is_none() {
            return self.envelope_item(line, &value);
        }
        if heads_envelope(&value) && self.json.peek()?.is_some() {
            self.enveloped = true;
            return match *self.format.get_or_insert(Format::Sentry) {
                Format::Sentry => Ok(()),
                Format::Sarif
                | Format::Alertmanager
                | Format::Lcov
                | Format::Cobertura
                | Format::Jacoco
                | Format::Go => Err(english!("signal.unexpected_envelope")),
            };
        }
        self.document(line, value)
    }

    fn document(&mut self, line: usize, mut value: Value) -> Result<(), String> {
        self.secrets.mask_json(&mut value);
        let findings = expect_sentry(&mut self.format, Some(&value)).and_then(|()| sentry::read(&value));
        let added = findings.and_then(|findings| findings.into_iter().try_for_each(|one| self.found.add(one)));
        // A file of one document needs no line.
        self.is_first &= !self.json.peek().is_ok_and(|next| next.is_some()) || self.format.is_none();
        self.placed(line, added)
    }

    /// Adds the line to an error, unless this is the first document.
    fn placed(&mut self, line: usize, outcome: Result<(), impl Into<Mistake>>) -> Result<(), String> {
        let is_first = std::mem::replace(&mut self.is_first, false);
        outcome.map_err(|mistake| match mistake.into() {
            Mistake::Json(mistake) => mistake.into(),
            Mistake::Content(cause) if is_first => cause,
            Mistake::Content(cause) => format!("line {line}: {cause}"),
        })
    }

    /// Reads a SARIF log or a group of alerts. It returns any other object.
    fn object(&mut self, line: usize) -> Result<Option<Value>, String> {
        let mut outline = match self.outline() {
            Ok(outline) => outline,
            Err(cause) => return self.placed(line, Err(cause)).map(|()| None),
        };
        let read = match (outline.runs, outline.alerts) {
            (Some(is_list), _) => sarif::check_version(&outline.fields)
                .and_then(|()| if is_list { Ok(()) } else { Err(english!("signal.no_runs")) }),
            (None, Some(start)) => self.alerts(start, &outline.fields.remove("status").unwrap_or_default()),
            (None, None) if outline.is_too_large => {
                return Err(JsonMistake::TooLarge { line, limit: ITEM_BYTES }.into());
            }
            (None, None) => return Ok(Some(outline.fields.into())),
        };
        self.placed(line, read).map(|()| None)
    }

    fn outline(&mut self) -> Result<Outline, Mistake> {
        let Self { json, behind, format, secrets, found, .. } = self;
        let (mut outline, mut bytes) = (Outline::default(), 0);
        json.fields(|json, name| {
            json.peek()?;
            let start = json.offset();
            match name.as_str() {
                "runs" if *format.get_or_insert(Format::Sarif) == Format::Sarif => {
                    sarif::check_version(&outline.fields)?;
                    outline.runs = Some(sarif::read_runs(json, behind, secrets, found)?);
                }
                "runs" => return Err(Mistake::Content(english!("signal.other_format"))),
                "alerts" if *format.get_or_insert(Format::Alertmanager) == Format::Alertmanager => {
                    outline.alerts = Some(start);
                    json.items(|json, _| json.skip())?;
                }
                _ if outline.is_too_large => json.skip()?,
                _ => match json.value(ITEM_BYTES.saturating_sub(bytes)) {
                    Err(JsonMistake::TooLarge { .. }) => outline.is_too_large = json.skip().map(|()| true)?,
                    value => {
                        bytes += name.len() + json.offset() - start;
                        outline.fields.insert(name, value?);
                    }
                },
            }
            Ok(())
        })?;
        Ok(outline)
    }

    fn alerts(&mut self, start: usize, status: &Value) -> Result<(), String> {
        self.behind.pass_bytes(start - self.behind.offset())?;
        let is_list = self.behind.items(|json, number| {
            let mut alert = json.value(ITEM_BYTES)?;
            self.secrets.mask_json(&mut alert);
            let firing =
                alertmanager::read(&alert, status.text()).map_err(|cause| format!("alert {number}: {cause}"))?;
            firing.map_or(Ok(()), |finding| self.found.add(finding))
        })?;
        if is_list { Ok(()) } else { Err(english!("signal.no_alerts")) }
    }

    /// Only Sentry's API writes a list.
    fn list(&mut self, line: usize) -> Result<(), String> {
        let read = self.json.items(|json, number| {
            let mut item = json.value(ITEM_BYTES)?;
            self.secrets.mask_json(&mut item);
            expect_sentry(&mut self.format, Some(&item))?;
            let findings = sentry::read(&item).map_err(|cause| format!("item {number}: {cause}"))?;
            findings.into_iter().try_for_each(|finding| self.found.add(finding)).map_err(Mistake::Content)
        });
        let read = read.and_then(|_| Ok(expect_sentry(&mut self.format, None)?));
        self.placed(line, read)
    }

    fn envelope_item(&mut self, line: usize, header: &Value) -> Result<(), String> {
        if header["type"] == "event" {
            // A JSON value ends by itself, so a missing or wrong `length` does no harm.
            self.json.peek()?.ok_or_else(|| english!("signal.item_without_event", line))?;
            let (line, event) = (self.json.line(), self.json.value(ITEM_BYTES)?);
            return self.document(line, event);
        }
        let length = header["length"].as_u64();
        if matches!(header["type"].text(), "transaction" | "span")
            && length.is_none_or(|length| (1..=ITEM_BYTES as u64).contains(&length))
        {
            let mut event: Value = self.json.value(ITEM_BYTES)?;
            self.secrets.mask_json(&mut event);
            let read = if header["type"] == "span" { sentry::traces::of_spans } else { sentry::traces::of_transaction };
            return read(&event).into_iter().try_for_each(|one| self.found.add(one));
        }
        self.json.pass_line()?;
        // Only an attachment can begin with white space, or be empty.
        if header["type"].text() != "attachment" && length != Some(0) {
            self.json.peek()?;
        }
        if !self.json.pass_bytes(usize::try_from(length.unwrap_or(0)).unwrap_or(usize::MAX))? {
            return Err(english!("signal.item_cut_short", line));
        }
        Ok(self.json.pass_line()?)
    }
}

/// A document that has neither `runs` nor `alerts` can only be Sentry's.
fn expect_sentry(format: &mut Option<Format>, first: Option<&Value>) -> Result<(), String> {
    if format.is_none() && !first.is_none_or(sentry::recognises) {
        return Err(english!("signal.unknown_format"));
    }
    match format.get_or_insert(Format::Sentry) {
        Format::Sentry => Ok(()),
        Format::Sarif => Err(english!("signal.no_runs")),
        Format::Alertmanager => Err(english!("signal.no_alerts")),
        Format::Lcov | Format::Cobertura | Format::Jacoco | Format::Go => Err(english!("signal.other_format")),
    }
}
