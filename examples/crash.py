"""Crashes the shop as production would, and prints what Sentry's SDK sends. Usage: crash.py SHOP"""

import importlib
import sys

import sentry_sdk
from sentry_sdk.envelope import Envelope
from sentry_sdk.transport import Transport


class Printer(Transport):
    def capture_envelope(self, envelope: Envelope) -> None:
        if envelope.get_event():
            sys.stdout.buffer.write(envelope.serialize())


sentry_sdk.init(
    dsn="http://key@localhost/1", transport=Printer, project_root=sys.argv[1]
)
sys.path.insert(0, sys.argv[1])
importlib.import_module("cart").total([250, 750], "TEN")
