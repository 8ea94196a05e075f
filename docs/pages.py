"""Adds to the site what is not in docs/: the README, and the command and API references."""

import re
from pathlib import Path

from mkdocs.structure.files import File
from typer.main import get_command

import syntaxlens as sl
from syntaxlens.cli.main import app

ROOT = Path(__file__).parents[1]


def command_sections(command, name):
    for child, group in getattr(command, "commands", {}).items():
        yield from command_sections(group, f"{name} {child}")
    if not hasattr(command, "commands"):
        about, _, example = command.help.partition("Example: ")
        yield f"## {name}\n\n{about.strip()}\n\n```console\n{example.strip()}\n```\n"
        yield "| Option | Meaning | Default |\n|---|---|---|" * bool(command.params)
        for option in command.params:
            names = ", ".join(f"`{flag}`" for flag in option.opts + option.secondary_opts)
            default = "" if option.default in (None, False) else f"`{option.default}`"
            yield f"| {names} | {option.help} | {'required' if option.required else default} |"
        yield ""


def on_files(files, config):
    pages = {
        "commands.md": "\n".join(
            ["# Commands\n", *command_sections(get_command(app), "syntaxlens")]
        ),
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
