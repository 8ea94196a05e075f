import pandas as pd
import pytest

from syntaxlens.replication.result import above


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


def quick(cli, paper, data, out):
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
    assert set(claims["verdict"]) == {"holds", "fails", "inconclusive"}
    return outcome, claims.set_index("claim")["verdict"]


@pytest.mark.slow
def test_the_network_paper(cli, data, tmp_path):
    _, verdicts = quick(cli, "network", data, tmp_path)
    assert verdicts.iloc[:7].tolist() == [
        "holds",
        "holds",
        "fails",
        "fails",
        "holds",
        "holds",
        "holds",
    ]
    sizes = {"figure3": 25, "table1": 7, "table2": 11, "weights": 2, "contrasts": 4}
    assert {name: len(pd.read_csv(tmp_path / f"{name}.csv").dropna()) for name in sizes} == sizes
    first = (tmp_path / "claims.csv").read_bytes()
    again, _ = quick(cli, "network", data, tmp_path)
    assert (
        again.err.count("Using the model kept") == 2
        and (tmp_path / "claims.csv").read_bytes() == first
    )


@pytest.mark.slow
def test_the_embeddings_paper(cli, data, pretrained, tmp_path):
    for name in ("google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"):
        pretrained(name)
    _, verdicts = quick(cli, "embeddings", data, tmp_path)
    assert verdicts["HHM with convolution separates DO best of all"] == "fails"
    sizes = {"table1": 16, "table2": 16, "table3": 24, "figure1": 3, "languages-best": 4}
    assert {name: len(pd.read_csv(tmp_path / f"{name}.csv").dropna()) for name in sizes} == sizes


def test_a_missing_data_set_stops_the_run_before_it_trains(cli, tmp_path):
    (tmp_path / "novels").mkdir()
    outcome = cli("replicate", "network", "--data", tmp_path, "--out", tmp_path / "out")
    assert outcome.code == 2 and "no folder 'sap'" in outcome.err
