"""The downloads, against a local server."""

import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ferjax import FerjaxError
from ferjax.data import catalogue, downloads, load
from ferjax.files import cache_directory


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        fault, kind = self.server.fault, "application/octet-stream"
        if fault == "not found":
            return self.send_error(404)
        body = self.server.files[self.path.rpartition("/")[2]](b"\n" if fault == "wrong hash" else b"")
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if fault in ("cut short", "stalled") else body)
        if fault == "stalled":
            self.rfile.read(1)  # until the client gives up

    def log_message(self, *_):
        pass


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("fer2013.csv", content)
    return file.getvalue()


@pytest.fixture
def server(rows, vote_rows, write_csv, tmp_path, monkeypatch, point_downloads_at):
    faces, votes = write_csv(rows, "a/faces").read_bytes(), write_csv(vote_rows, "a/votes").read_bytes()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault, server.requests = None, 0
        server.files = {"faces": lambda extra: zipped(faces + extra), "votes": lambda extra: votes + extra}
        point_downloads_at(server.server_port)
        monkeypatch.setattr(downloads, "FER2013_MD5", hashlib.md5(faces).hexdigest())
        monkeypatch.setattr(downloads, "FERPLUS_SHA256", hashlib.sha256(votes).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_both_sets_download_once(server, faces):
    assert load("fer2013").fingerprint() == faces.fingerprint()
    assert load("ferplus").votes.shape == (28, 8)
    made = server.requests
    assert (load("ferplus").name, load("fer2013").name, server.requests) == ("ferplus", "fer2013", made)


def test_only_the_votes_are_fetched_for_a_users_fer2013(server, rows, write_csv, monkeypatch):
    monkeypatch.setattr(catalogue, "FER2013_SIZE", 28)
    assert (load("ferplus", write_csv(rows)).name, server.requests) == ("ferplus", 1)


@pytest.mark.parametrize("name", ["fer2013", "ferplus"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("cut short", "cut short"), ("stalled", "silent"), ("wrong hash", "hash"), ("not found", "404")],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(name, fault, cause, server, monkeypatch):
    server.fault = fault
    with monkeypatch.context() as patch, pytest.raises(FerjaxError, match=rf"{cause}.*\n.*--data"):
        if fault == "stalled":
            patch.setattr(downloads, "TIMEOUTS", (5, 0.3))
        load(name)
    assert not list(cache_directory("downloads").iterdir())
    server.fault = None
    assert len(load(name)) == 28


@pytest.mark.parametrize("name", ["fer2013", "ferplus"])
def test_no_network(name):
    with pytest.raises(FerjaxError, match=r"cannot be reached.*\n.*\$FERJAX_DATA"):
        load(name)


@pytest.mark.parametrize("name", ["fer2013", "ferplus"])
def test_a_server_that_never_answers(name, monkeypatch, point_downloads_at):
    monkeypatch.setattr(downloads, "TIMEOUTS", (0.1, 0.1))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        point_downloads_at(silent.getsockname()[1])
        with pytest.raises(FerjaxError, match="fell silent"):
            load(name)
