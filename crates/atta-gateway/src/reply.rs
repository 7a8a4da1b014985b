//! Splits a provider's reply into its events. Each is metered and masked, and passed on as soon as it is whole.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use flate2::write::MultiGzDecoder;
use http::{HeaderMap, header};
use serde_json::Value;

use crate::meter::Meter;
use crate::secrets::Secrets;

const LARGEST_EVENT: usize = 64 << 20;
/// A frame of AWS has two lengths and a checksum at its start, and a checksum at its end.
const FRAME_START: usize = 12;
const FRAME_END: usize = 4;

/// These describe the connection or the encoding, or would give the agent a session or another address.
const DROPPED: &[&str] = &[
    "connection",
    "keep-alive",
    "transfer-encoding",
    "content-length",
    "content-encoding",
    "trailer",
    "upgrade",
    "set-cookie",
    "location",
    "alt-svc",
    "proxy-authenticate",
];

pub(crate) fn passed_headers(headers: &HeaderMap, secrets: &Secrets) -> HeaderMap {
    let passed = headers.iter().filter(|(name, value)| {
        !DROPPED.contains(&name.as_str()) && (*name == header::CONTENT_TYPE || !secrets.are_in(value.as_bytes()))
    });
    passed.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The first byte tells the form, because some providers send no content type with a stream.
#[derive(Clone, Copy)]
enum Form {
    Lines,
    AwsFrames,
    Whole,
}

pub(crate) struct Reader {
    pub meter: Meter,
    /// The gateway asked for the usage, so the client may not expect the event that has it.
    pub hides_usage: bool,
    secrets: Secrets,
    gzip: Option<MultiGzDecoder<Vec<u8>>>,
    form: Option<Form>,
    unread: Vec<u8>,
    /// This is what has passed of a reply that is one JSON value.
    whole: Vec<u8>,
}

impl Reader {
    /// The gateway asks for no compression, but a company's gateway may use gzip anyway.
    pub fn new(headers: &HeaderMap, mut meter: Meter, secrets: Secrets) -> Result<Self> {
        let encoding = headers.get(header::CONTENT_ENCODING).filter(|encoding| *encoding != "identity");
        ensure!(encoding.is_none_or(|encoding| encoding == "gzip"), atta_text::english!("gateway.reply_unreadable"));
        meter.read_headers(headers);
        let gzip = encoding.map(|_| MultiGzDecoder::new(Vec::new()));
        Ok(Self { meter, hides_usage: false, secrets, gzip, form: None, unread: Vec::new(), whole: Vec::new() })
    }

    /// Takes the next bytes of the reply, and returns those that the agent may have now.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        let known = self.unread.len();
        match &mut self.gzip {
            Some(gzip) => {
                gzip.write_all(bytes).and_then(|()| gzip.flush())?;
                self.unread.append(gzip.get_mut());
            }
            None => self.unread.extend_from_slice(bytes),
        }
        ensure!(self.unread.len() + self.whole.len() <= LARGEST_EVENT, atta_text::english!("gateway.reply_unreadable"));
        self.form = self.form.or_else(|| {
            self.unread.trim_ascii_start().first().map(|first| match first {
                b'{' | b'[' => Form::Whole,
                0 => Form::AwsFrames,
                _ => Form::Lines,
            })
        });
        match self.form {
            Some(Form::Lines | Form::Whole) => {
                let end = memchr::memrchr(b'\n', &self.unread[known..]).map_or(0, |at| known + at + 1);
                Ok(self.take_lines(end))
            }
            Some(Form::AwsFrames) => self.take_frames(),
            None => Ok(Vec::new()),
        }
    }

    /// Returns the rest, after the reply has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        match self.form {
            Some(Form::Lines) => self.take_lines(self.unread.len()),
            Some(Form::Whole) => {
                let rest = self.take_lines(self.unread.len());
                self.meter.read(&parse(&self.whole));
                rest
            }
            Some(Form::AwsFrames) | None => Vec::new(),
        }
    }

    fn take_lines(&mut self, end: usize) -> Vec<u8> {
        let mut passed = Vec::with_capacity(end);
        for line in self.unread[..end].split_inclusive(|byte| *byte == b'\n') {
            let event = line.strip_prefix(b"data:").map(parse).unwrap_or_default();
            self.meter.read(&event);
            let is_only_usage = event["usage"].is_object() && event["choices"].as_array().is_some_and(Vec::is_empty);
            if !(self.hides_usage && is_only_usage) {
                passed.extend_from_slice(&self.secrets.mask(line));
            }
        }
        let taken = self.unread.drain(..end);
        if matches!(self.form, Some(Form::Whole)) {
            self.whole.extend(taken);
        }
        passed
    }

    fn take_frames(&mut self) -> Result<Vec<u8>> {
        let mut end = 0;
        let length_at = |at: usize| Some(u32::from_be_bytes(*self.unread.get(at..)?.first_chunk()?) as usize);
        while let Some((length, headers)) = length_at(end).zip(length_at(end + 4)) {
            let Some(frame) = self.unread.get(end..end + length) else { break };
            // A masked frame would fail its checksum.
            let payload = frame.get(FRAME_START + headers..length.saturating_sub(FRAME_END));
            let payload = payload.filter(|_| !self.secrets.are_in(frame));
            self.meter.read(&parse(payload.with_context(|| atta_text::english!("gateway.reply_unreadable"))?));
            end += length;
        }
        Ok(self.unread.drain(..end).collect())
    }
}

fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}
