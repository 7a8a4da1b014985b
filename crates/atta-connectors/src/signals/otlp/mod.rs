//! Reads OTLP's traces and logs. It finds exceptions, slow routes and slow queries, and keeps nothing else.

mod reader;
mod stacktrace;
mod tallies;
mod wire;

use std::io::Read;

use atta_text::english;
use flate2::read::MultiGzDecoder;
use parking_lot::Mutex;

use self::reader::Reader;
pub use self::reader::{Slow, Telemetry};
pub use self::tallies::{Receipt, Tallies};
use self::wire::{LogRecord, Span};
use super::{Context, Report};

/// The most bytes of one request, before and after decompression.
pub const LARGEST_REQUEST: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Signal {
    Traces,
    Logs,
}

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub signal: Signal,
    /// Otherwise the body is protobuf.
    pub is_json: bool,
    pub body: &'a [u8],
}

/// Returns the body without its gzip, if it has that. `Ok(Err(..))` says that it is too large.
pub fn unpack(body: &Report, is_gzip: bool) -> Result<Result<Vec<u8>, String>, String> {
    let reader: Box<dyn Read + '_> =
        if is_gzip { Box::new(MultiGzDecoder::new(body.reader())) } else { Box::new(body.reader()) };
    let mut bytes = Vec::new();
    let read = reader.take(LARGEST_REQUEST as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|cause| english!("signal.otlp_malformed", form = "gzip", cause))?;
    let too_large = || english!("signal.otlp_too_large", mib = LARGEST_REQUEST >> 20);
    Ok(Some(bytes).filter(|bytes| bytes.len() <= LARGEST_REQUEST).ok_or_else(too_large))
}

/// `slow` gets a service's name. `receiver` keeps the tallies of different receivers apart.
pub fn read(
    request: Request,
    context: &Context,
    slow: &dyn Fn(&str) -> Slow,
    (tallies, receiver): (&Mutex<Tallies>, &str),
) -> Result<Telemetry, String> {
    let (mut reader, body) = (Reader::new(context, slow, receiver), request.body);
    let read = match (request.signal, request.is_json) {
        (Signal::Traces, false) => wire::read_protobuf::<Span>(body, &mut reader),
        (Signal::Logs, false) => wire::read_protobuf::<LogRecord>(body, &mut reader),
        (Signal::Traces, true) => wire::read_json::<Span>(body, &mut reader).map_err(|error| error.to_string()),
        (Signal::Logs, true) => wire::read_json::<LogRecord>(body, &mut reader).map_err(|error| error.to_string()),
    };
    let form = if request.is_json { "JSON" } else { "protobuf" };
    // A parser's error may quote the body.
    read.map_err(|cause| {
        english!("signal.otlp_malformed", form, cause = crate::cut(&context.secrets.mask(&cause), 200))
    })?;
    Ok(reader.finish(&mut tallies.lock()))
}
