"""`reading_times` on trials: who read what, what is left out, and the effects in ms."""

import hashlib
import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import syntaxlens as sl
import twins
from people import Digits, maze_like
from syntaxlens.core import limits

BY_TRIAL = {"participant": "person", "sentence": "sentence", "label": "condition"}
OPTIONS = {**BY_TRIAL, "region": "region", "fit_on": "filler"}
PREDICTORS = [
    name + lag
    for name in ("surprisal_corrected", "length", "frequency")
    for lag in ("", "_lag1", "_lag2")
]


@pytest.fixture
def trials():
    return maze_like(np.random.default_rng(0), people=8, items=8, fillers=10)


def run(table, model=None, **options):
    return sl.reading_times(table, model or Digits(), **{**OPTIONS, **options})


def slope_by_refitting(rows):
    """The interval, by refitting without each item and each participant."""
    each = [
        [
            regression(rows[rows[unit] != name]).params[PREDICTORS[:3]].sum()
            for name in set(rows[unit])
        ]
        for unit in ("item", "participant")
    ]
    variance = sum((len(values) - 1) * np.var(values) for values in each)
    half = stats.t.ppf(0.975, min(map(len, each)) - 1) * np.sqrt(variance)
    return [regression(rows).params[PREDICTORS[:3]].sum() + side * half for side in (0, -1, 1)]


def regression(rows):
    return sm.OLS(rows["response"], sm.add_constant(rows[PREDICTORS])).fit()


def contrast(rows, column="time"):
    units = rows["item"], rows["participant"]
    return twins.crossed_difference(rows[column], rows["condition"] == "b", *units)


def test_the_slope_and_the_effects_equal_refitting_without_each_person_and_item(trials):
    result = run(trials.sample(frac=0.9, random_state=1))
    rows, effect = result.trials, result.effects.iloc[0]
    fillers = rows.query("condition == 'filler' and position > 1")
    assert result.table["n"].item() == len(fillers)
    assert result.table.loc[0, "ms_per_bit":"ms_per_bit_high"].tolist() == pytest.approx(
        slope_by_refitting(fillers)
    )
    verbs = rows.query("region == 'verb'")
    assert effect["contrast"] == "b - a" and effect["region"] == "verb"
    assert effect["observed":"observed_high"].tolist() == pytest.approx(contrast(verbs))
    verbs = verbs.assign(
        slow=regression(fillers).predict(sm.add_constant(verbs[PREDICTORS], has_constant="add"))
    )
    value, low, high = contrast(verbs, "slow")
    assert effect["predicted"] == pytest.approx(value)
    assert effect["predicted_low"] < low < high < effect["predicted_high"]


def test_a_fit_to_logarithms_is_given_in_ms(trials):
    plain, logged = run(trials), run(trials, log=True)
    fillers = logged.trials.query("analysed")
    assert fillers["response"].tolist() == pytest.approx(np.log(fillers["time"]).tolist())
    slope = regression(fillers).params[PREDICTORS[:3]].sum()
    assert logged.table.loc[0, ["log_per_bit", "ms_per_bit"]].tolist() == pytest.approx(
        [slope, slope * fillers["time"].mean()]
    )
    assert fillers["predicted"].mean() == pytest.approx(fillers["time"].mean(), rel=0.005)
    verbs = logged.trials.query("region == 'verb'")
    in_ms = 2 * verbs["time"].mean() * np.tanh(contrast(verbs, "response")[0] / 2)
    assert logged.effects["observed"][0] == pytest.approx(in_ms)
    assert "taken in logarithms" in logged.methods
    assert logged.effects["predicted"][0] == pytest.approx(plain.effects["predicted"][0], rel=0.2)


def test_missing_rows_change_no_context_and_each_text_is_scored_once(trials):
    whole, model = run(trials), Digits()
    gappy = run(trials[trials["position"] != 2].assign(position=lambda t: t["position"] + 1), model)
    assert gappy.words[PREDICTORS].equals(whole.words[PREDICTORS])
    assert sorted(map(" ".join, model.seen)) == sorted(set(trials["sentence"]))


