"""`condition_effects` on planted scores: adjusted p, simple effects, items, caveats, figure."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import syntaxlens as sl
from designs import Scores
from scorers import Letters

ITEMS = [f"i{number}" for number in range(24, 0, -1)]


@pytest.fixture(scope="module")
def result():
    frame = pd.DataFrame(product(ITEMS, "ab", "xy"), columns=["item", "gap", "tense"])
    frame = frame.assign(
        sentence=frame["item"] + " " + frame["gap"] + frame["tense"] + " so then left here", at=5
    )
    generator = np.random.default_rng(0)
    model = Scores(
        lambda words: 9 + generator.normal(size=6) + 3 * (words[1] == "by") * (np.arange(6) == 4)
    )
    return sl.condition_effects(
        frame, {"m": model}, label=["gap", "tense"], target="at", spillover=1
    )


def by_item(result, word):
    words = result.scores().query("word == @word")
    return words.pivot(index="item", columns=["gap", "tense"], values="surprisal").loc[ITEMS]


def test_simple_effects_are_paired_tests_at_one_level(result):
    cells, rows = (
        by_item(result, "left"),
        result.table.query("region == 'target'").set_index("contrast"),
    )
    assert rows["kind"].tolist() == ["main", "main", "interaction", *["simple"] * 4]
    for name, high, low in (("b - a | tense=y", "by", "ay"), ("y - x | gap=a", "ay", "ax")):
        test = stats.ttest_rel(cells[*high], cells[*low])
        assert rows.loc[name, ["effect_low", "effect_high", "p_value"]].tolist() == pytest.approx(
            [*test.confidence_interval(), test.pvalue]
        )
        items = result.item_effects.query("region == 'target' and contrast == @name")
        assert items["item"].tolist() == ITEMS
        np.testing.assert_allclose(items["difference"], cells[*high] - cells[*low])


def test_p_is_adjusted_over_every_contrast_and_region(result):
    smallest = result.table.loc[result.table["p_value"].idxmin()]
    assert len(result.table) == 14 and smallest["p_adjusted"] == pytest.approx(
        14 * smallest["p_value"], abs=0
    )
    assert "5 of 14 effects are clearly different from zero" in result.answer[2]
    assert result.answer[0] == (
        "The clearest effect on surprisal is for m, in the region “target”: the difference "
        f"“{smallest['contrast']}”, in bits, is {smallest['effect']:.2f} (95% interval "
        f"{smallest['effect_low']:.2f} to {smallest['effect_high']:.2f})."
    )


def test_the_answer_says_at_which_level_a_simple_effect_holds():
    frame = pd.DataFrame(product(ITEMS, "ab", "xy"), columns=["item", "gap", "tense"])
    frame = frame.assign(sentence=frame["item"] + " " + frame["gap"] + frame["tense"])
    generator = np.random.default_rng(0)
    means, spreads = {"by": 13}, {"ax": 2, "bx": 2, "ay": 0.1, "by": 0.1}
    model = Scores(lambda words: [0, generator.normal(means.get(words[1], 9), spreads[words[1]])])
    answer = sl.condition_effects(frame, model, label=["gap", "tense"]).answer
    assert "over the whole sentence, where tense=y: the difference “b - a”, in" in answer[0]


def test_the_figure_has_a_panel_a_level_with_the_words_before_and_the_difference(result):
    _, means, _, differences = result.figure().axes
    assert means.get_title() == "m\ntense: y"
    assert [tick.get_text() for tick in differences.get_xticklabels()] == [
        "so",
        "then",
        "[left]",
        "here",
    ]
    cells = [by_item(result, word) for word in ("so", "then", "left", "here")]
    np.testing.assert_allclose(
        means.lines[1].get_ydata(), [cell["b", "y"].mean() for cell in cells]
    )
    bars = [stats.ttest_rel(cell["b", "y"], cell["a", "y"]).confidence_interval() for cell in cells]
    np.testing.assert_allclose(np.array(differences.collections[1].get_segments())[:, :, 1], bars)


def test_the_caveats_of_a_design_are_raised_by_region():
    frame = pd.DataFrame(product(ITEMS, "ab"), columns=["item", "condition"])
    frame = frame.assign(
        start=frame["item"] + np.where(frame["condition"] == "a", " x y", " y x"), end="ran"
    )
    model = Scores(lambda words: [len(word) for word in words])

    def caveats(stimuli):
        return sl.condition_effects(stimuli, model, text=["start", "end"]).caveats.set_index(
            "kind"
        )["text"]

    assert caveats(frame).empty
    longer = caveats(frame.assign(end=np.where(frame["condition"] == "a", "ran", "had run")))
    assert (
        "In region end, a averages 1.0 tokens and the rest 2.0" in longer["length"]
        and "word" in longer
    )
    assert set(caveats(pd.concat([frame.head(12), frame.head(1)])).index) == {
        "few groups",
        "duplicates",
    }


def test_the_command_writes_item_effects_and_says_the_caveats(cli, write, transformer, tmp_path):
    path = write(
        "s.csv", "item,a,b\n1,The baker left.,The judge left.\n2,The nurse left.,A map left.\n"
    )
    outcome = cli(
        "score",
        path,
        "-m",
        transformer("gpt2"),
        "--wide",
        "a",
        "--wide",
        "b",
        "--item-effects",
        tmp_path / "i.csv",
    )
    assert "Caveat: There are few groups" in outcome.err
    assert pd.read_csv(tmp_path / "i.csv")["item"].tolist() == [1, 2]


def test_the_answer_stays_short_and_names_the_models_without_an_effect():
    stimuli = pd.DataFrame({"item": ITEMS, "a": ITEMS, "b": [f"{item} too" for item in ITEMS]})
    flat = Scores(lambda words: [0] * len(words))
    generator = np.random.default_rng(0)
    noisy = Scores(lambda words: generator.normal(9, 0.1, len(words)))
    models = {"noisy": noisy} | {f"flat{number}": flat for number in range(6)}
    answer = sl.condition_effects(stimuli, models, wide=["a", "b"]).answer
    assert len(answer) == 4 and "is for noisy, over the whole sentence" in answer[0]
    assert "1 of 7 effects is" in answer[2]
    assert answer[3].startswith("No effect is shown for flat0, flat1, flat2 or 3 ")
    answer = sl.condition_effects(stimuli, flat, wide=["a", "b"]).answer
    assert answer[0] == "No effect is shown to differ from zero, among the 1 tested."


def test_a_design_that_lacks_a_cell_can_be_drawn():
    frame = pd.DataFrame(product(ITEMS, "ab", "xy"), columns=["item", "gap", "tense"])
    frame = frame.query("gap == 'a' or tense == 'x'")
    frame = frame.assign(sentence=frame["item"] + " " + frame["gap"] + frame["tense"])
    figure = sl.condition_effects(frame, Letters(), label=["gap", "tense"]).figure()
    assert [len(axes.lines) for axes in figure.axes[:2]] == [2, 1]


def test_items_with_the_same_sentences_count_once():
    sentences = [f"{'x' * (1 + item * at % 7)} {item} {at}" for item in range(8) for at in (2, 3)]
    frame = pd.DataFrame(product(range(8), "ab"), columns=["item", "condition"])
    frame["sentence"] = sentences
    copied = pd.concat([frame.assign(item=frame["item"] + 8 * copy) for copy in range(3)])
    columns = ["effect", "effect_low", "effect_high", "p_value"]
    once, thrice = (
        sl.condition_effects(each, Letters()).table[columns] for each in (frame, copied)
    )
    assert once.notna().all(axis=None)
    np.testing.assert_allclose(thrice, once)
