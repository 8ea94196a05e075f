"""Runs the manual: `bash` and `python` blocks in full, with tiny models in place of the real ones.

`console` blocks take too long for that, so their commands are only parsed.
"""

import doctest
import functools
import inspect
import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

import syntaxlens as sl
from example_inputs import copy_examples
from syntaxlens.cli.main import application
from syntaxlens.study.study_file import read_study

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
    folder = copy_examples(tmp_path / "examples")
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
        command = get_command(application(arguments[0]))
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("syntaxlens", arguments)


@pytest.mark.slow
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


def public_objects():
    for name in sl.__all__:
        yield name, (thing := getattr(sl, name))
        ancestors = [own for own in getattr(thing, "__mro__", ()) if "syntaxlens" in own.__module__]
        for ancestor in ancestors:
            for key, member in vars(ancestor).items():
                if inspect.isfunction(member) and member.__doc__ and not key.startswith("_"):
                    yield f"{ancestor.__name__}.{key}", member


PUBLIC = dict(public_objects())
WITH_EXAMPLES = [name for name in PUBLIC if ">>> " in PUBLIC[name].__doc__]
REPLICATING = ("replicate", "Replication")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_docstring_gives_every_parameter_and_the_result(name):
    thing, text = PUBLIC[name], inspect.getdoc(PUBLIC[name])
    names = [key for key in getattr(thing, "__dataclass_fields__", ()) if not key.startswith("_")]
    if inspect.isfunction(thing) or name == "SentenceEmbedder":
        names = inspect.signature(thing).parameters.keys() - {"self"}
    assert all(re.search(rf"^    {key}: \S", text, re.M) for key in names)
    assert "Returns:" in text or inspect.isclass(thing)
    assert ">>> " in text or "." in name


@pytest.fixture
def with_the_examples_inputs(as_a_reader, cache, trained):
    for name in ("sp", "hhm"):
        shutil.copytree(trained[name], f"my-{name}")
    words = pd.read_csv("relatives.csv").head(8)["sentence"].str.split().explode()
    times = pd.DataFrame({"item": words.index, "word": words, "rt": 300 + words.str.len()})
    times.assign(position=times.groupby(level=0).cumcount() + 1).to_csv("times.csv", index=False)
    Path("completions.csv").write_text(
        "context,response\n" + "She,left\n" * 2 + "She,ran\nShe,is\n"
    )
    Path("trees.conllu").write_text(
        "1\tShe\t_\tPRON\t_\t_\t2\tnsubj\t_\t_\n2\tran\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n"
        "1\tSeen\t_\tVERB\t_\tVoice=Pass\t0\troot\t_\t_\n"
    )


def run_example(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"sl": sl}, name, None, 0)
    assert doctest.DocTestRunner().run(example) == (
        0,
        sum(doctest.SKIP not in own.options for own in example.examples),
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WITH_EXAMPLES if name not in REPLICATING])
def test_a_docstrings_example_runs(name, with_the_examples_inputs, request):
    if 'data="data"' in PUBLIC[name].__doc__:
        Path("data").symlink_to(request.getfixturevalue("data"))
    run_example(name)


@pytest.mark.verify
def test_the_examples_that_replicate_run(as_a_reader, cache, data, monkeypatch):
    """They make the same long call, so it is made once."""
    Path("data").symlink_to(data)
    monkeypatch.setattr(sl, "replicate", functools.cache(sl.replicate))
    for name in REPLICATING:
        run_example(name)


@pytest.mark.parametrize(
    "path",
    [*ROOT.glob("docs/gallery/*.toml"), ROOT / "examples" / "study.toml"],
    ids=lambda path: path.name,
)
def test_a_study_file_is_sound_and_is_shown_as_it_is(path, data, monkeypatch, tmp_path):
    monkeypatch.setenv("SYNTAXLENS_DATA", str(data))
    (copy_examples(tmp_path) / "maze-trees.conllu").touch()  # which a script of the gallery writes
    assert read_study(Path(shutil.copy(path, tmp_path))).analyses
    assert path.read_text() in [block for page in PAGES for _, block in blocks(page, "toml")]
