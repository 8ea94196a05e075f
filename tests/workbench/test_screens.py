"""The workbench in Chromium, as a user goes through it."""

import re
import shlex
import tomllib
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import syntaxlens as sl
from example_inputs import EXAMPLES
from syntaxlens.study.spec import steps

expect.set_options(timeout=120_000)
FORMS = {
    "check": {"stimuli": "relatives.csv", "target": "verb_position"},
    "lists": {"stimuli": "relatives.csv", "fillers": "fillers.csv", "platform": "jspsych"},
    "match": {"stimuli": "relatives.csv", "n": "4", "on": "surprisal", "models": "tiny"},
    "power": {"effect": "0.5"},
    "compare": {
        "stimuli": "relatives.csv",
        "models": "random",
        "dimensions": "16",
        "resamples": "20",
    },
    "intervene": {
        "stimuli": "agreement.csv",
        "models": "tiny",
        "target": "verb_position",
        "methods": "swap",
    },
    "prime": {"stimuli": "primes.csv", "models": "tiny"},
    "score": {
        "stimuli": "relatives.csv",
        "models": "tiny",
        "target": "verb_position",
        "spillover": "1",
    },
    "suite": {"stimuli": "agreement.json", "models": "tiny"},
    "cloze": {"stimuli": "completions.csv", "models": "tiny"},
    "experiment": {
        "stimuli": "results.txt",
        "outcome": "",
        "conditions": "subject,object",
        "log": True,
    },
    "production": {"stimuli": "descriptions.csv", "models": "tiny"},
    "ratings": {"stimuli": "ratings.csv", "models": "tiny", "rating": "rating"},
    "reading-times": {"stimuli": "results.txt", "models": "tiny"},
    "trials": {"stimuli": "results.txt"},
    "replicate": {"paper": "network", "quick": True},
}
BY_HAND = """# My study.
title = "Relatives"
stimuli = "relatives.csv" # the second draft
models = { small = "tiny" }

[columns]
target = "verb_position" # counted from 1

[analysis.check]

# The main analysis.
[analysis.main]
command = "score"
spillover = 1 # one word is enough
"""


def fill_in(page, values):
    page.locator("#command").wait_for()
    for key, value in values.items():
        page.evaluate("document.querySelectorAll('details').forEach((own) => (own.open = true))")
        first, *others = page.locator(f"#ask [name={key}]").all()
        is_select = first.evaluate("(own) => own.localName") == "select"
        for other in filter(lambda own: own.input_value(), others):
            other.select_option("") if is_select else other.fill("")
        if value is True:
            first.check()
        else:
            first.select_option(value) if is_select else first.fill(value)
        expect(page.locator("#ask")).not_to_have_attribute("aria-busy", "true")
    page.locator("h1").click()
    expect(page.locator("#preview")).to_have_attribute("aria-busy", "false")


def run_and_open(page):
    page.locator("#ask button.main").click()
    latest = page.locator("#runs li[data-state], [role=alert]:visible").first
    expect(latest).not_to_have_attribute(
        "data-state", re.compile("waiting|running"), timeout=600_000
    )
    assert latest.get_attribute("data-state") == "done", latest.inner_text()
    latest.get_by_text("See the result").click()
    return page.frame_locator("#report")


def test_every_analysis_has_a_test():
    assert FORMS.keys() == steps().keys()


@pytest.mark.parametrize(
    "command",
    [pytest.param(name, marks=pytest.mark.verify if name == "replicate" else ()) for name in FORMS],
)
def test_an_analysis_runs_from_its_form_and_equals_the_command(
    page, server, command, cli, monkeypatch, tmp_path, request
):
    if command == "replicate":  # the server needs the public data
        monkeypatch.setenv("SYNTAXLENS_DATA", str(request.getfixturevalue("data")))
        server.stop()
        server.start(urlsplit(server.address).port)
        page.goto(server.address)
    answers = [
        (person, f"The {noun} chased the", "cat" if person % 3 else noun)
        for person in range(6)
        for noun in ("dog", "boy", "girl")
    ]
    pd.DataFrame(answers, columns=["participant", "context", "response"]).to_csv(
        server.folder / "completions.csv", index=False
    )
    page.goto("/questions")
    page.get_by_role("link", name=steps()[command].question).click()
    fill_in(page, FORMS[command])
    typed, call = (page.locator(name).text_content() for name in ("#command", "#call"))
    report = run_and_open(page)
    monkeypatch.chdir(server.folder)
    done = cli(*shlex.split(typed)[1:-1], tmp_path / "typed")
    assert done.code == 0, done.err
    expect(report.locator(".answer")).to_contain_text(sl.load(tmp_path / "typed").answer[0])
    ours, theirs = (
        sl.load(folder).table
        for folder in (server.folder / "study-results" / command, tmp_path / "typed")
    )
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)
    assert len(ours)
    assert sl.run("study.toml")["status"].tolist() == ["up to date"]
    assert "out of date" not in page.locator("main").inner_text()
    if "stimuli" in FORMS[command]:
        assert server.ask("/sentences", {"name": command}).text.count("<td") > 5
    if command in ("power", "lists", "experiment"):
        eval(call.replace(f"'study-results/{command}'", repr(str(tmp_path / "called"))))
        pd.testing.assert_frame_equal(sl.load(tmp_path / "called").table, theirs)


