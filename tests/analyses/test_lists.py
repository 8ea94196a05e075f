"""Counterbalanced lists, Maze distractors, and the experiments that show them."""

import json
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wordfreq import zipf_frequency

import planning
import syntaxlens as sl

MARKUP = "</script><img src=x onerror=alert(1)>"
ITEMS = pd.DataFrame(
    [
        (1, "comma", "When the dog barked, the cat ran.", "", ""),
        (1, "none", "When the dog barked the cat ran.", "Did it <b>run</b>?", "yes"),
        (2, "comma", f'After "Zoë" left, {MARKUP} the host slept.', "Did the host leave?", "no"),
        (2, "none", 'After "Zoë" left the host slept.', "", ""),
    ],
    columns=["item", "condition", "sentence", "question", "answer"],
)
FILLERS = pd.DataFrame(
    {
        "sentence": ["Try this one first.", "Rain fell all night.", "Nobody came to the door."],
        "condition": ["practice", "", ""],
    }
)


def design(items, conditions):
    rows = [
        (item, f"c{at}", f"Sentence {item} in {at}.")
        for item in range(items)
        for at in range(conditions)
    ]
    return pd.DataFrame(rows, columns=["item", "condition", "sentence"])


@given(
    st.integers(1, 30),
    st.integers(2, 8),
    st.integers(0, 35),
    st.sampled_from(["auto", "conditions"]),
    st.integers(0, 99),
)
def test_lists_are_balanced_and_keep_their_order_rules(items, conditions, fillers, apart, seed):
    sentences = [f"Filler {at}." for at in range(fillers)] or None
    table = sl.lists(
        design(items, conditions), fillers=sentences, apart=apart, seed=seed, group="item"
    ).lists
    critical = table[table["condition"] != "filler"]
    assert sorted(critical["sentence"]) == sorted(design(items, conditions)["sentence"])
    assert table["list"].nunique() == conditions
    for _, own in table.groupby("list"):
        labels = own["condition"].tolist()
        counts = [labels.count(f"c{at}") for at in range(conditions)]
        assert own["item"].is_unique and own["order"].tolist() == list(
            range(1, items + fillers + 1)
        )
        assert sum(counts) == items and max(counts) - min(counts) <= 1
        assert labels[0] == "filler" or not fillers
        neighbours = [pair for pair in pairwise(labels) if "filler" not in pair]
        assert all(first != second for first, second in neighbours)
        assert not (neighbours and apart == "auto" and fillers >= items)


