"""A dump site on loopback, which misbehaves on request."""

import functools
import hashlib
import re
import select
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FOLDER = "/wikidatawiki/entities/"


@dataclass
class Request:
    path: str
    headers: dict
    arrived: float
    # The first and last byte that were asked for.
    range: tuple[int, int] | None
    # The size of the reply's body.
    sent: int = 0

    @property
    def start(self):
        return self.range[0] if self.range else 0


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    # Hang up after this many bytes of the body.
    cut: int | None = None
    tells_length: bool = True


# Closes the connection without a word.
HANG_UP = Reply(0)


def dump_path(date, extension="gz", folder=None):
    return f"{FOLDER}{folder or date}/wikidata-{date}-all.json.{extension}"


def checksums_path(date, folder=None):
    return f"{FOLDER}{folder or date}/wikidata-{date}-sha1sums.txt"


@functools.lru_cache(maxsize=4)
def etag(data):
    return f'"{zlib.crc32(data):x}"'


class Site(ThreadingHTTPServer):
    """Set `tamper` to a function of a request and the proper reply, which returns another reply or None."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.connections, self.most_connections = {}, [], [], 0
        self.tamper = lambda request, reply: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def publish(self, date, data, extension="gz", finished=True, folder=None):
        """Adds a dump and, if it is finished, its line in the checksum file. Returns its URL."""
        path, sums = dump_path(date, extension, folder), checksums_path(date, folder)
        self.files[path] = data
        if finished:
            entry = f"{hashlib.sha1(data).hexdigest()}  {path.rsplit('/', 1)[1]}\n"
            self.files[sums] = self.files.get(sums, b"") + entry.encode()
        return self.url + path

    def withdraw(self, date):
        self.files = {path: data for path, data in self.files.items() if date not in path}

    def starts(self):
        """Where each request for a dump began."""
        return [request.start for request in self.requests if ".json" in request.path]

    def sent(self):
        """How many bytes of dumps have gone out."""
        return sum(request.sent for request in self.requests if ".json" in request.path)

    def verify_request(self, connection, address):
        self.connections = [*filter(is_open, self.connections), connection]
        self.most_connections = max(self.most_connections, len(self.connections))
        return True

    def reply_to(self, request):
        # As on the real site, a client must say who it is.
        if not re.match(r"\S+/\S+ \(.+\)", request.headers.get("user-agent", "")):
            return Reply(403, b"Please set a descriptive User-Agent")
        inside = {path.removeprefix(request.path) for path in self.files if path.startswith(request.path)}
        if request.path == FOLDER or (request.path.endswith("/") and inside):
            names = sorted({"".join(path.partition("/")[:2]) for path in inside})
            return Reply(200, "".join(f'<a href="{name}">{name}</a>\n' for name in ["../", *names]).encode())
        if request.path not in self.files:
            return Reply(404)
        data = self.files[request.path]
        headers = {"ETag": etag(data)}
        if not request.range:
            return Reply(200, data, headers)
        if request.start >= len(data):
            return Reply(416, headers={"Content-Range": f"bytes */{len(data)}"})
        body = data[request.start : request.range[1] + 1]
        headers["Content-Range"] = f"bytes {request.start}-{request.start + len(body) - 1}/{len(data)}"
        return Reply(206, body, headers)


def is_open(connection):
    """Asks the kernel, because a handler's thread may be late to notice that its client has left."""
    with suppress(ValueError):
        poll = select.poll()
        poll.register(connection, select.POLLRDHUP)
        return not poll.poll(0)
    return False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        site, headers = self.server, {name.lower(): value for name, value in self.headers.items()}
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", headers.get("range", ""))
        request = Request(self.path.split("?")[0], headers, time.monotonic(), asked and (int(asked[1]), int(asked[2])))
        site.requests.append(request)
        proper = site.reply_to(request)
        reply = site.tamper(request, proper) or proper
        if reply is HANG_UP:
            self.close_connection = True
            return
        request.sent = len(reply.body[: reply.cut])
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.send_header(*(("Content-Length", len(reply.body)) if reply.tells_length else ("Connection", "close")))
        self.end_headers()
        self.wfile.write(reply.body[: reply.cut])
        self.close_connection |= reply.cut is not None

    def log_message(self, *arguments):
        pass