def test_a_study_by_hand_keeps_its_comments_and_outlasts_a_restart(page, server):
    (study := server.folder / "study.toml").write_text(BY_HAND)
    page.goto("/ask?_name=main")
    expect(page.locator("[name=target]").first).to_have_value("verb_position")
    fill_in(page, {"spillover": "2"})
    run_and_open(page)
    assert study.read_text() == BY_HAND.replace("spillover = 1", "spillover = 2")

    page.goto("/ask?_name=main")
    fill_in(page, {"target": "", "spillover": ""})
    run_and_open(page)
    assert "target" not in sl.load(server.folder / "study-results" / "main").run["analysis"]
    assert all(
        comment in study.read_text()
        for comment in ("# My study.", "# counted from 1", "# The main analysis.")
    )

    server.stop()
    server.start()
    assert server.state() == "done" and "out of date" not in server.ask("/results").text
    (server.folder / "relatives.csv").write_text(
        (EXAMPLES / "relatives.csv").read_text().replace("nurse", "cook")
    )
    assert "Its data have changed since" in server.ask("/results?name=main").text


def test_edits_go_to_a_working_copy_and_the_findings_and_scores_follow(page, server):
    page.goto("/data?file=relatives.csv&model=tiny")
    expect(page.locator("#findings")).to_contain_text("No check found")
    cell, score = page.get_by_label("sentence, row 3", exact=True), page.locator("#row-1 .score")
    before, bits = cell.input_value(), score.text_content()
    cell.fill("The journalist who mocked the minister denied the story.")
    cell.press("Enter")
    expect(page.locator("td.flagged").first).to_contain_text("is also in row 2")
    assert score.text_content() != bits and float(bits) > 0
    assert (server.folder / "relatives.csv").read_bytes() == (
        EXAMPLES / "relatives.csv"
    ).read_bytes()
    assert (
        tomllib.loads((server.folder / "study.toml").read_text())["analysis"]["check"]["stimuli"]
        == "edited/relatives.csv"
    )

    page.get_by_label("Delete row 5", exact=True).click()
    expect(page.locator("#findings")).to_contain_text("lacks")
    for _ in range(2):
        with page.expect_navigation():
            page.get_by_text("Undo the last edit").click()
        expect(page.locator("main")).to_contain_text("48 rows")
    expect(cell).to_have_value(before)
    expect(page.get_by_text("Undo the last edit")).to_be_disabled()
    assert (server.folder / "edited" / "relatives.csv").read_text() == (
        EXAMPLES / "relatives.csv"
    ).read_text()


def test_a_corrected_role_is_kept_and_offered_in_forms(page, server):
    page.goto("/data?file=relatives.csv")
    page.get_by_label("Role of verb_position").select_option("Critical word")
    with page.expect_navigation():
        page.get_by_text("Save roles").click()
    page.goto("/ask?_command=score")
    expect(page.locator("[name=target]").first).to_have_value("verb_position")
    expect(page.locator("[name=stimuli]")).to_have_value("relatives.csv")


def test_an_error_stands_beside_its_field(page):
    page.goto("/ask?_command=match&file=relatives.csv")
    fill_in(page, {"n": "many"})
    page.locator("#ask button.main").click()
    expect(page.locator(".blamed:has([name=n])")).to_contain_text("Give a whole number")
    fill_in(page, {"n": "99"})
    page.locator("#ask button.main").click()
    page.get_by_text("Mend it in the form").first.click()
    expect(page.locator(".blamed:has([name=n])")).to_contain_text("has only 24 items")


