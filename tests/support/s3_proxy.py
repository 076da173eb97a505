"""An HTTP proxy in front of an S3 server. It counts requests, and holds up or spoils those that a test picks."""

import contextlib
import enum
import http.client
import select
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Fault(enum.Enum):
    REFUSE = "answer 503, and pass nothing on"
    CUT_REQUEST = "pass on half of the request's body, and hang up"
    CUT_RESPONSE = "pass the request on, and hang up after half of the response's body, or before an empty one"


@dataclass
class Request:
    number: int
    method: str
    target: str
    fault: Fault | None = None

    def matches(self, method, text):
        return self.method == method and text in self.target


class Hold:
    """A rule that makes some requests wait until it is lifted."""

    def __init__(self, picks):
        self.picks, self.held, self.lifted = picks, [], threading.Event()

    def __call__(self, request):
        if not self.lifted.is_set() and self.picks(request):
            self.held.append(request)
            self.lifted.wait()

    def lift(self):
        self.lifted.set()


class Proxy(ThreadingHTTPServer):
    """`env` points a program at it. Each of `rules` sees each request, and may wait, or return a Fault."""

    request_queue_size = 256

    def __init__(self, s3):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream_port, self.requests, self.rules, self.lock = s3.port, [], [], threading.Lock()
        self.env = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def hold(self, picks):
        self.rules.append(hold := Hold(picks))
        return hold

    def judge(self, method, target):
        with self.lock:
            self.requests.append(request := Request(len(self.requests), method, unquote(target)))
        for rule in self.rules:
            request.fault = request.fault or rule(request)
        return request.fault


class Relay(BaseHTTPRequestHandler):
    """One client's connection. Headers go through unchanged, Host included, because they are signed."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        # Tests kill both ends.
        with contextlib.closing(self.upstream), contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def relay(self):
        body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(body) < length:
            raise ConnectionAbortedError
        fault = self.server.judge(self.command, self.path)
        if fault is Fault.REFUSE:
            return self.answer(503, [("Content-Length", "0")], b"")
        # An idle connection is readable only if the server has gone. The next request then opens a new one.
        if self.upstream.sock and select.select([self.upstream.sock], [], [], 0)[0]:
            self.upstream.close()
        self.upstream.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
        for name, value in self.headers.items():
            self.upstream.putheader(name, value)
        if fault is Fault.CUT_REQUEST:
            self.upstream.endheaders(body[: len(body) // 2])
            raise ConnectionAbortedError
        self.upstream.endheaders(body)
        response = self.upstream.getresponse()
        content, headers = response.read(), response.getheaders()
        if response.chunked:
            headers = [header for header in headers if header[0].lower() != "transfer-encoding"]
            headers.append(("Content-Length", str(len(content))))
        if fault is Fault.CUT_RESPONSE:
            if content:
                self.answer(response.status, headers, content[: len(content) // 2])
            raise ConnectionAbortedError
        self.answer(response.status, headers, content)

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
