"""Shows a page of its own server in Chromium."""

import http.server
import subprocess
import tempfile
import threading


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<script>document.write('pi' + 'ng')</script>")


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Page)
threading.Thread(target=server.serve_forever, daemon=True).start()
# Playwright also starts Chromium without its own sandbox.
flags = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tempfile.mkdtemp()}", "--dump-dom"]
page = subprocess.check_output(["chromium", *flags, f"http://localhost:{server.server_port}/"], timeout=100)
assert b"ping" in page, page
