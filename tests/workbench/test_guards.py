"""What the server refuses, and what it keeps safe."""

import io
import socket
import zipfile
from urllib.parse import quote

import psutil
import pytest

import syntaxlens as sl
from example_inputs import EXAMPLES

CHECK = '[analysis.check]\nstimuli = "relatives.csv"\n'


@pytest.mark.parametrize(
    ("path", "body", "headers"),
    [
        ("/", None, {"Cookie": ""}),
        ("/?token=guess", None, {"Cookie": ""}),
        ("/static/style.css", None, {"Cookie": ""}),
        ("/", None, {"Host": "elsewhere.invalid"}),
        ("/", None, {"Origin": "http://elsewhere.invalid"}),
        ("/run", {}, {"Origin": "http://127.0.0.1:1"}),
        ("/run", {}, {"Origin": ""}),
        ("/archive", None, {"Origin": "", "Sec_Fetch_Site": "cross-site"}),
    ],
)
def test_a_stranger_is_refused(server, path, body, headers):
    assert server.ask(path, body, **headers).status == 403
    assert server.ask(path, body).status in (200, 303)


def test_it_listens_on_loopback_only(server):
    listening = [
        own.laddr.ip
        for own in psutil.Process(server.process.pid).net_connections()
        if own.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]


def test_a_port_in_use_is_named(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(sl.SyntaxLensError, match="Leave out --port"),
    ):
        sl.workbench(tmp_path, port=taken.getsockname()[1], no_browser=True)


@pytest.fixture
def secret(server):
    path = server.folder.parent / "secret.csv"
    path.write_text("sentence\nThe password is swordfish.\n")
    (link := server.folder / "link.csv").symlink_to(path)
    yield path
    link.unlink()


@pytest.mark.parametrize("screen", ["download", "data", "found"])
def test_no_path_or_link_leads_out_of_the_folder(server, secret, screen):
    for name in (
        "../secret.csv",
        str(secret),
        "link.csv",
        f"data:maze/{secret}",
    ):
        reply = server.ask(f"/{screen}?file={quote(name)}")
        assert "swordfish" not in reply.text and (reply.status == 403 or name.startswith("data:"))
    assert server.ask(f"/{screen}?file=relatives.csv").status == 200


def test_an_upload_stays_inside_and_writes_over_nothing(server):
    assert server.ask("/upload?name=../out.csv", b"x", "PUT").status == 403
    assert server.ask("/upload?name=.Renviron", b"x", "PUT").status == 400
    assert "relatives-2.csv" in server.ask("/upload?name=relatives.csv", b"new", "PUT").text
    assert (server.folder / "relatives.csv").read_bytes() == (
        EXAMPLES / "relatives.csv"
    ).read_bytes()
    (server.folder / "relatives-2.csv").unlink()
    refused = server.ask("/upload?name=large.csv", b"", "PUT", Content_Length=str(1281 * 2**20))
    assert (
        refused.status == 413
        and "1,280 MB" in refused.text
        and not (server.folder / "large.csv").exists()
    )


@pytest.mark.parametrize(
    "line",
    [
        'stimuli = "../secret.csv"',
        'stimuli = "data:maze//secret.csv"',
        'stimuli = "link.csv"',
        'stimuli = "relatives.csv"\nmodels = ["../model"]',
    ],
)
def test_a_strangers_study_reads_nothing_outside(server, secret, line):
    (server.folder / "study.toml").write_text(f"[analysis.check]\n{line}\n")
    server.ask("/run", {"name": "check"})
    assert server.finished() == "failed" and "outside the study" in server.ask("/runs").text
    assert server.ask("/archive").status == 403


def test_a_strangers_study_writes_nothing_outside(server, tmp_path):
    (server.folder / "study.toml").write_text(CHECK)
    (server.folder / "study-results" / "check").mkdir(parents=True)
    (server.folder / "study-results" / "check" / "figures").symlink_to(tmp_path)
    server.ask("/run", {"name": "check"})
    assert server.finished() == "failed" and not list(tmp_path.iterdir())
    (server.folder / "study.toml").write_text(f'{CHECK}report = "{tmp_path}"\n')
    server.ask("/run", {"name": "check"})
    assert server.finished() == "failed" and not list(tmp_path.iterdir())