def test_orders_follow_the_seed():
    first, again, other = (sl.lists(design(12, 2), seed=seed).lists for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


@pytest.mark.parametrize(
    ("stimuli", "options", "message"),
    [
        (design(9, 2).drop(3), {}, "row 3: item '1' lacks 'c1'"),
        (design(9, 2).iloc[[0, *range(18)]], {}, "item '0' has 'c0' twice"),
        (
            design(9, 2),
            {"apart": "items", "fillers": ["A b."]},
            "Add 8, or pass --apart conditions",
        ),
        (design(9, 2).assign(question="Why?"), {}, "--answer"),
        (design(9, 2).assign(question="Why?", answer="because"), {}, "neither yes nor no"),
        (
            design(9, 2),
            {"fillers": FILLERS.rename(columns={"sentence": "x"})},
            "Call one of them 'sentence'",
        ),
        (design(9, 2), {"maze": True}, "Name it with -m"),
        (design(9, 2), {"fillers": FILLERS.assign(condition="c0")}, "would be pooled"),
    ],
)
def test_materials_that_will_not_do_are_refused(stimuli, options, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.lists(stimuli, **options)


class DislikesR:
    """A word with an r is unlikely, unless it follows "dog". Capitals cost a bit."""

    def score(self, sentences):
        def bits(before, word):
            return (
                2
                + 30 * ("r" in word.lower() and before != "dog")
                + (not word.islower())
                + 40 * (before == "dog" and "k" not in word and "s" in word)
            )

        return [sl.WordScores(list(map(bits, ["", *words], words))) for words in sentences]


def test_a_shared_distractor_is_bad_in_every_condition(write):
    items = pd.DataFrame(
        {
            "item": 1,
            "condition": ["a", "b"],
            "sentence": ["The dog was with Ann.", "The big cat was with Ann."],
        }
    )
    options = {"maze": True, "language": "en", "group": "item"}
    result = sl.lists(items, DislikesR(), **options)
    first, second = (own.split() for own in result.distractors["distractors"])
    assert first[0] == second[0] == "x-x-x" and first[-3:] == second[-3:]
    assert {"r", "s"} <= set(first[2]) and all(
        "r" in word.lower() for word in first[1:] + second[1:]
    )
    assert first[-1].istitle() and first[-1].endswith(".") and len(set(second)) == len(second)
    assert all(
        abs(len(row.word) - len(row.distractor)) <= 2 and zipf_frequency(row.distractor, "en") > 3
        for row in result.words.query("position > 1").itertuples()
    )

    edited = result.distractors.assign(distractors=["x-x-x mine ? ? Own.", "? ? ? ? ? ?"])
    again = (
        sl.lists(items, DislikesR(), distractors=edited, ban=write("ban.txt", first[2]), **options)
        .distractors["distractors"][0]
        .split()
    )
    assert again[1] == "mine" and again[-1] == "Own." and again[2] not in ("?", first[2])


def test_distractors_are_in_the_language_of_the_text():
    items = pd.DataFrame(
        {
            "item": 1,
            "condition": ["a", "b"],
            "sentence": ["Das Kind hat gut gegessen.", "Das Kind hat gut getanzt."],
        }
    )
    words = sl.lists(items, DislikesR(), maze=True, language="de", group="item").words.query(
        "position > 1"
    )["distractor"]
    assert min(zipf_frequency(word, "de") for word in words) > 3.5
    assert max(zipf_frequency(word, "de") - zipf_frequency(word, "en") for word in words) > 1.5


@pytest.mark.verify
def test_gpt2s_distractors_are_bad_under_another_model(data, pretrained):
    result = sl.lists(
        data / "garden-paths" / "items_ClassicGP.pivot.csv",
        pretrained("openai-community/gpt2"),
        maze=True,
    )
    assert (
        planning.leads_under(pretrained("EleutherAI/pythia-70m"), result.words) >= 5
    ).mean() >= 0.95


def exported(platform, task, folder):
    sentences = pd.concat([ITEMS, FILLERS])["sentence"]
    own = pd.DataFrame(
        {
            "sentence": sentences,
            "distractors": [" ".join(["<i>no"] * len(text.split())) for text in sentences],
        }
    )
    options = {"distractors": own} if task == "maze" else {}
    result = sl.lists(
        ITEMS,
        fillers=FILLERS,
        platform=platform,
        task=task,
        group="item",
        verbatim=True,
        out=folder,
        **options,
    )
    return result.lists.query("list == 2")


def assert_read_back(file, planned, task):
    read = sl.trials(file, verbatim=True)
    planned = planned[planned["condition"] != "practice"]
    trials = read.drop_duplicates("trial")
    columns = ["item", "condition", "sentence"]
    assert trials[columns].astype(str).to_numpy().tolist() == planned[columns].to_numpy().tolist()
    if task == "ratings":
        assert read["response"].astype(int).tolist() == [3] * len(planned)
    else:
        assert (
            read["word"].tolist() == " ".join(planned["sentence"]).split()
            and read["time"].notna().all()
        )
    if task != "maze":  # every question was answered with yes
        assert (
            trials["correct"].fillna(-1).tolist()
            == planned["answer"].map({"yes": 1, "no": 0, "": -1}).tolist()
        )
    return read


@pytest.mark.parametrize("task", ["reading", "maze", "ratings"])
def test_trials_reads_what_the_jspsych_experiment_saved(task, tmp_path, browser_page, node_modules):
    planned, page = exported("jspsych", task, tmp_path), browser_page
    library = node_modules / "jspsych" / "dist" / "index.browser.min.js"
    page.route(
        "**/jspsych@*/**",
        lambda route: route.fulfill(path=library, headers={"Access-Control-Allow-Origin": "*"}),
    )
    page.clock.install()
    page.goto((tmp_path / "experiment.html").as_uri() + "?list=2&participant=p7")

    def press(key, once_shown):
        page.locator(once_shown).first.wait_for()
        page.clock.fast_forward(300)  # at a script's own pace, the times would be refused as no ms
        page.keyboard.press(key, delay=5)

    press(" ", "text=Press the space bar to begin")
    with page.expect_download() as saving:
        for trial in planned.itertuples():
            words = trial.sentence.split()
            if task == "ratings":
                press("3", f"p:text-is({json.dumps(trial.sentence, ensure_ascii=False)})")
            elif task == "reading":
                press(" ", ".word")
            for at, word in enumerate(words) if task != "ratings" else ():
                page.locator(".shown, .choice").first.wait_for()
                shown = page.locator(".shown, .choice").all_text_contents()
                key = " " if task == "reading" else "ei"[shown.index(word)]
                assert word in shown
                if task == "maze" and at == 2:
                    press("e" if key == "i" else "i", ".choice")
                press(key, ".shown, .choice")
            if trial.question:
                press("f", f"p:text-is({json.dumps(trial.question)})")
    saving.value.save_as(tmp_path / "saved.json")
    read = assert_read_back(tmp_path / "saved.json", planned, task)
    assert set(read["participant"]) == {"p7"}
    if task != "ratings":
        assert read["time"].min() >= 299  # the page rounds
    if task == "maze":
        assert (read["correct"] == (read["position"] != 3)).all()


@pytest.mark.parametrize("task", ["reading", "maze", "ratings"])
def test_trials_reads_what_the_pcibex_script_logs_on_a_stand_in(
    task, tmp_path, browser_page, write
):
    planned = exported("pcibex", task, tmp_path)
    for script in (Path(__file__).with_name("pcibex_stand_in.js"), tmp_path / "main.js"):
        browser_page.add_script_tag(content=script.read_text(encoding="utf-8"))
    read = assert_read_back(write("results.csv", browser_page.evaluate("results()")), planned, task)
    assert set(read["participant"]) == {"p,1"}
