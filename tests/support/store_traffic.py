"""Serves the store on loopback, visits it, and saves what Sentry's SDK sends.

Usage: traffic.py STORE ERRORS TRACE
"""

import contextlib
import importlib
import json
import sys
import threading
import urllib.error
import urllib.request
from pathlib import Path
from wsgiref.simple_server import make_server

import sentry_sdk
from sentry_sdk.envelope import Envelope
from sentry_sdk.integrations.wsgi import SentryWsgiMiddleware
from sentry_sdk.transport import Transport

BROKEN = [
    "/cart?item=tea&item=cup",
    "/invoice?item=tea",
    "/shipping?item=cup",
    "/session?address=Ann@Example.com",
]
store, errors, trace = sys.argv[1:]


class Saver(Transport):
    def capture_envelope(self, envelope: Envelope) -> None:
        if event := envelope.get_event():
            with Path(errors).open("a") as file:
                print(json.dumps(event), file=file)
        elif any(item.type == "span" for item in envelope.items):
            # The slow request is the last one, so its trace stays.
            Path(trace).write_bytes(envelope.serialize())


sentry_sdk.init(
    dsn="http://key@localhost/1",
    transport=Saver,
    project_root=store,
    traces_sample_rate=1.0,
)
sys.path.insert(0, store)
application = SentryWsgiMiddleware(importlib.import_module("store.web").application)
server = make_server("127.0.0.1", 0, application)
threading.Thread(target=server.serve_forever).start()
client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for path in [*BROKEN * 10, "/reports/monthly"]:
    with contextlib.suppress(urllib.error.HTTPError):
        client.open(f"http://127.0.0.1:{server.server_port}{path}").read()
server.shutdown()
sentry_sdk.flush()
