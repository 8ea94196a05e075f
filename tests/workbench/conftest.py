import shutil

import pytest

from example_inputs import copy_examples
from serving import Server


@pytest.fixture(scope="module")
def running(tmp_path_factory, transformer):
    """One server for a module, so that its models stay loaded."""
    folder = tmp_path_factory.mktemp("bench") / "study"
    shutil.copytree(transformer("gpt2"), folder / "tiny")
    server = Server(folder)
    yield server
    server.stop()


@pytest.fixture
def server(running):
    """With the examples, and no study yet."""
    for name in ("study-results", "edited", ".workbench"):
        path = running.folder / name
        path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)
    (copy_examples(running.folder) / "study.toml").unlink()
    return running


@pytest.fixture
def page(chromium, server):
    """A request to anywhere else, a dialog or an error in a script fails the test."""
    context = chromium.new_context(
        viewport={"width": 1024, "height": 768}, base_url=f"http://{server.host}"
    )
    page, events, home = context.new_page(), [], f"http://{server.host}/"
    page.on(
        "request",
        lambda asked: asked.url.startswith(("data:", home)) or events.append(asked),
    )
    for kind in ("dialog", "pageerror"):
        page.on(kind, lambda event: events.append(event))
    page.set_default_timeout(90_000)
    context.request.get(server.address, max_redirects=0)  # for the cookie
    yield page
    context.close()
    assert not events