def test_the_order_of_rows_and_the_way_of_saving_change_nothing(trials, write):
    saved = trials[::-1].to_csv(sep=";", decimal=",", index=False).encode("utf-16")
    found, expected = run(write("t.csv", saved)), run(trials)
    for name in ("table", "effects", "item_effects"):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name))


def test_a_target_column_gives_the_regions(trials):
    trials["verb"] = np.where(trials["condition"] == "filler", np.nan, 5)
    aligned = run(trials, region=None, target="verb", spillover=1).effects
    assert aligned["region"].tolist() == ["target", "target+1"]
    pd.testing.assert_frame_equal(
        aligned.drop(columns="region"), run(trials).effects.drop(columns="region")
    )


def test_phrases_and_unspaced_text_are_found_in_their_sentence(trials):
    trials["position"] //= 2
    keys = ["person", "item", "condition", "sentence", "position"]
    phrases = trials.groupby(keys, as_index=False).agg({"word": " ".join, "rt": "sum"})
    words = run(phrases, region=None).words
    assert words["surprisal"].tolist() == [
        sum(int(w[-1]) for w in p.split()) for p in words["word"]
    ]
    unspaced = phrases.assign(
        **{name: phrases[name].str.replace(" ", "") for name in ("word", "sentence")}
    )
    assert run(unspaced, region=None).words["word"].equals(words["word"].str.replace(" ", ""))


