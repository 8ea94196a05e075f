"""Downloads, against a server on loopback that stands in for the publishers."""

import hashlib
import io
import lzma
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import syntaxlens as sl
from syntaxlens.data.formats import data_sets
from syntaxlens.data.formats.data_sets import Source


@pytest.fixture
def served(cache, monkeypatch):
    """Maps a file's name to its content and the length to announce; `requests` logs each one."""
    files = {"requests": []}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.rpartition("/")[2]
            files["requests"].append(name)
            body, length = files.get(name, (b"", 0))
            self.send_response(200 if name in files else 404)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SYNTAXLENS_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield files
        server.shutdown()


def publish(monkeypatch, contents):
    listed = [
        Source(name, f"https://publisher.invalid/{name}", hashlib.sha256(body).hexdigest())
        for name, body in contents.items()
    ]
    monkeypatch.setattr(data_sets, "sources", lambda _: listed)


@pytest.mark.parametrize(
    ("fault", "message"), [(None, "404"), ((b"sec", 6), "cut off"), ((b"tampered", 0), "checksum")]
)
def test_a_failed_download_leaves_no_set_and_a_retry_finishes_it(
    served, cache, monkeypatch, cli, fault, message
):
    publish(monkeypatch, {"a.csv": b"first", "b.csv": b"second"})
    served.update({"a.csv": (b"first", 0), **({"b.csv": fault} if fault else {})})
    failed = cli("data", "get", "sap")
    assert failed.code == 2 and message in failed.err
    assert not sl.list_data()["path"].any()
    served["b.csv"] = (b"second", 0)
    (cache / "data" / ".sap.partial" / "downloads" / "tmp-left-by-a-kill").write_text("sec")
    assert "Huang et al." in cli("data", "get", "sap").err
    assert {path.name: path.read_bytes() for path in sl.get_data("sap").iterdir()} == {
        "a.csv": b"first",
        "b.csv": b"second",
    }
    assert served["requests"] == ["a.csv", "b.csv", "b.csv"]


def test_novels_become_a_paragraph_a_line(served, monkeypatch):
    books = {
        "part/a.xml": b"<TEI><text><p>One\n two.</p><p>Three.</p></text></TEI>",
        "part/b.txt": b"Four.\r\n\r\nFive.",
    }
    publish(monkeypatch, books)
    served.update({name[5:]: (body, 0) for name, body in books.items()})
    assert (
        lzma.decompress((sl.get_data("novels") / "part.txt.xz").read_bytes())
        == b"One two.\nThree.\nFour.\nFive.\n"
    )


def test_glove_is_unpacked_and_checked(served):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("glove.6B.300d.txt", "the 1 2\n")
    served["glove.6B.zip"] = (buffer.getvalue().replace(b"the 1", b"the 9"), 0)
    with pytest.raises(sl.SyntaxLensError, match="damaged"):
        sl.get_data("glove")
    served["glove.6B.zip"] = (buffer.getvalue(), 0)
    assert (sl.get_data("glove") / "glove.6B.300d.txt").read_text() == "the 1 2\n"


def test_a_local_folder_is_used_as_it_is(served, write, monkeypatch, tmp_path):
    folder = write("copy/ewt/a.conllu", "").parent
    monkeypatch.setenv("SYNTAXLENS_DATA", str(folder.parent))
    assert sl.get_data("ewt") == folder
    with pytest.raises(sl.SyntaxLensError, match="no folder 'sap'"):
        sl.get_data("sap")
    assert not served["requests"]


@pytest.mark.parametrize(
    "name",
    [
        "pud",
        "sap",
        "prime-lm",
        "natural-stories",
        "syntaxgym",
        "blimp",
        "maze",
        "garden-paths",
        "ratings",
        "prime-lm-overlap",
        "minimal-pairs",
        "causalgym",
        "ucl",
        "n400",
        "relatives",
        "trees",
    ],
)
def test_the_catalogue_matches_the_real_files(data, name):
    listed = {own.file: own.sha256 for own in data_sets.sources(name)}
    files = (
        path
        for path in (data / name).iterdir()
        if path.name in listed or "LICENSE" not in path.name
    )
    assert listed == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def test_a_set_can_hold_folders(served, monkeypatch):
    publish(monkeypatch, {"linger/1.dat": b"first", "ibex/results": b"second"})
    served.update({"1.dat": (b"first", 0), "results": (b"second", 0)})
    assert (sl.get_data("raw") / "linger" / "1.dat").read_bytes() == b"first"
