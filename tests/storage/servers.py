"""Servers of the tests' own, on loopback, which can cut connections and deny requests."""

import logging
import os
import re
import threading
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import fsspec
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import DTPHandler, FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer
from werkzeug.serving import make_server

DENIED = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
PASSWORD = "p@ss/w0rd"


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"127.0.0.1:{server.server_address[1]}"
    server.shutdown()
    server.server_close()


class S3:
    """Moto's S3, with faults."""

    cuts = 0  # the downloads that are still to end halfway
    denies = None  # a function of the method and the path

    def __init__(self):
        self.moto, self.lock = DomainDispatcherApplication(create_backend_app), threading.Lock()

    def __call__(self, request, start):
        method = request["REQUEST_METHOD"]
        if self.denies and self.denies(method, request["PATH_INFO"]):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            start("403 Forbidden", [("Content-Length", str(len(DENIED)))])
            return [DENIED]
        body = b"".join(self.moto(request, start))
        with self.lock:
            is_cut = self.cuts > 0 and method == "GET" and "HTTP_RANGE" in request
            self.cuts -= is_cut
        return [body[: len(body) // 2] if is_cut else body]


@pytest.fixture(scope="module")
def _bucket(sample):
    """No key, setting, proxy or metadata service of this machine is looked up."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, faults := S3(), threaded=True)
    with serving(server) as host, pytest.MonkeyPatch.context() as patch:
        settings = {
            "AWS_ENDPOINT_URL": f"http://{host}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NETRC": os.devnull,
            "no_proxy": "*",
        }
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        store = fsspec.filesystem("s3", use_listings_cache=False)
        store.mkdir("lab")
        for path in sample.reference, sample.first, sample.second:
            store.put_file(str(path), f"lab/{path.name}")
        yield store, faults
        store.rm("lab", recursive=True)  # moto's servers in one process share their buckets
        store.clear_instance_cache()


@pytest.fixture
def s3(_bucket):
    """The faults of the bucket's server."""
    yield (faults := _bucket[1])
    faults.cuts, faults.denies = 0, None


@pytest.fixture
def store(_bucket, s3):
    """An S3 store whose bucket "lab" has the sample."""
    return _bucket[0]


class Site:
    """What a server serves, and how badly."""

    url = ""
    cuts = 0  # the downloads that are still to end early
    cut_after = 1000  # bytes
    has_ranges = has_dates = has_sizes = True
    query = ""  # which a request must have, letter for letter

    def __init__(self, folder):
        self.folder, self.starts = folder, []  # the first byte of each download
        folder.mkdir()

    def add(self, name, content):
        (self.folder / name).write_bytes(content)
        return f"{self.url}/{name}" + f"?{self.query}" * bool(self.query)


class WebHandler(BaseHTTPRequestHandler):
    """Like a signed link, it knows no HEAD."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        site, (name, _, query) = self.server.site, self.path.partition("?")
        path = site.folder / unquote(name[1:])
        if (site.query and query != site.query) or not path.is_file():
            self.send_error(403 if path.is_file() else 404)
            return
        content = path.read_bytes()
        asked = site.has_ranges and re.match(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start = int(asked[1]) if asked else 0
        body = content[start : int(asked[2]) + 1 if asked and asked[2] else None]
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header(
                "Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(content)}"
            )
        if site.has_dates:
            self.send_header("Last-Modified", formatdate(path.stat().st_mtime, usegmt=True))
        if name.endswith(".gz"):  # as a bucket says of a file that was uploaded so
            self.send_header("Content-Encoding", "gzip")
        if site.has_sizes:
            self.send_header("Content-Length", str(len(body)))
        else:
            self.send_header("Transfer-Encoding", "chunked")
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        self.end_headers()
        site.starts.append(start)
        if site.cuts:
            site.cuts, self.close_connection, body = site.cuts - 1, True, body[: site.cut_after]
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("NETRC", os.devnull)
    server = ThreadingHTTPServer(("127.0.0.1", 0), WebHandler)
    server.site, server.handle_error = Site(tmp_path / "web"), lambda *_: None
    with serving(server) as host:
        server.site.url = f"http://{host}"
        yield server.site


@pytest.fixture
def ftp(tmp_path):
    """Anyone may read, and "ann" may write."""
    site, users, stop = Site(tmp_path / "ftp"), DummyAuthorizer(), threading.Event()
    users.add_anonymous(str(site.folder))
    users.add_user("ann", PASSWORD, str(site.folder), perm="elradfmw")

    class Transfer(DTPHandler):
        def push_with_producer(self, producer):
            if self.file_obj is None:  # a listing
                return super().push_with_producer(producer)
            site.starts.append(self.file_obj.tell())
            is_cut, site.cuts = site.cuts > 0, max(site.cuts - 1, 0)
            return self.push(self.file_obj.read(site.cut_after if is_cut else -1))

    class Handler(FTPHandler):
        authorizer, dtp_handler, auth_failed_timeout = users, Transfer, 0

        def ftp_REST(self, line):  # noqa: N802
            return super().ftp_REST(line) if site.has_ranges else self.respond("502 No.")

        def ftp_MDTM(self, path):  # noqa: N802
            return super().ftp_MDTM(path) if site.has_dates else self.respond("502 No.")

    def serve():
        while not stop.is_set():
            server.ioloop.loop(0.01, blocking=False)
        server.close_all()

    server = FTPServer(("127.0.0.1", 0), Handler, ioloop=IOLoop())
    site.url = f"ftp://127.0.0.1:{server.address[1]}"
    (thread := threading.Thread(target=serve, daemon=True)).start()
    yield site
    stop.set()
    thread.join()
