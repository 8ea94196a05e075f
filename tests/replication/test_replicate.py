import numpy as np
import pandas as pd
import pytest

import syntaxlens as sl
from syntaxlens.replication.claims import above
from syntaxlens.replication.dennis_mehay import centre_embedding
from syntaxlens.replication.kelly.verdicts import Comparisons


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ([(1, 2), (0.1, 3)], "holds"),
        ([(1, 2), (-1, 3)], "inconclusive"),
        ([(1, 2), (-2, -1)], "fails"),
        ([(float("nan"),) * 2], "inconclusive"),
    ],
)
def test_verdicts_follow_the_intervals(intervals, expected):
    assert above(intervals) == expected


@pytest.mark.parametrize(("two_levels", "expected"), [(0.5, "holds"), (1.0, "fails")])
def test_a_centre_embedding_verdict_follows_its_measurement(two_levels, expected):
    rows = [
        (model, context, 0.1, depth, 1.0 if depth == 1 else two_levels, False)
        for model, context in [("sp", "left"), ("sp", "both"), ("srn", "left")]
        for depth in (1, 2)
    ]
    table = pd.DataFrame(
        rows, columns=["model", "context", "decay", "depth", "accuracy", "separable"]
    )
    weights = pd.DataFrame({"input": ["VBs", "VBp"], "to VBp": [1, -1], "VBp less VBs": [2, -2]})
    verdicts = {claim.claim: claim.verdict for claim in centre_embedding._claims(table, weights)}
    assert verdicts["With left context, two levels are not learned"] == expected
    assert verdicts["The simple recurrent network can learn two levels"] != expected


def test_a_claimed_winner_is_judged_by_its_paired_interval(stimuli):
    class Planted:
        def encode(self, sentences):
            noise = np.random.default_rng(0).normal(size=(len(sentences), 4))
            knowing = noise + 9 * np.array([[sentence in datives] for sentence in sentences])
            return {"noise": noise, "knowing": knowing, "twin": 2 * knowing}

    datives = set(stimuli.loc[stimuli["condition"] == "PO", "sentence"])
    result = sl.compare(stimuli, {"m": Planted()}, conditions="PO,DO", resamples=9)
    matches = [("knowing", "noise"), ("noise", "knowing"), ("knowing", "twin")]
    verdicts = [
        Comparisons(result, result).beats("accuracy", "", "", [(("m", a), ("m", b), "PO")]).verdict
        for a, b in matches
    ]
    assert verdicts == ["holds", "fails", "inconclusive"]


def quick(cli, paper, data, out):
    """A quick run's verdicts are no evidence, so only its form is checked."""
    outcome = cli("replicate", paper, "--quick", "--data", data, "--out", out)
    assert outcome.code == 0, outcome.err
    report, claims = (out / "report.html").read_text(), pd.read_csv(out / "claims.csv")
    assert (
        "Quick replication" in report
        and "not evidence" in report
        and "Where this differs" in report
    )
    assert list(claims) == [
        "claim",
        "published",
        "measured",
        "verdict",
        "rule",
    ] and claims.notna().all(axis=None)
    assert set(claims["verdict"]) <= {"holds", "fails", "inconclusive"}
    return outcome


@pytest.mark.slow
def test_the_network_paper(cli, data, tmp_path):
    quick(cli, "network", data, tmp_path)
    sizes = {"figure3": 25, "table1": 7, "table2": 11, "weights": 2, "contrasts": 4}
    tables = {name: pd.read_csv(tmp_path / f"{name}.csv") for name in sizes}
    tables["contrasts"].pop("note")
    assert {name: len(table.dropna()) for name, table in tables.items()} == sizes
    first = (tmp_path / "claims.csv").read_bytes()
    again = quick(cli, "network", data, tmp_path)
    assert (
        again.err.count("Using the model kept") == 2
        and (tmp_path / "claims.csv").read_bytes() == first
    )


@pytest.mark.slow
def test_the_embeddings_paper(cli, data, pretrained, tmp_path):
    for name in ("google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"):
        pretrained(name)
    quick(cli, "embeddings", data, tmp_path)
    sizes = {"table1": 16, "table2": 16, "table3": 24, "figure1": 3, "languages-best": 4}
    assert {name: len(pd.read_csv(tmp_path / f"{name}.csv").dropna()) for name in sizes} == sizes


def test_a_missing_data_set_stops_the_run_before_it_trains(cli, tmp_path):
    (tmp_path / "novels").mkdir()
    outcome = cli("replicate", "network", "--data", tmp_path, "--out", tmp_path / "out")
    assert outcome.code == 2 and "no folder 'sap'" in outcome.err
