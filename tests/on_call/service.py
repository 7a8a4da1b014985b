"""Runs a service's `app/main.py` under a real SDK, which reports what goes wrong.

Usage: service.py otel|sentry FOLDER RELEASE. OpenTelemetry takes its usual variables. Sentry's events go to standard output.
"""

import json
import logging
import runpy
import sys
import time
from collections.abc import Callable

import sentry_sdk
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider, LoggingHandler
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind
from sentry_sdk.types import Event, Hint


def under_opentelemetry(handle: Callable[[], object], release: str) -> None:
    resource = Resource.create(
        {"service.version": release, "deployment.environment.name": "production"}
    )
    traces, logs = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    logger, tracer = logging.getLogger("service"), traces.get_tracer("service")
    logger.addHandler(LoggingHandler(logger_provider=logs))
    about = {
        "http.request.method": "POST",
        "http.route": "/pay",
        "user.name": "a-customer",
    }
    for _ in range(120):
        try:
            with tracer.start_as_current_span(
                "POST /pay", kind=SpanKind.SERVER, attributes=about
            ):
                handle()
        except Exception:
            logger.exception("a request failed")
    for _ in range(10):
        about["http.route"] = "/report/<int:year>"
        began = time.time_ns() - 2_000_000_000
        tracer.start_span(
            "POST /report", kind=SpanKind.SERVER, attributes=about, start_time=began
        ).end()
    traces.shutdown()
    logs.shutdown()


def under_sentry(handle: Callable[[], object], release: str) -> None:
    def show(event: Event, _: Hint) -> None:
        print(json.dumps(event, default=str))

    sentry_sdk.init(
        dsn="http://key@127.0.0.1/1",
        release=release,
        before_send=show,
        send_client_reports=False,
    )
    try:
        handle()
    except Exception:  # noqa: BLE001
        sentry_sdk.capture_exception()


if __name__ == "__main__":
    sdk, folder, release = sys.argv[1:]
    sys.path.insert(0, f"{folder}/site-packages")
    run = under_opentelemetry if sdk == "otel" else under_sentry
    run(runpy.run_path(f"{folder}/app/main.py")["handle"], release)
