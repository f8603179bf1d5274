"""A proxy on loopback in front of a test's own server, which fails in the ways that networks do."""

import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tracking_stack import LOOPBACK


class Relay(BaseHTTPRequestHandler):
    """`server.fault(method, path)` gives None, "down", "lose answer", "cut request" or "cut answer"."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(f"{self.command} {self.path}")
        if (fault := self.server.fault(self.command, self.path.partition("?")[0])) == "down":
            return
        upstream = HTTPConnection(LOOPBACK, self.server.upstream)
        with suppress(OSError):
            sent = body[: len(body) // 2] if fault == "cut request" else body
            upstream.request(self.command, self.path, sent, dict(self.headers))
            if fault != "cut request":
                self.answer(upstream.getresponse(), fault)
        upstream.close()

    def answer(self, response, fault):
        content = response.read()
        if fault != "lose answer":
            self.send_response(response.status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault == "cut answer" else content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *arguments):
        pass


@contextmanager
def faulty_network(upstream_port):
    with ThreadingHTTPServer((LOOPBACK, 0), Relay) as proxy:
        proxy.upstream, proxy.requests, proxy.fault = upstream_port, [], lambda method, path: None
        proxy.uri = f"http://{LOOPBACK}:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