def test_every_exclusion_is_counted(trials, tmp_path):
    trials["correct"] = np.where(trials["person"] == "p3", "no", "Yes")
    trials.loc[[0, 1, 2, 3], "rt"] = np.nan, 5, 152_000, 5000
    result = run(trials, keep="correct=yes", range="200,5000")
    counts = result.exclusions["rows"]
    assert counts[:4].tolist() == [1, len(trials) // 8, 1, 1] and counts.sum() == len(trials)
    assert (
        counts.iloc[-1] == result.table["n"].item() and result.table["n_participants"].item() == 7
    )
    assert "No trials are left of 1 participant, after the exclusions: 'p3'." in set(
        result.caveats["text"]
    )
    page = (result.save(tmp_path) / "report.html").read_text()
    assert "144 where correct is not Yes; 1 where the time is under 200; 1 where" in page
    saved = pd.read_csv(tmp_path / "trials.csv")
    assert len(saved) == len(trials) and set(trials) <= set(saved)
    assert saved["excluded"].notna().sum() == counts[:4].sum()


def test_readers_are_averaged_only_on_request(trials):
    with pytest.raises(sl.SyntaxLensError, match=r"differ in 'person'.*--participant.*--average"):
        run(trials, participant=None)
    result = run(trials.rename(columns={"person": "subject"}), participant=None, average=True)
    assert "the mean times of 60 words" in result.methods
    assert result.table["n"].item() == 10 * 6
    assert result.table["ms_per_bit"].item() == pytest.approx(
        run(trials).table["ms_per_bit"].item()
    )


def test_a_condition_in_one_item_gets_no_interval(trials):
    result = run(trials[(trials["condition"] != "b") | (trials["item"] == "i0")])
    assert result.effects[["observed_low", "predicted_low"]].isna().all(axis=None)
    assert "'b' occurs in one item only" in " ".join(result.caveats["text"])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda t: t.assign(word=t["word"].mask(t.index == 11, "zebra")),
            {},
            "row 12: the word is 'zebra'.*position 3",
        ),
        (
            lambda t: t.assign(position=t["position"].mask(t.index == 7, 99)),
            {},
            "row 8: .* no word at position 99",
        ),
        (
            lambda t: t.assign(person=t["person"].mask(t.index == 4, "")),
            {},
            "row 5: 'person' is empty",
        ),
        (lambda t: t, {"range": "0.2,5"}, "none of the 1,152 rows is left.*over 5"),
        (lambda t: t, {"range": "5000"}, "as in 200,5000"),
        (lambda t: t, {"keep": "person=nobody"}, "'nobody', which no row has"),
        (lambda t: t, {"keep": "person"}, "correct=yes"),
        (lambda t: t, {"fit_on": "fillers"}, "Choose from"),
        (lambda t: t, {"label": None}, "needs conditions"),
        (lambda t: t, {"conditions": "a"}, "needs two conditions"),
        (lambda t: t.assign(region=t["condition"]), {}, "no region occurs in two"),
        (
            lambda t: t.assign(rt=t["rt"].mask(t.index == 9, 0)),
            {"log": True, "range": "0,5000"},
            "cannot be logged",
        ),
        (lambda t: t, {"observed": "effects.csv"}, "--predict"),
    ],
)
def test_bad_trials_are_refused_before_scoring(trials, change, options, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        run(change(trials), model := Digits(), **options)
    assert not model.seen


def test_trials_have_a_limit_of_their_own(trials, monkeypatch):
    assert (
        limits.TRIALS.rows >= 5e6
        and limits.TRIALS.cells >= 13 * 5e6
        and limits.TRIALS.bytes >= 150 * 5e6
    )
    monkeypatch.setattr(limits, "TRIALS", limits.TRIALS._replace(rows=1000))
    with pytest.raises(sl.SyntaxLensError, match="more than 1,000 rows"):
        run(trials)


@pytest.mark.parametrize(
    ("bits", "extra", "said"),
    [
        (3, 0, "the right direction, and a size that cannot be told from people's"),
        (3, 400, "the right direction, but too small an effect (20% of people's)"),
        (-3, 400, "the wrong direction"),
        (0, 400, "no clear effect, and clearly less than people's"),
        (-3, 75, "clear prediction, that of Digits, b is read faster than a"),
    ],
)
def test_the_answer_leads_with_direction_and_size(bits, extra, said):
    table = maze_like(
        np.random.default_rng(1), people=24, items=24, fillers=20, bits=bits, extra=extra
    )
    answer = run(table).answer
    assert said in answer[1] and len(answer) == 4
    assert "improves the prediction of reading times in the condition filler, beyond" in answer[2]
    assert ("No effect is clear in people" in answer[0]) == (extra == 75)


def test_many_models_and_effects_still_get_four_sentences():
    class Letters:
        def score(self, sentences):
            return [sl.WordScores([ord(w[0]) % 7 for w in words], "pseudo") for words in sentences]

    table = maze_like(np.random.default_rng(1), people=12, items=12, fillers=20, extra=400)
    models = {"one": Digits(), "two": Digits(), "letters": Letters()}
    people, predictions, gains, slope = run(table, models).answer
    assert people.startswith("In people, b is read more slowly than a (region: verb)")
    assert people.endswith("; 1 of the 2 effects is clear.")
    assert predictions == (
        "For that effect, letters predicts no clear effect, and clearly less than people's; one "
        "and two predict the right direction, but too small an effect."
    )
    assert "from one and two improves" in gains and "that from letters is not shown to" in gains
    assert "letters can see the words to come" in gains and slope.startswith("With one, whose")


def test_every_input_gives_the_same_tables_and_columns(trials, tmp_path):
    full = run(trials, log=True)
    means = trials.query("condition == 'filler'").groupby(["item", "position", "word"])["rt"].mean()
    plain = sl.reading_times(means.reset_index(), Digits())
    loaded = sl.load(plain.save(tmp_path))
    own = {"person", "rt", "sentence", "input_region"}
    for result in (plain, loaded):
        assert result.tables.keys() == full.tables.keys()
        for name, table in full.tables.items():
            assert set(result.tables[name]) - own == set(table) - own, name
    assert len(loaded.trials) == loaded.exclusions["rows"].sum() == len(means)
    assert loaded.answer == plain.answer and loaded.effects.empty
    assert (tmp_path / "analysis.R").exists() and len(loaded.figure().axes) == 2


def test_the_figure_sets_people_beside_the_model(trials):
    result = run(trials)
    (axes,) = result.figure().axes
    for name, line, bars in zip(
        ("observed", "predicted"), axes.lines, axes.collections, strict=False
    ):
        assert line.get_ydata().tolist() == result.effects[name].tolist()
        ends = [segment[:, 1].tolist() for segment in bars.get_segments()]
        assert ends == result.effects[[f"{name}_low", f"{name}_high"]].to_numpy().tolist()
    assert [text.get_text() for text in axes.figure.legends[0].texts] == [
        " People",
        " Digits, predicted",
    ]


@pytest.fixture
def others(trials):
    rows = trials.query("condition != 'filler'").drop_duplicates(["item", "condition"])
    return rows[["item", "condition", "sentence"]].assign(verb=4)


def published(**changes):
    row = {
        "contrast": "a − b",
        "region": "target",
        "observed": -300,
        "observed_low": -340,
        "observed_high": -260,
    }
    return pd.DataFrame([row]).assign(**changes)


def test_other_stimuli_get_the_same_predictions_beside_published_effects(trials, others):
    aligned = {"predict": others, "target": "verb", "target_base": 0, "region": None}
    effect = (result := run(trials, observed=published(), **aligned)).effects.iloc[0]
    assert effect["predicted"] == pytest.approx(-run(trials).effects["predicted"][0])
    assert effect[["contrast", "observed", "observed_high"]].tolist() == ["a - b", -300, -260]
    assert "too small" in result.answer[1] and "came from another task" in result.answer[2]
    by_item = pd.concat([published(item=f"i{n}", observed=-270 - 5 * n) for n in range(8)])
    result = run(trials, observed=by_item, **aligned)
    assert result.effects["observed"][0] == by_item["observed"].mean()
    assert result.effects[["observed_low", "observed_high"]].isna().all(axis=None)
    assert result.answer[0].startswith("No effect has an interval in the people of another study")
    assert "leaves out the variance between participants" in result.methods
    both = run(trials, observed=pd.concat([by_item, published(item="NA")]), **aligned)
    assert both.effects["observed_high"][0] == -260 and "too small" in both.answer[1]
    assert both.answer[0].startswith("In the people of another study")
    assert "came from another study" in both.methods and "that study's own" in both.methods
    assert result.item_effects["observed"].tolist() == by_item["observed"].tolist()


def test_other_files_are_checksummed_and_their_texts_not_scored_again(trials, others, write):
    files = {
        "predict": write("others.csv", others.to_csv(index=False)),
        "observed": write("observed.csv", published().to_csv(index=False)),
        "frequency": write("counts.csv", f"word,count\n{trials['word'][0]},90\nbaker2,9\n"),
    }
    result = run(trials, model := Digits(), target="verb", region=None, **files)
    assert sorted(map(" ".join, model.seen)) == sorted(set(trials["sentence"]))
    record = sl.load(result.save(files["predict"].parent / "out")).run
    assert record["input_checksums"] == {
        name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observed": np.nan}, "the effect is missing"),
        ({"contrast": "GPE"}, "row 1: the contrast is not one.*'b - a'"),
        ({"region": "7"}, "the region is none of 'target'"),
        ({"item": "i99"}, "no such item"),
        ({"observed": 0}, "outside its interval"),
        ({"observed_high": np.nan}, "only one end"),
    ],
)
def test_bad_published_effects_are_refused(trials, others, change, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        run(trials, predict=others, target="verb", observed=published(**change))


@pytest.mark.parametrize("name", ["sp", "sp-left", "srn", "gpt2", "bert"])
def test_every_kind_of_scorer_gets_effects(trials, trained, transformer, name):
    model = trained.get(name) or transformer(name, "wordpiece" if name == "bert" else "bpe")
    names = dict(
        zip(
            "123456789",
            ["the", "a", "baker", "judge", "gave", "sent", "map", "book", "to"],
            strict=True,
        )
    )
    for column in ("word", "sentence"):
        trials[column] = trials[column].str.replace(
            r"[a-z]+(\d)", lambda m: names[m[1]], regex=True
        )
    assert np.isfinite(run(trials, model).effects.loc[:, "observed":"predicted_high"]).all(
        axis=None
    )


def test_without_r_the_report_says_how_to_get_it(trials, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    result = run(trials, mixed=True)
    assert result.mixed.empty and "r-cran-lmertest" in result.caveats["text"].iloc[-1]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for R is a shell script")
@pytest.mark.parametrize(
    ("variable", "home"),
    [("R_HOME", "."), ("PROGRAMFILES", "R/R-4.10.0"), ("LOCALAPPDATA", "Programs/R/R-4.10.0")],
)
def test_r_is_found_outside_the_path(variable, home, tmp_path, monkeypatch):
    for folder in (home.replace("10", "9"), home):
        (program := tmp_path / folder / "bin" / "Rscript").parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!/bin/sh\nexit {int(folder != home)}\n")
        program.chmod(0o755)
    monkeypatch.delenv("R_HOME", raising=False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv(variable, str(tmp_path))
    assert sl.reading_times.spec.request("times.csv", "a-model", mixed=True).surroundings() == ""


def named_as_gaps(trials):
    """A condition, item, person, region and word that other programs take for missing values."""
    names = {"a": "NA", "b": "nan", "i0": "NA", "i1": "null", "p0": "NA", "verb": "NA"}
    names |= {"i2": "baker", "p1": "JK"}  # among numbers alone, NA would be a gap
    roles = ["condition", "item", "person", "region"]
    renamed = trials.assign(**{name: trials[name].replace(names) for name in roles})
    renamed["region"] = renamed["region"].replace("next", "null")
    return renamed


def test_names_that_look_like_gaps_lose_nothing(trials, write, tmp_path):
    renamed = named_as_gaps(trials)
    result = run(write("trials.csv", renamed.to_csv(index=False)))
    for found in (result, sl.load(result.save(tmp_path / "out"))):
        assert found.effects["region"].tolist() == ["NA", "null"]
        assert set(found.effects["contrast"]) == {"nan - NA"}
        assert {"NA", "null"} < set(found.item_effects["item"])
    observed = ["observed", "observed_low", "observed_high"]
    np.testing.assert_allclose(result.effects[observed], run(trials).effects[observed])

    stimuli = renamed.query("condition != 'filler'").drop_duplicates(["item", "condition"])
    parts = stimuli["sentence"].str.extract(r"(?P<start>(?:\S+ ){3}\S+) (?P<NA>.*)")
    effects = pd.concat(published(contrast="nan - NA", region="NA", item=i) for i in ("NA", ""))
    result = run(
        renamed,
        predict=write("others.csv", stimuli[["item", "condition"]].join(parts).to_csv(index=False)),
        predict_text=["start", "NA"],
        observed=write("observed.csv", effects.to_csv(index=False)),
    )
    assert result.effects.set_index("region").loc["NA", "observed_low"] == -340
    given = result.item_effects.dropna(subset="observed")
    assert given[["region", "item"]].to_numpy().tolist() == [["NA", "NA"]]


def test_words_that_look_like_gaps_are_words(trials, write):
    class Vowels:
        def score(self, sentences):
            return [sl.WordScores([sum(map(ord, w)) % 7 for w in words]) for words in sentences]

    for column in ("word", "sentence"):
        for stem, word in (("pilot", "NA"), ("baker", "nan"), ("cabinet", "null")):
            trials[column] = trials[column].str.replace(rf"{stem}\d", word, regex=True)
    result = run(write("trials.csv", trials.to_csv(index=False)), Vowels())
    assert result.trials["word"].tolist() == trials["word"].tolist()
    assert result.table["n"].item() == 8 * 10 * 6


class Lengths:
    """Its surprisal follows from a word's length, but for rounding."""

    def __init__(self, bits=0.7):
        self.bits = bits

    def score(self, sentences):
        lengths = ([len(word) for word in words] for words in sentences)
        return [sl.WordScores(np.float32(each) * self.bits + 1) for each in lengths]


@pytest.mark.parametrize(("bits", "log"), [(0.7, False), (0.7, True), (0, False)])
def test_a_surprisal_that_follows_from_the_baselines_has_no_slope(trials, bits, log, tmp_path):
    result = run(trials, Lengths(bits), log=log)
    assert result.table.filter(like="per_bit").isna().all(axis=None)
    assert result.effects["predicted"].isna().all() and result.effects["observed"].notna().all()
    assert result.table["gain"].item() == pytest.approx(0, abs=1e-6)
    assert result.answer[-1].endswith("so a bit has no cost of its own.")
    assert "There is no slope" in (result.save(tmp_path) / "report.html").read_text()


def test_one_clear_effect_among_many_is_not_taken_for_a_finding():
    table = maze_like(np.random.default_rng(1), people=12, items=12, fillers=10, bits=0)
    table["region"] = "word" + table["position"].astype(str)
    before = run(table).effects.iloc[-1]
    shift = 1.05 * (before["observed_high"] - before["observed"]) - before["observed"]
    table.loc[(table["condition"] == "b") & (table["position"] == 7), "rt"] += shift
    result = run(table)
    assert result.effects["p_value"].iloc[-1] < 0.05 < result.effects["p_adjusted"].min()
    assert result.answer[0].endswith(
        "none after adjusting for their number, so this may be chance."
    )


@pytest.mark.slow
def test_r_keeps_names_that_look_like_gaps_and_gives_no_collinear_slope(trials, lmer):
    result = run(named_as_gaps(trials), {"NA": Digits(), "lengths": Lengths()}, mixed=True)
    assert result.mixed["model"].tolist() == ["NA", "lengths", "", ""]
    assert result.mixed["estimate"].isna().tolist() == [False, True, False, False]
    assert result.mixed["region"].tolist()[2:] == ["NA", "null"]
    assert result.mixed["n"].tolist()[2:] == [64, 64]


def test_a_study_fits_again_once_r_is_there(lmer, monkeypatch):
    def surroundings(mixed):
        return sl.reading_times.spec.request("times.csv", "a-model", mixed=mixed).surroundings()

    with_r = [surroundings(mixed) for mixed in (False, True)]
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    assert surroundings(False) == with_r[0] and surroundings(True) != with_r[1]


@pytest.mark.slow
def test_users_text_stays_data_in_r_and_in_the_report(trials, lmer, tmp_path):
    names = {"a": '=a"); stop("', "b": "`b` <b>é\\"}
    trials = trials.assign(condition=trials["condition"].replace(names), response="NA", model='x"')
    result = sl.reading_times(trials, {"-m $(x)": Digits()}, mixed=True, **OPTIONS)
    slope, effect, _ = (row for _, row in result.mixed.iterrows())
    assert slope["model"] == "-m $(x)" and effect["term"] == f"{names['b']} - {names['a']}"
    assert slope["low"] < result.table["ms_per_bit"].item() < slope["high"]
    assert effect["estimate"] == pytest.approx(result.effects["observed"][0], abs=1)
    assert "participant" in effect["formula"] and "item" in effect["formula"]
    folder = result.save(tmp_path / "my results")
    assert "<b>" not in (page := (folder / "report.html").read_text()) and "Mixed models" in page
    assert all(warning in page.replace("&#39;", "'") for warning in result.mixed["warning"])
    before = (folder / "mixed.csv").rename(tmp_path / "before.csv")
    lmer(folder / "analysis.R")
    np.testing.assert_allclose(
        *(pd.read_csv(path)["estimate"] for path in (before, folder / "mixed.csv"))
    )
    assert "analysis.R" in json.loads((folder / "run.json").read_text())["files"]
