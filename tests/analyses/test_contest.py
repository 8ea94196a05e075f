"""Rival predictors in one regression."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import rivals
import syntaxlens as sl
from scorers import Letters

GPT2 = "openai-community/gpt2"
OWN = {"frequency": "zipf", "frequency_scale": "zipf"}
UCL = {
    "outcome": ["RTfirstpass", "N400"],
    "group": "sent_id",
    "position": "context_length",
    "sentence": "sentence",
}


@pytest.fixture(scope="module")
def words():
    return rivals.simulated(np.random.default_rng(0), items=10)


def test_gains_are_held_out_log_likelihoods(words):
    """With ten items, each is a fold."""
    found = sl.reading_times(words, predictors="true,echo", lags=0, **OWN)
    rows = words.assign(length=words["word"].str.len(), real=words["true"])

    def held_out(*names):
        total = 0
        for item, test in rows.groupby("item"):
            fit = smf.ols(
                " + ".join(["rt ~ length + zipf", *names]), rows[rows["item"] != item]
            ).fit()
            variance = fit.ssr / fit.nobs
            total -= ((test["rt"] - fit.predict(test)) ** 2 / variance + np.log(variance)).sum() / 2
        return total / len(rows)

    table, both = found.predictors.set_index("predictor"), held_out("real", "echo")
    assert table["gain"].tolist() == pytest.approx(
        [held_out("real") - held_out(), held_out("echo") - held_out()], abs=2e-3
    )
    assert table["unique_gain"].tolist() == pytest.approx(
        [both - held_out("echo"), both - held_out("real")], abs=2e-3
    )
    assert found.predictor_pairs["r"][0] == pytest.approx(words["true"].corr(words["echo"]))


def test_the_answer_credits_the_true_predictor_and_not_its_echo(tmp_path):
    words = rivals.simulated(np.random.default_rng(1), items=60)
    result = sl.reading_times(words, predictors="echo,true", out=tmp_path, **OWN)
    assert (
        "true has the highest gain" in result.answer[0]
        and "clearly ahead of echo" in result.answer[0]
    )
    assert "true still adds" in result.answer[1] and "echo" not in result.answer[1]
    assert sl.load(tmp_path).answer == result.answer


def test_the_answer_says_when_rivals_cannot_be_told_apart():
    words = rivals.simulated(np.random.default_rng(1), items=30, r=0.999)
    answer = sl.reading_times(words, predictors="echo,true", **OWN).answer
    assert "the data cannot tell it from" in answer[0] and answer[1].startswith(
        "No predictor is shown to add"
    )


@pytest.mark.verify
def test_an_echo_is_rarely_credited():
    shares = rivals.credited(500, items=60)
    assert shares["echo"] <= 0.065 and shares["true"] > 0.9


@pytest.mark.parametrize(
    ("echo", "message"),
    [
        (lambda rows: 3, "'echo' is the same for all"),
        (lambda rows: 1 - 2 * rows["true"], "'true' is a copy of 'echo'"),
        (lambda rows: rows["word"].str.len(), "'echo' is a copy of 'word length'"),
        (lambda rows: "high", "row 1: 'echo' holds 'high'"),
    ],
)
def test_a_predictor_that_cannot_compete_is_refused(words, echo, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.reading_times(words.assign(echo=echo), predictors="true,echo", **OWN)


def test_a_word_that_lacks_one_predictor_is_left_out_for_all(words):
    gaps = words.assign(echo=words["echo"].mask(words["position"] == 11))
    table = sl.reading_times(gaps, Letters(), predictors="true,echo", **OWN).predictors
    assert table["n"].tolist() == [90] * 3


def test_the_r_script_fits_the_same_contest(tmp_path, lmer):
    trials = rivals.simulated(np.random.default_rng(2), items=12, people=6)
    result = sl.reading_times(trials, predictors="true,echo", mixed=True, out=tmp_path, **OWN)
    joint = result.mixed[result.mixed["term"] == "joint slope"].set_index("model")["estimate"]
    ours = result.predictors.set_index("predictor")
    assert joint.between(ours["joint_slope_low"], ours["joint_slope_high"]).all()
    assert joint["true"] == pytest.approx(25, abs=12) and abs(joint["echo"]) < 12


@pytest.mark.parametrize(("language", "slope"), [("en", 2.38), ("fi", 2.37), ("tr", 2.40)])
def test_mecos_slopes(data, language, slope):
    table = sl.reading_times(
        data / "meco" / f"{language}.csv",
        predictors="surp",
        time="gaze_rt",
        word="ia",
        group="trialid",
        position="ianum",
        frequency="freq",
    ).predictors
    assert table["slope_lag0"][0] == pytest.approx(slope, rel=0.15)


def in_sample_gains(data, words, *sets):
    """The authors' regression, on their rows, with the product's predictors."""
    theirs = pd.read_csv(data / "ucl" / "all_measures.csv")
    theirs = theirs[theirs["Subtlex_log10"].notna() & ~theirs["word"].str.contains("[.,']")]
    ours = words[words["outcome"] == "N400"].assign(
        sent_id=lambda rows: rows["group"].astype(int), context_length=lambda rows: rows["position"]
    )
    rows = theirs.merge(ours.drop(columns="length"), on=["sent_id", "context_length", "word"])
    assert len(rows) == 1466
    base = "(Subtlex_log10 + length + context_length) ** 2"
    return [
        smf.ols(f"{outcome} ~ {base} + {terms}", rows).fit().llf
        - smf.ols(f"{outcome} ~ {base}", rows).fit().llf
        for terms in sets
        for outcome in UCL["outcome"]
    ]


def test_the_authors_columns_give_their_log_likelihoods(data):
    result = sl.reading_times(data / "ucl" / "all_measures.csv", predictors="s_GPT2,cloze_s", **UCL)
    gpt2, cloze = "Q('predictor:s_GPT2')", "Q('predictor:cloze_s')"
    found = in_sample_gains(data, result.words, gpt2, cloze, f"{gpt2} + {cloze}")
    assert found == pytest.approx(
        [20.69, 24.28, 14.13, 20.85, 14.13 + 9.12, 20.85 + 8.83], rel=0.02
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [13.81, 17.51]),
        pytest.param({"start_token": "no"}, [20.98, 23.72], marks=pytest.mark.verify),
        pytest.param({"temperature": 2.5}, [15.79, 20.61], marks=pytest.mark.verify),
        pytest.param({"context_words": 2}, [7.77, 4.98], marks=pytest.mark.verify),
    ],
)
def test_gpt2_and_its_variants_give_the_reference_log_likelihoods(
    data, pretrained, options, expected
):
    result = sl.reading_times(
        data / "ucl" / "all_measures.csv", pretrained(GPT2), predictors="cloze_s", **UCL, **options
    )
    assert in_sample_gains(data, result.words, "surprisal") == pytest.approx(expected, rel=0.02)
    assert result.predictors.groupby("outcome").size().tolist() == [2, 2]


def test_a_theory_that_wins_with_the_wrong_sign_is_not_credited_in_silence(words):
    repeats = (
        words.groupby(["item", "word"]).cumcount().clip(upper=1)
    )  # to which Letters gives a bit less
    result = sl.reading_times(
        words.assign(rt=words["rt"] + 300 * repeats), Letters(), predictors="echo", lags=0, **OWN
    )
    assert "with a slope of the wrong sign for the theory) has the highest gain" in result.answer[0]


def test_a_contest_that_last_words_could_decide_says_so(words):
    is_last = words["position"] == 11
    ended = words.assign(word=words["word"].mask(is_last, words["word"] + "."))
    for extra in (0, 100):
        result = sl.reading_times(
            ended.assign(rt=ended["rt"] + extra * is_last), predictors="true,echo", **OWN
        )
        assert ("last words" in result.caveats["kind"].tolist()) == bool(extra)
