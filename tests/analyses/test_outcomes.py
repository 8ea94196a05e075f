"""`reading-times` and `ratings` for any measure, and straight from raw files."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import outcomes
import raw_files
import syntaxlens as sl
from scorers import Letters

NAMES = ["gaze", "N400", "regression"]


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """Each letter of a repeated word costs less, which length cannot explain."""
    path = tmp_path_factory.mktemp("ibex") / "results"
    sittings = enumerate(islice(raw_files.sittings(items=12), 10))
    path.write_text("".join(raw_files.ibex(*sitting) for sitting in sittings))
    return path, sl.trials(path)


class Vowels:
    def score(self, sentences):
        return [sl.WordScores([sum(map(word.count, "aeo")) for word in own]) for own in sentences]


@pytest.fixture(scope="module")
def several(words):
    rows, generator = words[1].drop(columns="time"), np.random.default_rng(0)
    bits = rows["word"].astype(str).str.count("[aeo]")
    rows["gaze"] = (words[1]["time"] + 20 * bits).mask(generator.random(len(rows)) < 0.2, 0)
    rows["N400"] = generator.normal(0.5 - 0.4 * bits + (rows["condition"] == "object"))
    rows["regression"] = generator.random(len(rows)) < 0.1 + 0.15 * bits
    return sl.reading_times(rows, Vowels(), outcome=NAMES)


def test_each_outcome_has_its_own_unit_and_regression(several):
    table = several.table.set_index("outcome")
    assert table["unit"].tolist() == ["ms", "µV", "log odds"]
    assert table["ms_per_bit"].notna().tolist() == [True, False, False]
    for name, lags in zip(NAMES, (["", "_lag1", "_lag2"], [""], [""]), strict=True):
        rows = several.trials.query("outcome == @name and analysed")
        columns = [
            kind + lag for kind in ("surprisal_corrected", "length", "frequency") for lag in lags
        ]
        model = sm.Logit if name == "regression" else sm.OLS
        slopes = model(rows["response"], sm.add_constant(rows[columns])).fit(disp=0).params
        assert table["per_bit"][name] == pytest.approx(slopes[columns[: len(lags)]].sum())
    assert "µV" in several.answer[-1] and "log odds" in several.answer[-1]
    assert "time" not in " ".join(several.caveats["text"])


def test_a_skip_is_missing_and_never_a_time_of_zero(several):
    rows = several.trials.query("outcome == 'gaze'")
    assert rows["time"].min() >= 200 and 0.15 < rows["time"].isna().mean() < 0.25


def test_each_outcome_has_its_effects(several):
    effects = several.effects.set_index("outcome")
    assert effects["observed_low"]["N400"] < -1 < effects["observed_high"]["N400"] < 0
    assert effects["predicted"].notna().all() and effects["unit"].tolist() == [
        "ms",
        "µV",
        "log odds",
    ]


def test_a_raw_file_gives_what_its_tidy_table_gives(words):
    raw, tidy = (sl.reading_times(source, Vowels()) for source in words)
    pd.testing.assert_frame_equal(raw.table, tidy.table)
    assert raw.effects["contrast"].tolist() == ["subject - object"]


def test_ratings_take_a_raw_file(write):
    sentences = [raw_files.sentence_of(item, "object") + " yes" * item for item in range(8)]
    rows = [
        {"trial_type": "html-button-response", "trial_index": at, "time_elapsed": 1, "rt": 900}
        | {"stimulus": f"<p>{text}</p>", "item": at, "response": (at * 5 + person) % 7}
        for person in range(3)
        for at, text in enumerate(sentences)
    ]
    raw = sl.ratings(write("all.csv", pd.DataFrame(rows).to_csv(index=False)), Letters())
    plain = pd.DataFrame({"participant": np.repeat(range(3), 8), "sentence": sentences * 3})
    plain = plain.assign(rating=[row["response"] for row in rows], item=[*range(8)] * 3)
    pd.testing.assert_frame_equal(raw.table, sl.ratings(plain, Letters()).table)


@pytest.mark.slow
def test_the_r_script_fits_each_outcome_in_its_own_way(several, lmer, tmp_path):
    lmer(several.save(tmp_path) / "analysis.R")
    slopes = pd.read_csv(tmp_path / "mixed.csv").query("term == 'per bit'")
    assert slopes["estimate"].tolist() == pytest.approx(several.table["per_bit"].tolist(), rel=0.3)
    assert ((slopes["low"] < [20, -0.4, 0.7]) & (slopes["high"] > [20, -0.4, 0.7])).all()
    assert slopes["df"].isna().tolist() == [False, False, True]


def test_published_effects_load_as_they_are(data, words):
    folder = data / "garden-paths"
    result = sl.reading_times(
        words[0],
        Vowels(),
        predict=folder / "items_ClassicGP.pivot.csv",
        observed=[folder / "by_construction.rds", folder / "by_item.rds"],
        target="disambPosition_0idx",
        target_base=0,
        spillover=2,
    )
    effects = result.effects.query("region == 'target+1'").set_index("contrast")["observed"]
    expected = {"MVRR_AMB - MVRR_UAMB": 202, "NPZ_AMB - NPZ_UAMB": 150, "NPS_AMB - NPS_UAMB": 64}
    assert effects.round().to_dict() == expected
    assert result.item_effects["observed"].count() == 3 * 3 * 24


@pytest.mark.verify
def test_gaze_and_the_n400_have_rs_slopes(data, pretrained, lmer, cli, tmp_path):
    options = "--outcome RTfirstpass --outcome N400 --group sent_id --position context_length"
    options += " --sentence sentence"
    path, model = data / "ucl" / "all_measures.csv", pretrained("distilbert/distilgpt2")
    assert cli("reading-times", path, "-m", model, "--out", tmp_path, *options.split()).code == 0
    (tmp_path / "check.R").write_text(
        f"setwd('{tmp_path}'); words <- subset(read.csv('words.csv'), analysed == 'True')\n"
        "slope <- function(name, lags) sum(coef(lm(reformulate(outer(c('surprisal_corrected', "
        "'length', "
        "'frequency'), lags, paste0), 'value'), subset(words, outcome == "
        "name)))[paste0('surprisal_corrected', lags)])\n"
        "write(c(slope('RTfirstpass', c('', '_lag1', '_lag2')), slope('N400', '')), 'slopes.txt')"
    )
    lmer(tmp_path / "check.R")
    table = pd.read_csv(tmp_path / "results.csv")
    assert table["per_bit"].tolist() == pytest.approx(np.loadtxt(tmp_path / "slopes.txt"), rel=1e-5)
    assert table["unit"].tolist() == ["ms", "µV"] and table["per_bit_high"][1] < 0


@pytest.mark.verify
@pytest.mark.parametrize("kind", outcomes.FORMS)
def test_intervals_hold_for_every_kind_of_outcome(kind):
    rates = outcomes.rates(kind, 1000, 12, 12)
    assert rates.filter(like="coverage").min() >= 0.93
    assert rates.filter(like="false").max() <= 0.065
