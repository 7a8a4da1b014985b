//! Measures how many spans a second the edge takes for each core, and its memory.

use std::io::Write;

use anyhow::{Result, ensure};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, span};
use prost::Message;

use crate::process::{Process, cpu_seconds, with_broker};
use crate::rig::{Rig, least, verdict};

const TOKEN: &str = "a-token-for-the-benchmark";
const REQUESTS: usize = 100;
/// This is about a Collector's default batch.
const SPANS: usize = 8000;

fn attributes(pairs: &[(&str, &str)]) -> Vec<KeyValue> {
    let value = |text: &str| Some(AnyValue { value: Some(any_value::Value::StringValue(text.to_owned())) });
    pairs
        .iter()
        .map(|(key, text)| KeyValue { key: (*key).to_owned(), value: value(text), ..KeyValue::default() })
        .collect()
}

/// Half are requests and half are queries. One in a hundred has an exception, and one in ten a name that never recurs.
fn span(number: usize) -> Span {
    let name: String = (if number % 10 < 1 { number } else { number % 200 })
        .to_string()
        .bytes()
        .map(|digit| char::from(digit + 49))
        .collect();
    let (route, query) = (format!("/api/{name}/:id"), format!("SELECT * FROM {name} WHERE id = {number}"));
    let (kind, own) =
        if number.is_multiple_of(2) { (2, ("http.route", &*route)) } else { (3, ("db.query.text", &*query)) };
    let usual = [
        ("http.request.method", "GET"),
        ("url.scheme", "https"),
        ("server.address", "shop.example"),
        ("user_agent.original", "Mozilla/5.0"),
        own,
    ];
    let frames: String = (0..12)
        .map(|depth| format!("  File \"/code/app/part{depth}.py\", line 7, in step{}\n    call()\n", number % 1100))
        .collect();
    let raised = [("exception.type", "KeyError"), ("exception.stacktrace", &*frames)];
    let exception =
        || span::Event { name: "exception".to_owned(), attributes: attributes(&raised), ..span::Event::default() };
    let events = Vec::from_iter(number.is_multiple_of(100).then(exception));
    let trace_id = (number as u128).to_be_bytes().to_vec();
    Span { trace_id, span_id: vec![1; 8], kind, attributes: attributes(&usual), events, ..Span::default() }
}

fn request(number: usize) -> Result<Vec<u8>> {
    let scope_spans =
        vec![ScopeSpans { spans: (number * SPANS..).take(SPANS).map(span).collect(), ..ScopeSpans::default() }];
    let resource = Some(Resource { attributes: attributes(&[("service.name", "shop")]), ..Resource::default() });
    let resource_spans = vec![ResourceSpans { resource, scope_spans, ..ResourceSpans::default() }];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&ExportTraceServiceRequest { resource_spans }.encode_to_vec())?;
    Ok(gzip.finish()?)
}

fn post(address: &str, body: &[u8]) -> Result<()> {
    let mut socket = std::net::TcpStream::connect(address)?;
    let headers =
        format!("Authorization: Bearer {TOKEN}\r\nContent-Type: application/x-protobuf\r\nContent-Encoding: gzip");
    write!(socket, "POST /webhooks/otlp/v1/traces HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len())?;
    socket.write_all(body)?;
    let reply = std::io::read_to_string(socket)?;
    ensure!(reply.contains(" 200 "), "{reply}");
    Ok(())
}

pub async fn measure() -> Result<()> {
    let mut rig = Rig::of(&[("atta.toml", "webhooks.token_env = 'HOOK'")])?;
    rig.env.push(("HOOK", TOKEN.to_owned()));
    with_broker(rig, async |rig, _| {
        let worker = Process::serve(rig, "engine,edge")?;
        let address = loop {
            let status = rig.atta(&["status"]).unwrap_or_default();
            if let Some(address) = status["workers"][0]["listen"].as_str() {
                break address.to_owned();
            }
        };
        let before = cpu_seconds(worker.0.id())?;
        (0..REQUESTS).try_for_each(|number| post(&address, &request(number)?))?;
        let rate = (REQUESTS * SPANS) as f64 / (cpu_seconds(worker.0.id())? - before);
        let megabytes = worker.peak_megabytes()?;
        println!("\nOTLP: {} spans with gzip", REQUESTS * SPANS);
        println!("  {rate:.0} spans for each second of the edge's processor time  ({})", least(rate, 50_000.0));
        println!("  {megabytes:.0} MB at the peak  ({})", verdict(megabytes, 256.0));
        Ok(())
    })
    .await
}
