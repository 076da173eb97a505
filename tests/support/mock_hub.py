"""The part of the Hugging Face Hub that `publish` uses, in memory and on loopback.

Parquet files are listed as the Hub lists LFS files, but their bytes arrive inside the commit: Xet is never offered.
"""

import base64
import hashlib
import json
import re
import threading
from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "dummy"
PAGE_ENTRIES = 40
# The Hub's limits on the files in one request, and on the entries of a folder.
MAX_PREUPLOADS, MAX_LFS_FILES, MAX_FOLDER_ENTRIES = 1_000, 25_000, 10_000

# `files` is the whole revision as the commit left it.
Commit = namedtuple("Commit", "dataset revision added deleted files")
Request = namedtuple("Request", "method action revision")


@dataclass
class Dataset:
    """Branches and tags, each with its files by path."""

    branches: dict = field(default_factory=lambda: {"main": {".gitattributes": b"*.parquet filter=lfs\n"}})
    tags: dict = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status, headers=None):
        self.status, self.headers = status, headers or {}


def git_blob(content):
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


def is_lfs(path):
    return path.endswith(".parquet")


def tree_entry(path, content):
    entry = {"type": "file", "path": path, "size": len(content), "oid": git_blob(content)}
    if is_lfs(path):
        sha256 = hashlib.sha256(content).hexdigest()
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{sha256}\nsize {len(content)}\n".encode()
        entry |= {"oid": git_blob(pointer), "lfs": {"oid": sha256, "size": len(content), "pointerSize": len(pointer)}}
    return entry


def fullest_folder(paths):
    entries = {tuple(path.split("/")[:depth]) for path in paths for depth in range(1, path.count("/") + 2)}
    return max(Counter(entry[:-1] for entry in entries).values(), default=0)


def found(mapping, name):
    if name not in mapping:
        raise Refusal(404)
    return mapping[name]


def add_new(mapping, name, value):
    if name in mapping:
        raise Refusal(409)
    mapping[name] = value


class MockHub(ThreadingHTTPServer):
    """A context manager. `before` and `after` see each request around its effect, and may raise a Refusal."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.datasets, self.commits, self.requests = {}, [], []
        # Large files' content by SHA-256, for each dataset; and whether the token may create repositories.
        self.stored, self.may_create = defaultdict(dict), True
        self.before = self.after = lambda request: None
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, method, url, body):
        """The JSON and the headers of a reply."""
        if url.path.endswith(".git/info/lfs/objects/batch"):
            return {"transfer": "basic"}, {}
        route = re.fullmatch(r"/api/(?:repos|datasets/([^/]+/[^/]+))/(\w+)(?:/([^/]+))?", url.path)
        if not route:
            raise Refusal(404)
        name, request = route[1], Request(method, route[2], unquote(route[3] or ""))
        self.before(request)
        self.requests.append(request)
        reply = self.tree(name, request.revision, url) if method == "GET" else (self.change(name, request, body), {})
        self.after(request)
        return reply

    def change(self, name, request, body):
        if request.action == "create":
            if not self.may_create:
                raise Refusal(403)
            asked = json.loads(body)
            add_new(self.datasets, f"{asked['organization']}/{asked['name']}", Dataset())
            return {"url": self.url}
        dataset = found(self.datasets, name)
        match request:
            case "POST", "preupload", _:
                paths = [file["path"] for file in json.loads(body)["files"]]
                if len(paths) > MAX_PREUPLOADS:
                    raise Refusal(413)
                return {"files": [{"path": path, "uploadMode": "lfs" if is_lfs(path) else "regular"} for path in paths]}
            case "POST", "commit", branch:
                self.commit(name, branch, [json.loads(line) for line in body.splitlines()])
            case "POST", "branch", branch:
                add_new(dataset.branches, branch, dataset.branches["main"])
            case "POST", "tag", branch:
                add_new(dataset.tags, json.loads(body)["tag"], found(dataset.branches, branch))
            case "DELETE", "branch" | "tag" as kind, ref:
                refs = dataset.tags if kind == "tag" else dataset.branches
                found(refs, ref)
                del refs[ref]
            case _:
                raise Refusal(404)
        return {}

    def commit(self, name, branch, lines):
        branches = self.datasets[name].branches
        keys, stored = ("file", "lfsFile", "deletedFile"), self.stored[name]
        values = {key: [line["value"] for line in lines if line["key"] == key] for key in keys}
        if len(values["lfsFile"]) > MAX_LFS_FILES:
            raise Refusal(413)
        added = {file["path"]: base64.b64decode(file["content"]) for file in values["file"]}
        stored |= {hashlib.sha256(content).hexdigest(): content for path, content in added.items() if is_lfs(path)}
        for file in values["lfsFile"]:
            if file["algo"] != "sha256" or len(stored.get(file["oid"], b"")) != file["size"]:
                raise Refusal(400)
            added[file["path"]] = stored[file["oid"]]
        deleted = {file["path"] for file in values["deletedFile"]}
        files = found(branches, branch) | added
        for path in deleted:
            found(files, path)
            del files[path]
        if fullest_folder(files) > MAX_FOLDER_ENTRIES:
            raise Refusal(400)
        branches[branch] = files
        self.commits.append(Commit(name, branch, set(added), deleted, files))

    def tree(self, name, branch, url):
        files = found(found(self.datasets, name).branches, branch)
        folders = sorted({path.split("/")[0] for path in files if "/" in path})
        entries = [{"type": "directory", "path": folder, "oid": git_blob(b""), "size": 0} for folder in folders]
        entries += [tree_entry(path, content) for path, content in sorted(files.items())]
        start = int(parse_qs(url.query).get("cursor", [0])[0])
        end = start + PAGE_ENTRIES
        more = {"Link": f'<{self.url}{url.path}?recursive=true&cursor={end}>; rel="next"'}
        return entries[start:end], more if end < len(entries) else {}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if self.headers.get("Authorization") != f"Bearer {TOKEN}":
                raise Refusal(401)
            with self.server.lock:
                status, (reply, headers) = 200, self.server.answer(self.command, urlsplit(self.path), body)
        except Refusal as refusal:
            status, reply, headers = refusal.status, {"error": self.responses[refusal.status][0]}, refusal.headers
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass
