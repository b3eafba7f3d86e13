"""An HTTP server on loopback that a test scripts, and a proxy for S3 that fails now and then."""

import collections
import contextlib
import http.client
import http.server
import threading
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes


@contextlib.contextmanager
def serving(answer, context=None):
    """Gives its URL. `answer` gives a status, headers and a body, or None to hang up.

    With an SSL context it speaks HTTPS.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_whole = len(body) == int(self.headers.get("Content-Length", 0))
            reply = (
                answer(Request(self.command, self.path, self.headers, body)) if is_whole else None
            )
            self.close_connection = reply is None
            if reply is None:
                return
            status, headers, body = reply
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body * (self.command != "HEAD"))

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that is killed
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def forward(request, endpoint):
    """The signature covers the header Host, so that stays."""
    with contextlib.closing(http.client.HTTPConnection(endpoint.removeprefix("http://"))) as server:
        server.request(request.method, request.path, request.body, dict(request.headers))
        reply = server.getresponse()
        headers = {name: value for name, value in reply.getheaders() if name != "Transfer-Encoding"}
        return reply.status, headers, reply.read()


class Flaky:
    """One request in ten is throttled, and as many lose their reply."""

    def __init__(self, endpoint, chance):
        self.endpoint, self.chance = endpoint, chance
        self.counts = collections.Counter()

    def __call__(self, request):
        fate = self.chance.pick("throttled", "lost", *["served"] * 8)
        self.counts[fate, "If-None-Match" in request.headers] += 1
        if fate == "throttled":
            return 503, {}, b"<Error><Code>SlowDown</Code></Error>"
        reply = forward(request, self.endpoint)
        return reply if fate == "served" else None
