//! Takes secrets out of a registry's answer. An index repeats the token of its path, and some pages show the login.

use std::io::Write;

use atta_net::{Body, BoxError, full};
use atta_text::is_one_of;
use bytes::Bytes;
use flate2::write::GzDecoder;
use futures_util::{StreamExt, stream};
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;

use crate::scrub::Replacer;
use crate::secrets::Placeholders;

const ARCHIVES: &str = "whl zip gz tgz bz2 xz zst jar crate gem nupkg conda";

/// The request must have accepted no encoding but gzip.
pub(crate) fn mask(path: &str, response: Response<Body>, known: &Placeholders) -> Response<Body> {
    let (mut head, body) = response.into_parts();
    for value in head.headers.values_mut() {
        let hidden = value.to_str().map(|text| known.hide(text)).ok().filter(|hidden| *value != *hidden);
        if let Some(hidden) = hidden.and_then(|hidden| HeaderValue::try_from(hidden).ok()) {
            *value = hidden;
        }
    }
    let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase();
    let (kind, is_packed) = (text(header::CONTENT_TYPE), text(header::CONTENT_ENCODING) == "gzip");
    // Some registries give an archive no type, or a wrong one.
    let is_archive = head.status.is_success() && path.rsplit('.').next().is_some_and(|end| is_one_of(end, ARCHIVES));
    if is_archive || !(kind.is_empty() || ["text/", "json", "xml", "yaml"].iter().any(|word| kind.contains(word))) {
        return Response::from_parts(head, body);
    }
    let length = head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::ACCEPT_RANGES);
    // A command could read a secret in pieces that are too small to recognise.
    if head.status == StatusCode::PARTIAL_CONTENT {
        head.status = StatusCode::RANGE_NOT_SATISFIABLE;
        return Response::from_parts(head, full(""));
    } else if hyper::body::Body::is_end_stream(&body) {
        head.headers.extend(length.map(|length| (header::CONTENT_LENGTH, length)));
        return Response::from_parts(head, body);
    } else if is_packed {
        head.headers.remove(header::CONTENT_ENCODING);
    }
    let (mut replacer, mut decoder) = (Replacer::new(known), is_packed.then(|| GzDecoder::new(Vec::new())));
    let pieces = body.into_data_stream().map(Some).chain(stream::iter([None])).map(move |piece| {
        let Some(piece) = piece.transpose()? else { return Ok(Frame::data(Bytes::from(replacer.finish()))) };
        let masked = match &mut decoder {
            Some(decoder) => {
                decoder.write_all(&piece).and_then(|()| decoder.flush())?;
                replacer.push(&std::mem::take(decoder.get_mut()))
            }
            None => replacer.push(&piece),
        };
        Ok::<_, BoxError>(Frame::data(masked.into()))
    });
    Response::from_parts(head, BodyExt::boxed(StreamBody::new(pieces)))
}