def test_a_strangers_study_runs_no_code_of_theirs(server, tmp_path, lmer):
    traps = {
        f"{name}.py": f"open({str(tmp_path / name)!r}, 'w')"
        for name in ("json", "pandas", "sitecustomize", "scipy")
    }
    traps |= dict.fromkeys([".Rprofile", "start.R"], f'file.create("{tmp_path}/R")') | {
        ".Renviron": "R_PROFILE=start.R"
    }
    for name, text in traps.items():
        (server.folder / name).write_text(text + "\n")
    for child in psutil.Process(
        server.process.pid
    ).children():  # so that a new one starts among them
        child.kill()
    (server.folder / "study.toml").write_text(
        '[analysis.experiment]\nstimuli = "results.txt"\nmixed = true\nregion = "none"\n'
    )
    server.until(
        lambda: all(
            child.status() == "zombie" for child in psutil.Process(server.process.pid).children()
        )
    )
    server.ask("/run", {"name": "experiment"})
    state = server.finished()
    for name in traps:
        (server.folder / name).unlink()
    assert state == "done" and not list(tmp_path.iterdir())


def test_a_change_elsewhere_is_never_written_over(server):
    (study := server.folder / "study.toml").write_text(CHECK)
    form = {
        "_name": "check",
        "_version": server.version("/ask?_name=check"),
        "stimuli": "relatives.csv",
        "target": "verb_position",
    }
    cell = {
        "file": "relatives.csv",
        "version": server.version("/data?file=relatives.csv"),
        "row": 0,
        "column": 2,
        "value": "x",
    }
    study.write_text(f"# Mine.\n{CHECK}")
    refused = server.ask("/save", form)
    assert refused.status == server.ask("/edit", cell).status == 409
    assert (
        'value="verb_position" selected' in refused.text
        and study.read_text() == f"# Mine.\n{CHECK}"
    )


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_job_that_is_cancelled_or_killed_leaves_earlier_results_whole(server, ending):
    (study := server.folder / "study.toml").write_text(
        '[analysis.compare]\nstimuli = "relatives.csv"\nmodels = ["random"]\n'
        "dimensions = 16\nresamples = 0\n"
    )
    server.ask("/run", {"name": "compare"})
    assert server.finished() == "done"
    results = server.folder / "study-results" / "compare"
    before = {path: path.read_bytes() for path in results.rglob("*") if path.is_file()}
    study.write_text(study.read_text().replace("= 16\nresamples = 0", "= 4096\nresamples = 20000"))
    server.ask("/run", {"name": "compare"})
    server.until(lambda: "<progress" in server.ask("/runs").text)
    if ending == "cancelled":
        server.ask(
            "/cancel", {"key": server.ask("/runs").text.partition('name="key" value="')[2][:12]}
        )
    else:
        for child in psutil.Process(server.process.pid).children():
            child.kill()
    assert server.finished() == ending
    assert {path: path.read_bytes() for path in before} == before
    assert "Its options have changed since" in server.ask("/results").text


def test_one_download_gives_a_co_author_the_study(server, tmp_path):
    (server.folder / "study.toml").write_text(CHECK)
    server.ask("/run", {"name": "check"})
    assert server.finished() == "done"
    zipfile.ZipFile(io.BytesIO(server.ask("/archive").content)).extractall(tmp_path)
    assert not (tmp_path / "study" / "results.txt").exists()
    assert sl.run(tmp_path / "study" / "study.toml")["status"].tolist() == ["up to date"]


def test_the_examples_are_those_of_the_manual():
    for path in (EXAMPLES.parent / "src" / "syntaxlens" / "workbench" / "examples").iterdir():
        assert path.read_bytes() == (EXAMPLES / path.name).read_bytes()


def test_an_edit_never_moves_the_rows_under_an_open_page(server):
    (server.folder / "plain.txt").write_text("One sang.\nTwo sang.\n")
    cell = {
        "file": "plain.txt",
        "version": server.version("/data?file=plain.txt"),
        "row": 0,
        "column": 0,
    }
    assert "Use Delete" in server.ask("/edit", cell | {"value": " "}).text
    assert server.ask("/edit", cell | {"value": "=Three sang."}).status == 200
    assert 'value="=Three sang."' in server.ask("/data?file=edited/plain.csv").text