def test_try_shows_the_commands_surprisals_by_keyboard_alone(page, server):
    page.goto("/trying")
    page.locator("textarea").focus()
    for text in ("the baker sang\nthe child gave a book", "tiny"):
        page.keyboard.press("Control+a")
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("meter")).to_have_count(8)
    shown = [float(own.get_attribute("value")) for own in page.locator("meter").all()]
    assert shown == pytest.approx(
        sl.score(["the baker sang", "the child gave a book"], server.folder / "tiny")[
            "surprisal"
        ].tolist(),
        abs=1e-3,
    )
    page.reload()
    expect(page.locator("meter")).to_have_count(8)
    page.get_by_text("Keep in the study").press("Enter")
    page.wait_for_url("**/runs")
    assert server.finished() == "done"
    assert sl.load(server.folder / "study-results" / "score").table[
        "surprisal"
    ].tolist() == pytest.approx(shown, abs=1e-3)


def test_a_row_and_a_point_lead_to_their_sentences(page, server):
    page.goto("/ask?_command=match&file=relatives.csv")
    fill_in(page, {"n": "4"})
    report = run_and_open(page)
    report.locator(".point").first.wait_for()
    report.locator("tr", has_text="24").filter(has_text="object").first.press("Enter")
    expect(page.locator("dialog h2")).to_have_text("Where the condition is object")
    expect(page.locator("dialog tbody tr")).to_have_count(24)

    page.goto("/ask?_command=ratings&file=ratings.csv")
    fill_in(page, FORMS["ratings"])
    run_and_open(page).locator(".point[title*=' ']").last.click()
    expect(page.locator("dialog tbody tr")).to_have_count(1)


def test_markup_stays_text(page, server, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    file = tmp_path / f"{markup}.csv"
    pd.DataFrame(
        {"sentence": [f'"><script>alert(1)</script> {markup}', "שלום עולם"], markup: ["a", markup]}
    ).to_csv(file, index=False)
    page.goto(server.address)
    with page.expect_navigation():
        page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("link", name=file.name).click()
    expect(page.locator("#findings")).to_contain_text("markup")
    expect(page.get_by_label(f"{markup}, row 3")).to_have_value(markup)
    assert (
        page.get_by_label("sentence, row 3").evaluate("(own) => getComputedStyle(own).direction")
        == "rtl"
    )
    page.get_by_role("link", name="Questions").click()
    page.get_by_role("link", name=steps()["score"].question).click()
    fill_in(page, {"stimuli": file.name, "models": "tiny", "verbatim": True})
    expect(run_and_open(page).locator("body")).to_contain_text("<script>alert(1)</script>")
    (server.folder / "study-results" / "score" / "report.html").write_text(
        "<script>alert(1)</script><footer>Theirs</footer>"
    )
    for address in ("/results?name=score", "/report?name=score", "/", "/runs", "/results"):
        page.goto(address, wait_until="networkidle")
        assert not page.locator("img").count()
    (server.folder / file.name).unlink()


def test_no_screen_has_a_serious_fault_of_accessibility(page, server, node_modules):
    (server.folder / "study.toml").write_text(BY_HAND)
    server.ask("/run", {})
    assert server.finished() == "done"
    screens = [
        "/",
        "/data",
        "/trying?model=tiny&text=the+baker+sang",
        "/questions",
        "/ask?_name=main",
        "/runs",
        "/results",
        "/results?name=main",
    ]
    for address in screens:
        page.goto(address, wait_until="networkidle")
        page.evaluate((node_modules / "axe-core" / "axe.min.js").read_text())
        page.evaluate("document.querySelectorAll('details').forEach((own) => (own.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") <= 1024, address
        colours = {"runOnly": ["color-contrast", "link-in-text-block"]}  # all that a scheme changes
        for scheme, rules in (("light", {}), ("dark", colours)):
            page.emulate_media(color_scheme=scheme)
            options = {"iframes": False, "resultTypes": ["violations"], **rules}
            faults = page.evaluate("(options) => axe.run(options)", options)["violations"]
            assert not [
                (address, scheme, own["id"], own["nodes"][0]["html"])
                for own in faults
                if own["impact"] in ("serious", "critical")
            ]
