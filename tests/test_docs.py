"""Runs the manual: `bash` and `python` blocks in full, with tiny models in place of the real ones.

`console` blocks take too long for that, so their commands are only parsed.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from syntaxlens.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *kinds):
    return [
        found
        for found in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)
        if found[0] in kinds
    ]


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("syntaxlens ")
    ]


@pytest.fixture
def as_a_reader(tmp_path, monkeypatch, transformer):
    """Work in a copy of examples/, where a folder with a model's name stands in for the model."""
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(
        transformer("bert", "wordpiece", adds_start=True),
        folder / "google-bert" / "bert-base-uncased",
    )
    shutil.copytree(transformer("gpt2"), folder / "openai-community" / "gpt2")
    monkeypatch.chdir(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "bash", "python")], ids=lambda page: page.name
)
def test_the_commands_and_code_run(page, as_a_reader, cli, cache):
    namespace = {}
    for kind, block in blocks(page, "bash", "python"):
        if kind == "python":
            exec(block, namespace)
        for arguments in commands(block) if kind == "bash" else ():
            outcome = cli(*arguments)
            assert outcome.code == 0, outcome.err


def test_the_long_commands_parse():
    found = [
        arguments
        for page in PAGES
        for _, block in blocks(page, "console")
        for arguments in commands(block)
    ]
    assert len(found) > 5
    for arguments in found:
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("syntaxlens", arguments)


def test_the_notebook_runs(as_a_reader):
    cells, namespace = json.loads(Path("relatives.ipynb").read_text())["cells"], {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    assert Path("profile.pdf").exists() and Path("relatives-report/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
