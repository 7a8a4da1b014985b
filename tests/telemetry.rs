//! What the real Prometheus and an OTLP receiver get.

use std::collections::BTreeSet;

use atta_testbed::Inbox;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::Value;

use crate::support::prometheus::Prometheus;
use crate::support::serve::get;
use crate::support::{World, assert_has, id, until};

pub const USAGE: &str =
    r#"say done '"usage":{"model":"m","input":100,"output":50,"cache_read":800,"cache_write":100,"usd":0.25}'"#;

#[test]
fn prometheus_scrapes_a_colony_and_promtool_finds_no_fault() {
    let world = World::new("[checks]\ntest = 'true'");
    world.script("critic", USAGE);
    let workers = [world.serve(&["--groups", "engine,field,edge"]), world.serve(&["--groups", "agents"])];
    let targets = workers.each_ref().map(|worker| world.worker(worker)["listen"].as_str().unwrap().to_owned());
    let Some(prometheus) = Prometheus::scraping(&world, &targets) else { return };
    let run = world.run(0);
    for (query, expected) in [
        ("sum(atta_cost_microdollars_total{role='critic',model='m'})", 250_000.0),
        ("sum(atta_tokens_total{kind='cache_read'})", 800.0),
        ("max(atta_runs{state='done',track='stable'})", 1.0),
        ("sum(atta_attempts_total{kind='role',ending='result'})", 5.0),
        ("sum(atta_review_rounds_sum)", 1.0),
        ("max(atta_workers{group='agents'})", 1.0),
        ("count(atta_broker_bytes{stream='KV_atta_state'} > 0)", 1.0),
    ] {
        until(query, || prometheus.query(query) == [expected]);
    }
    for target in targets {
        let metrics = get(&target, "/metrics").1;
        assert!(
            !metrics.contains(id(&run))
                && metrics.lines().all(|line| line.is_empty() || line.starts_with(['#']) || line.starts_with("atta_"))
        );
        world.put("metrics", metrics);
        world.sh(&format!("'{}' check metrics <../metrics", Prometheus::program("promtool").display()));
    }
}

fn attribute(attributes: &[KeyValue], key: &str) -> String {
    attributes
        .iter()
        .find(|pair| pair.key == key)
        .map(|pair| format!("{:?}", pair.value.clone().unwrap().value.unwrap()))
        .unwrap_or_default()
}

/// Gives each span with its process id.
fn spans(receiver: &Inbox) -> Vec<(String, Span)> {
    let requests = receiver.received().into_iter().inspect(|asked| assert_eq!(asked.path, "/v1/traces"));
    let batches = requests.flat_map(|asked| ExportTraceServiceRequest::decode(&asked.body[..]).unwrap().resource_spans);
    let spans = batches.flat_map(|batch| {
        let process = attribute(&batch.resource.unwrap().attributes, "process.pid");
        batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(move |span| (process.clone(), span))
    });
    spans.collect()
}

#[test]
fn a_run_is_one_trace_across_two_processes_and_logs_name_it() {
    let (mut world, receiver) = (World::new(""), Inbox::start());
    world.script("critic", USAGE);
    world.set("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url());
    world.set("OTEL_BSP_SCHEDULE_DELAY", 100);
    world.set("ATTA_LOG_FORMAT", "json");
    let _workers = [world.serve(&["--groups", "engine,edge"]), world.serve(&["--groups", "agents"])];
    let run = world.run(0);
    let whole = |spans: &[(String, Span)]| {
        let has_parent = |span: &Span| {
            span.name == "run relay" || spans.iter().any(|(_, other)| other.span_id == span.parent_span_id)
        };
        spans.iter().filter(|(_, span)| span.name.starts_with("invoke_agent")).count() == 5
            && spans.iter().all(|(_, span)| has_parent(span))
    };
    until("every span and its parent have come", || whole(&spans(&receiver)));
    let spans = spans(&receiver);
    let (traces, processes): (BTreeSet<_>, BTreeSet<_>) =
        spans.iter().map(|(process, span)| (&span.trace_id, process)).unzip();
    assert_eq!((traces.len(), processes.len()), (1, 2));
    let critic = &spans.iter().find(|(_, span)| span.name == "invoke_agent critic").unwrap().1;
    assert_has(attribute(&critic.attributes, "gen_ai.usage.input_tokens"), "(1000)");
    assert_has(attribute(&critic.attributes, "gen_ai.operation.name"), "invoke_agent");

    let (log, trace) =
        (world.read("serve.log"), critic.trace_id.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let about_it = lines.iter().filter(|line| line["span"]["run"] == id(&run) && line["span"]["trace_id"] == trace);
    assert_eq!(
        about_it.map(|line| line["span"]["name"].as_str().unwrap()).collect::<BTreeSet<_>>(),
        ["decide", "step"].into()
    );
}

#[test]
fn a_collector_that_never_answers_holds_up_neither_a_run_nor_an_exit() {
    let (mut world, deaf) = (World::new("").alone(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    world.set("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", deaf.local_addr().unwrap()));
    world.set("OTEL_EXPORTER_OTLP_TIMEOUT", 86_400_000);
    world.set("OTEL_BSP_SCHEDULE_DELAY", 10);
    let mut worker = world.serve(&[]);
    world.run(0);
    worker.signal(rustix::process::Signal::TERM);
    until("it has ended", || worker.0.try_wait().unwrap().is_some());
}
