//! Each run has one trace. The ids of the trace and of its root span follow from the run's id, so every process knows
//! them.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use atta_bus::RunKey;
use atta_config::{Agent, AgentKind};
use atta_flow::model::{RepoName, RunId};
use atta_flow::run::Run;
use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::{Order, Report, State, Usage, digest};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanId, Status, TraceId, Tracer};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator, SdkTracerProvider};
use tracing::{Span, error_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

const HEADER: &str = "traceparent";

thread_local! {
    /// This holds the ids while a run's root span is being created.
    static ROOT: Cell<Option<(TraceId, SpanId)>> = const { Cell::new(None) };
}

#[derive(Debug, Default)]
struct Ids(RandomIdGenerator);

impl IdGenerator for Ids {
    fn new_trace_id(&self) -> TraceId {
        ROOT.get().map_or_else(|| self.0.new_trace_id(), |root| root.0)
    }

    fn new_span_id(&self) -> SpanId {
        ROOT.get().map_or_else(|| self.0.new_span_id(), |root| root.1)
    }
}

/// Returns `None` unless an endpoint is set. Spans are sent from their own thread, and are dropped when its queue is
/// full.
pub(super) fn provider() -> Result<Option<SdkTracerProvider>> {
    let set = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let off = set("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
        || set("OTEL_TRACES_EXPORTER").is_some_and(|value| value == "none");
    if off || set("OTEL_EXPORTER_OTLP_ENDPOINT").or(set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")).is_none() {
        return Ok(None);
    }
    #[allow(deprecated, reason = "ring is the provider that the broker client links")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let resource = Resource::builder()
        .with_service_name(set("OTEL_SERVICE_NAME").unwrap_or_else(|| "atta".to_owned()))
        .with_attributes([
            KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
            KeyValue::new("process.pid", i64::from(std::process::id())),
        ]);
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_id_generator(Ids::default())
        .with_resource(resource.build())
        .build();
    global::set_tracer_provider(provider.clone());
    Ok(Some(provider))
}

fn ids(repo: &RepoName, run: &RunId) -> (String, String) {
    let digest = digest(format!("trace {repo} {run}"));
    (digest[..32].to_owned(), digest[32..48].to_owned())
}

fn root(key: &RunKey) -> String {
    let (trace, span) = ids(&key.repo, &key.run);
    format!("00-{trace}-{span}-01")
}

fn under(span: Span, parent: &str) -> Span {
    let carrier = HashMap::from([(HEADER.to_owned(), parent.to_owned())]);
    let _ = span.set_parent(TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier));
    span
}

/// These spans have the highest level, so that a log line of any level carries their ids.
pub(crate) fn decision(key: &RunKey) -> Span {
    under(
        error_span!("decide", repo = key.repo.as_str(), run = key.run.as_str(), trace_id = ids(&key.repo, &key.run).0),
        &root(key),
    )
}

/// Returns the trace header for an order that is sent from the current span.
pub(crate) fn parent(key: &RunKey) -> String {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(HEADER).unwrap_or_else(|| root(key))
}

pub(crate) fn step(order: &Order, parent: &str) -> Span {
    let role = if let Some(Work::Role(brief)) = &order.work { Some(&brief.role) } else { None };
    let name = role.map_or_else(|| super::metrics::kind(order).to_owned(), |role| format!("invoke_agent {role}"));
    let span = error_span!(
        "step",
        otel.name = name,
        repo = order.repo,
        run = order.run,
        trace_id = ids(&RepoName::from(&order.repo), &RunId::from(&order.run)).0,
        step = order.path,
        attempt = order.attempt
    );
    let span = under(span, parent);
    if let Some(role) = role {
        span.set_attribute("gen_ai.operation.name", "invoke_agent");
        span.set_attribute("gen_ai.agent.name", role.clone());
        span.set_attribute("gen_ai.conversation.id", format!("{}-{}", order.run, order.attempt));
    }
    span
}

pub(crate) fn agent_chosen(agent: &Agent) {
    let provider = match agent.kind() {
        AgentKind::Claude => "anthropic",
        AgentKind::Codex => "openai",
        AgentKind::Acp => "acp",
        AgentKind::Command => "command",
    };
    Span::current().set_attribute("gen_ai.provider.name", provider);
    if !agent.model.is_empty() {
        Span::current().set_attribute("gen_ai.request.model", agent.model.clone());
    }
}

pub(crate) fn step_ended(report: &Report) {
    let (span, models) = (Span::current(), report.spend.as_ref().map_or(&[][..], |spend| &spend.models));
    type Count = fn(&Usage) -> Option<u64>;
    let counts: [(&'static str, Count); 4] = [
        // In OpenTelemetry's conventions, this count includes cached tokens.
        ("gen_ai.usage.input_tokens", |usage| {
            Some(
                usage
                    .input?
                    .saturating_add(usage.cache_read.unwrap_or(0))
                    .saturating_add(usage.cache_write.unwrap_or(0)),
            )
        }),
        ("gen_ai.usage.output_tokens", |usage| usage.output),
        ("gen_ai.usage.cache_read.input_tokens", |usage| usage.cache_read),
        ("gen_ai.usage.cache_creation.input_tokens", |usage| usage.cache_write),
    ];
    for (name, count) in counts {
        models
            .iter()
            .filter_map(count)
            .reduce(u64::saturating_add)
            .into_iter()
            .for_each(|sum| span.set_attribute(name, sum as i64));
    }
    models.first().into_iter().for_each(|usage| span.set_attribute("gen_ai.response.model", usage.model.clone()));
    if let Some(Body::Failure(failure)) = &report.body {
        span.set_attribute("error.type", failure.kind().word());
        span.set_status(Status::error(failure.kind().word()));
    }
}

/// Records the root span, which lasts from the run's start to its first end.
pub(super) fn run_ended(run: &Run) {
    let ((trace, span), tracer) = (ids(&run.header.repo, &run.header.id), global::tracer("atta"));
    let reason = run.status.halt().map(|halt| halt.reason.to_string()).unwrap_or_default();
    let attributes = [
        ("run", &run.header.id.to_string()),
        ("repo", &run.header.repo.to_string()),
        ("track", &run.placement.track),
        ("state", &run.state().word()),
        ("reason", &reason),
    ];
    ROOT.set(TraceId::from_hex(&trace).ok().zip(SpanId::from_hex(&span).ok()));
    let mut root = tracer
        .span_builder(format!("run {}", run.header.flow))
        .with_start_time(SystemTime::UNIX_EPOCH + Duration::from_micros(run.header.created_at.0 as u64))
        .with_attributes(attributes.map(|(key, value)| KeyValue::new(key, value.clone())))
        .start_with_context(&tracer, &Context::new());
    ROOT.set(None);
    match run.state() {
        State::Failed | State::Stopped => root.set_status(Status::error(reason)),
        State::Unspecified | State::Running | State::Waiting | State::Done | State::Cancelled => {}
    }
    root.end();
}
