"""Adds to the site what is not in docs/: the README, and the command and API references."""

import re
from pathlib import Path

from mkdocs.structure.files import File

import syntaxlens as sl
from syntaxlens.cli.commands import described
from syntaxlens.study.spec import commands

ROOT = Path(__file__).parents[1]


def command_section(spec):
    yield f"## syntaxlens {spec.name}\n\n{spec.summary} {spec.question}\n"
    yield f"```console\nsyntaxlens {spec.name} {spec.example}\n```\n"
    if spec.options:
        yield "| Option | Takes | Meaning |\n|---|---|---|"
    for declared in spec.options.values():
        names = ", ".join(f"`{name}`" for name in declared.typed_flags or [declared.name.upper()])
        yield f"| {names} | {declared.kind} | {described(declared)} |"
    if spec.result:
        yield "\n| Table | Content |\n|---|---|"
        for table in spec.result.declared_tables().values():
            yield f"| `{table.file}.csv` | {table.about} |"
    yield ""


def on_files(files, config):
    pages = {
        "commands.md": "# Commands\n\n"
        + "\n".join(line for spec in commands().values() for line in command_section(spec)),
        "reference.md": "# Python reference\n\n"
        + "\n".join(map(_documented, sorted(sl.__all__, key=str.swapcase))),
    }
    for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md"):
        pages[name.replace("README", "index")] = (ROOT / name).read_text(encoding="utf-8")
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    for path in [
        ROOT / "CITATION.cff",
        *ROOT.glob("examples/*.txt"),
        *ROOT.glob("examples/*.toml"),
    ]:
        files.append(
            File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path))
        )
    return files


def _documented(name):
    path = f"{getattr(sl, name).__module__}.{name}"
    return f"::: {path}\n    options:\n      heading: sl.{name}\n      toc_label: {name}\n"


def on_page_markdown(markdown, **_):
    """Links are written for the repository, where the README lies above the other pages."""
    return re.sub(r"\]\((docs/|\.\./)", "](", markdown)
