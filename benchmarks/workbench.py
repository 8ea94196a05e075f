"""How quickly the workbench answers. Give a path to also save the README's screenshot there."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import sync_playwright

from common import GPT2, ewt_sentences, report, timed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from serving import Server

SCREENS = (
    "/",
    "/data?file=relatives.csv",
    "/trying",
    "/questions",
    "/ask?_name=check",
    "/runs",
    "/results",
)
_UNTIL_SHOWN = """new Promise((done) => {
  const start = performance.now(), place = document.querySelector("#tried");
  const look = () => place.querySelector("meter") && done(performance.now() - start);
  new MutationObserver(look).observe(place, { childList: true });
  document.querySelector("#try .main").click();
})"""


def in_short(times):
    return f"median {median(times):.2f} s | slowest {max(times):.2f} s"


def trying(page, first, second):
    page.locator("textarea").fill(
        f"The reporter who attacked the {first} admitted the error.\nThe reporter who the {first} "
        f"attacked {second} the error."
    )
    page.wait_for_timeout(500)  # as between a person's last key and their click
    return page.evaluate(_UNTIL_SHOWN) / 1000


def measure(folder, page, server):
    server.ask("/example", {"kind": "stimuli", "version": server.version()})
    page.goto(f"http://{server.host}/trying")
    trying(page, "judge", "denied")
    report(
        "Try, two new sentences",
        in_short(
            [
                trying(page, word, "admitted")
                for word in ("mayor", "nurse", "pilot", "coach", "senator")
            ]
        ),
    )
    if sys.argv[1:]:
        page.screenshot(path=sys.argv[1])

    rows = (
        f"{at // 2},{'ab'[at % 2]},The word number {at} stands in this sentence.\n"
        for at in range(100_000)
    )
    (folder / "long.csv").write_text("item,condition,sentence\n" + "".join(rows))
    report(
        "A table of 100,000 rows",
        f"{timed(page.goto, f'http://{server.host}/data?file=long.csv')[0]:.2f} s",
    )

    (folder / "many.txt").write_text("\n".join(ewt_sentences(5000)), encoding="utf-8")
    with (folder / "study.toml").open("a") as study:
        study.write(
            f'\n[analysis.score]\nstimuli = "many.txt"\nmodels = ["{GPT2}"]\nverbatim = true\n'
        )
    server.ask("/run", {"name": "check"})
    server.ask("/run", {"name": "score"})
    server.until(lambda: "Scoring with" in server.ask("/runs").text)
    report(
        "Pages while a job runs",
        in_short([timed(server.ask, address)[0] for address in SCREENS * 3]),
    )
    assert server.state() == "running"
    key = server.ask("/runs").text.partition('name="key" value="')[2][:12]
    start, (worker,) = (
        time.perf_counter(),
        sorted(
            psutil.Process(server.process.pid).children(), key=lambda child: child.create_time()
        )[-1:],
    )
    server.ask("/cancel", {"key": key})
    server.until(lambda: not worker.is_running() or worker.status() == "zombie")
    report("Cancel, until the job's process is gone", f"{time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ["SYNTAXLENS_CACHE"] = f"{scratch}/cache"
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 1200, "height": 760}, bypass_csp=True
        )
        start, server = time.perf_counter(), Server(Path(scratch, "relatives"))
        try:
            page.goto(server.address)
            report("The first page", f"{time.perf_counter() - start:.2f} s")
            measure(server.folder, page, server)
        finally:
            server.stop()
