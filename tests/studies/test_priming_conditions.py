import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import syntaxlens as sl

COLUMNS = ["prime PO", "prime DO", "PO_target", "DO_target"]


class Echo:
    """The target `x` is cheaper by n bits after the prime `xn`."""

    def score(self, sentences):
        return [
            sl.WordScores([1, 1, 20 - int(prime[1:]) * (prime[0] == target), 1])
            for prime, _, target, _ in sentences
        ]


@pytest.fixture
def table():
    bits = np.random.default_rng(0).integers(1, 5, (2, 12)) + np.array([[0], [3]])
    rows = [
        (name, f"i{n}", f"x{value} p{n}.", f"y1 p{n}.", f"x t{n}.", f"y t{n}.")
        for name, values in zip(("apart", "shared"), bits, strict=True)
        for n, value in enumerate(values)
    ]
    return pd.DataFrame(rows, columns=["condition", "item", *COLUMNS]).assign(bits=bits.ravel())


def test_each_condition_gets_an_effect_and_their_difference_a_test(table):
    found = sl.prime(table, Echo(), label="condition").set_index(["condition", "structure"])
    apart, shared = math.log(2) * table["bits"].to_numpy().reshape(2, -1)
    assert found["effect"].to_dict() == pytest.approx(
        {
            ("apart", "PO"): apart.mean(),
            ("apart", "DO"): math.log(2),
            ("shared", "PO"): shared.mean(),
            ("shared", "DO"): math.log(2),
            ("shared - apart", "both"): (shared - apart).mean(),
        }
    )
    interval = stats.ttest_1samp(apart + math.log(2), 0).confidence_interval()
    assert found.loc[("apart", "DO"), "odds_ratio":"odds_ratio_high"].tolist() == pytest.approx(
        [2 * math.exp(apart.mean()), *np.exp(interval)]
    )
    assert found["p_value"].iloc[-1] == pytest.approx(stats.ttest_rel(shared, apart).pvalue)


def test_several_files_are_conditions_and_an_unused_label_earns_a_warning(
    table, write, cli, capsys
):
    paths = [write(f"{name}.csv", rows.to_csv()) for name, rows in table.groupby("condition")]
    pd.testing.assert_frame_equal(
        sl.prime(paths, Echo()), sl.prime(table, Echo(), label="condition")
    )
    assert "Warning" not in capsys.readouterr().err
    assert len(sl.prime(table, Echo())) == 2 and "--label condition" in capsys.readouterr().err
    by_cosine = cli("prime", *paths, "-m", "random", "--compose", "sum").table
    assert by_cosine["condition"].iloc[-1] == "shared - apart" and set(by_cosine["odds_ratio"]) == {
        ""
    }


def test_by_item(table):
    rows = sl.prime(table, Echo(), label="condition", by="item").query("structure == 'PO'")
    assert rows["item"].tolist() == table["item"].tolist()
    assert rows["odds_ratio"].tolist() == pytest.approx((2.0 ** (table["bits"] + 1)).tolist())


def test_the_figure_sets_odds_ratios_beside_people(table, tmp_path):
    from syntaxlens.studies.priming.figures import odds_ratios

    found = sl.prime(table, Echo(), label="condition", figure=tmp_path / "odds.svg")
    ours, *people, _ = odds_ratios(found).axes[0].lines
    assert list(ours.get_xdata()) == found["odds_ratio"][[0, 2]].tolist()
    assert [line.get_xdata()[0] for line in people] == [1.8, 3.9] and (
        tmp_path / "odds.svg"
    ).exists()
    with pytest.raises(sl.SyntaxLensError, match="by context"):
        sl.prime(table, "random", figure=tmp_path / "odds.svg")
