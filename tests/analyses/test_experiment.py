"""`experiment`, against published values, t tests and lme4."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import experiments
import syntaxlens as sl

FACTORS = {"label": ["a", "b"]}
INTERACTION = "(a2 - a1) × (b2 - b1)"


def trials(kind="time", people=16, items=8, seed=0):
    rows = experiments.experiment(kind, people, items, seed).rename(columns={"group": "item"})
    rows[["a", "b"]] = rows.pop("condition").str.split(" × ", expand=True)
    return rows.rename(columns={"value": {"time": "rt", "rating": "rating"}.get(kind, "y")})


def test_grodner_and_gibsons_relatives(data, cli, tmp_path, lmer):
    path, plan = data / "relatives" / "df_gg05_rc.rda", ["--conditions", "subjgap,objgap"]
    assert (
        "the means are 471 ms and 369 ms" in cli("experiment", path, *plan, "--out", tmp_path).out
    )
    assert cli("experiment", path, *plan, "--log", "--mixed", "--out", tmp_path).code == 0
    result = sl.load(tmp_path)
    assert result.table[["estimate", "se"]].iloc[0].tolist() == pytest.approx(
        [0.124, 0.049], rel=0.02
    )
    assert "b = 0.124, SE = 0.048, t(28.7) = 2.56" in result.answer[0]
    assert (
        "(M = 471 ms)" in result.table["sentence"][0] and "p = .016" in result.table["sentence"][0]
    )


def test_the_n400_follows_cloze(data):
    row = sl.experiment(
        data / "n400" / "df_eeg_complete.rda", outcome="n400", predictors="cloze"
    ).table.iloc[0]
    assert row["estimate"] == pytest.approx(2.23, rel=0.05) and row["unit"] == "µV"


def test_with_one_grouping_every_contrast_is_a_t_test():
    means = trials().groupby(["participant", "a", "b"], as_index=False)["rt"].mean()
    table = sl.experiment(means, **FACTORS).table.set_index("contrast")
    cells = means["rt"].to_numpy().reshape(-1, 4)
    weights = {
        "a2 - a1": [-0.5, -0.5, 0.5, 0.5],
        INTERACTION: [1, -1, -1, 1],
        "b2 - b1 | a=a2": [0, 0, -1, 1],
    }
    for name, own in weights.items():
        test = stats.ttest_1samp(cells @ own, 0)
        expected = [(cells @ own).mean(), test.statistic, test.df, test.pvalue]
        assert table.loc[name, ["estimate", "t", "df", "p"]].tolist() == pytest.approx(expected)
    assert table["kind"].value_counts().to_dict() == {"simple": 4, "main": 2, "interaction": 1}


def test_the_answer_gives_an_interaction_that_is_not_clear():
    result = sl.experiment(trials(), **FACTORS)
    assert result.table.set_index("contrast")["p"][INTERACTION] > 0.05
    assert (
        result.answer[2].startswith("The interaction a × b is not clear")
        and len(result.answer) == 4
    )


def test_labels_can_be_split_and_renamed():
    rows = trials()
    coded = rows.assign(condition="x_" + rows["a"].str[1] + "_" + rows["b"]).drop(
        columns=["a", "b"]
    )
    found = sl.experiment(coded, factors="_,a,b", rename={"a:1": "a1", "2": "a2"})
    pd.testing.assert_frame_equal(found.table, sl.experiment(rows, **FACTORS).table)


def test_the_answer_and_the_adjustment_keep_to_the_plan():
    rows = trials().assign(condition=lambda own: own["a"] + own["b"])
    result = sl.experiment(rows, conditions=["a2b1,a1b1", ("a1b2", "a2b2")])
    assert result.table["contrast"].tolist() == ["a1b1 - a2b1", "a2b2 - a1b2"]
    assert result.table["p_adjusted"].min() == pytest.approx(2 * result.table["p"].min())
    assert "a1b1" in result.answer[0] and "a2b2" in result.answer[1]


def test_with_no_plan_only_conditions_that_share_items_are_contrasted():
    rows = trials().rename(columns={"a": "condition"})
    fillers = rows.assign(item=rows["item"] + 100, condition="filler")
    assert sl.experiment(pd.concat([rows, fillers])).table["contrast"].tolist() == ["a2 - a1"]
    assert len(sl.experiment(pd.concat([rows.query("condition == 'a1'"), fillers])).table) == 1


def test_z_scores_are_among_all_of_a_persons_ratings():
    rows = trials("rating", items=16).assign(condition=lambda own: own["a"] + own["b"])
    own = rows.groupby("participant")["rating"]
    scores = ((rows["rating"] - own.transform("mean")) / own.transform("std")).groupby(
        rows["condition"]
    )
    means = sl.experiment(rows, z_score=True, conditions="a1b1,a2b2").means
    assert means["mean"].tolist() == pytest.approx(scores.mean()[["a1b1", "a2b2"]].tolist())


def test_versions_of_different_length_are_lined_up_by_their_words(data):
    result = sl.experiment(data / "raw" / "linger", conditions="gug-a,gug-b")
    assert result.table["region"].tolist() == list("12345689")  # one lacks the middle verb
    ticks = [tick.get_text() for tick in result.figure().axes[0].get_xticklabels()]
    assert ticks[-3:] == ["7 injured,", "8 questioned", "9 the shepherd."]


def test_choices_may_be_words():
    rows = trials("binary", items=16)
    worded = sl.experiment(
        rows.assign(y=rows["y"].map({0: "active", 1: "passive"})), outcome="y", **FACTORS
    )
    assert worded.table["estimate"].equals(
        sl.experiment(rows, outcome="y", **FACTORS).table["estimate"]
    )
    assert set(worded.table["outcome"]) == {"y = passive"}


@pytest.mark.slow
def test_log_odds_are_glmers(lmer, tmp_path):
    rows = trials("binary", 30, 16).assign(x=lambda own: own["item"] % 3)
    rows.to_csv(tmp_path / "rows.csv")
    (tmp_path / "fit.R").write_text(
        f"setwd('{tmp_path}'); library(lme4); write(fixef(glmer(y ~ a + x + (1 | participant) + "
        "(1 | item), read.csv('rows.csv'), binomial))[-1], 'found.txt')"
    )
    lmer(tmp_path / "fit.R")
    found = sl.experiment(rows, outcome="y", label="a", predictors="x").table["estimate"]
    assert found.tolist() == pytest.approx(np.loadtxt(tmp_path / "found.txt"), abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "model"), [("rating", "ordinal"), ("binary", "logistic")])
def test_the_mixed_model_suits_the_outcome(kind, model, lmer):
    rows = trials(kind, 16, 12)
    plain, mixed = (
        sl.experiment(rows, outcome=rows.columns[2], label="a", mixed=own) for own in (False, True)
    )
    assert mixed.table["method"].tolist() == [f"{model} mixed model"]
    assert mixed.table["t"][0] == pytest.approx(plain.table["t"][0], abs=0.8)
    assert "log odds" in mixed.answer[0] and "z = " in mixed.answer[0]


@pytest.mark.slow
def test_a_slope_with_no_variance_is_dropped_and_a_real_one_is_kept(lmer):
    rows = trials(people=24, items=16)[["participant", "item", "a"]]
    generator, side = np.random.default_rng(1), (rows["a"] == "a2") - 0.5
    noise = pd.Series(generator.normal(0, 30, len(rows)))
    noise -= noise.groupby([rows["item"], rows["a"]]).transform("mean")
    rows["rt"] = 500 + side * generator.normal(0, 80, 24)[rows["participant"]] + noise
    fitted = sl.experiment(rows, label="a", mixed=True).mixed.iloc[0]
    assert (
        fitted["dropped"] == "(0 + contrast1 | item)"
        and "contrast1 | participant" in fitted["formula"]
    )


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        (
            "a == 'a1' or b == 'b1'",
            FACTORS,
            "'a2 × b2', so the design has an empty cell.*--conditions",
        ),
        ("a == 'a1'", FACTORS, "'a' is always 'a1'.*Leave it out"),
        ("a != ''", {"label": "a", "conditions": "a1,a3"}, "no condition 'a3'.*'a1', 'a2'"),
        ("a != ''", {**FACTORS, "conditions": ["a1,b1", "a1,a2"]}, "a1,b1 is no contrast"),
        ("a != ''", {"label": "a", "rename": "a7=x"}, "no condition 'a7' to rename"),
        ("a != ''", {"label": "a", "factors": "x,y"}, "do not have the 2 parts"),
        ("item == 0", {"predictors": "item"}, "'item' does not vary"),
        ("a != ''", {}, "nothing to compare"),
    ],
)
def test_a_faulty_design_gets_its_cause(query, options, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.experiment(trials().query(query), **options)


@pytest.mark.verify
@pytest.mark.parametrize("kind", experiments.KINDS)
def test_intervals_hold_and_are_no_wider_than_they_need_be(kind, lmer):
    rates = experiments.rates(kind, experiments.SIZES[0], 1000, 20)
    assert rates.filter(like="coverage").min() >= 0.93 and rates.filter(like="width").max() <= 1.2
