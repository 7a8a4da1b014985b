//! Measures the time that the gateway adds before the first byte of a stream.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use atta_gateway::{Auth, Entrance, Provider, Settings};
use atta_net::{Upstream, Variables};
use atta_testbed::{Answer, TestAuthority, TlsServer};
use bytes::Bytes;
use serde_json::json;

use crate::rig::{median, verdict};

const ROUNDS: usize = 201;
const STREAM: &str = "event: message_start\ndata: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":9}}}\n\n\
    event: message_delta\ndata: {\"type\":\"message_delta\",\"usage\":{\"output_tokens\":9}}\n\n";

/// Each turn calls a tool and has about 4 KB of source code as its result.
fn conversation(turns: usize) -> Bytes {
    let source = "    let name = format!(\"{first} {last}\");\n".repeat(90);
    let turn = |number: usize| {
        let call = json!({"type": "tool_use", "id": number, "name": "Read", "input": {"file_path": "src/lib.rs"}});
        let result = json!({"type": "tool_result", "tool_use_id": number, "content": source});
        [json!({"role": "assistant", "content": [call]}), json!({"role": "user", "content": [result]})]
    };
    let messages = Vec::from_iter((0..turns).flat_map(turn));
    json!({"model": "m", "max_tokens": 4096, "stream": true, "messages": messages}).to_string().into()
}

async fn millis_to_first_byte(upstream: &Upstream, url: &str, key: &str, body: &Bytes) -> Result<f64> {
    let request = upstream.client()?.post(format!("{url}/v1/messages")).header("x-api-key", key).body(body.clone());
    let start = Instant::now();
    let mut reply = request.send().await?;
    reply.chunk().await?.context("the reply is empty")?;
    let millis = start.elapsed().as_secs_f64() * 1000.0;
    ensure!(reply.status().is_success(), "the request was refused");
    reply.bytes().await?;
    Ok(millis)
}

pub async fn measure() -> Result<()> {
    let authority = TestAuthority::default();
    let upstream = || Arc::new(Upstream::new(&Variables::new(), &[authority.file().to_owned()]));
    println!("\nTime to a stream's first byte from a model on loopback, over TLS (medians of {ROUNDS}, interleaved)");
    for body in [conversation(8), conversation(200)] {
        let model =
            TlsServer::start(&authority, &[], |_| Answer::text(200, STREAM).with("content-type", "text/event-stream"));
        let (entrance, agent) = (Entrance::open()?, upstream());
        let targets = [(model.url(), "key".to_owned()), (entrance.url(0), entrance.placeholder().to_owned())];
        let providers = vec![Provider::new(&model.url(), Auth::Key("key".into()))?];
        let _gateway = entrance.serve(Settings {
            providers,
            upstream: upstream(),
            budget_usd: Some(1.0),
            price: Box::new(|_| 0.0),
        });
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for ((url, key), times) in targets.iter().zip(&mut times) {
                times.push(millis_to_first_byte(&agent, url, key, &body).await?);
            }
        }
        let [direct, through] = times.map(median);
        println!("  a request of {} KB", body.len() / 1000);
        println!("    direct              {direct:6.2} ms");
        println!("    through the gateway {through:6.2} ms  {:5.2}x", through / direct);
        println!("    added               {:6.2} ms  ({})", through - direct, verdict(through - direct, 2.0));
    }
    Ok(())
}
