"""Choosing matched stimuli."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import planning
import syntaxlens as sl
from scorers import Letters

ON = ["w", "x", "y", "z"]


def largest_difference(pool, *choices):
    """The smallest, if there are several choices of rows."""
    variances = [own[ON].to_numpy().var(0, ddof=1) for _, own in pool.groupby("condition")]
    values = pool[ON].to_numpy() / np.sqrt(np.mean(variances, 0))
    return min(np.ptp([values[list(own)].mean(0) for own in chosen], 0).max() for chosen in choices)


def rows_of(pool, result):
    return [
        own.index for _, own in pool[pool["word"].isin(result.chosen["word"])].groupby("condition")
    ]


@pytest.mark.parametrize(
    ("seed", "count", "conditions", "n"), [(0, 7, 2, 3), (1, 5, 3, 2), (2, 14, 2, 1)]
)
def test_rows_are_the_best_of_all_subsets(seed, count, conditions, n):
    pool = planning.pool(count, conditions, seed)
    every = product(*(combinations(own.index, n) for _, own in pool.groupby("condition")))
    result = sl.match(pool, n=n, on=ON)
    best = largest_difference(pool, *every)
    assert largest_difference(pool, rows_of(pool, result)) == pytest.approx(best, abs=1e-6)
    assert result.balance["after"].abs().max() == pytest.approx(best, abs=1e-6)


def test_whole_items_are_the_best_of_all_subsets():
    pool = planning.pool(10, 2).assign(item=[*range(10)] * 2)
    result = sl.match(pool, n=4, on=ON)
    every = ([items, np.add(items, 10)] for items in combinations(range(10), 4))
    best = largest_difference(pool, *every)
    assert result.balance["after"].abs().max() == pytest.approx(best, abs=1e-6)
    assert result.chosen["item"].value_counts().tolist() == [2] * 4


def test_a_large_pool_is_matched_and_the_users_rows_are_saved(tmp_path, cli):
    pool = planning.pool(2000, 4).round(4)
    pool.to_csv(tmp_path / "pool.csv", index=False)
    assert (
        cli(
            "match", tmp_path / "pool.csv", "--on", "w,x,y,z", "--n", 40, "--out", tmp_path / "out"
        ).code
        == 0
    )
    chosen = pd.read_csv(tmp_path / "out" / "chosen.csv")
    pd.testing.assert_frame_equal(
        chosen, pool[pool["word"].isin(chosen["word"])].reset_index(drop=True)
    )
    assert chosen["condition"].value_counts().tolist() == [40] * 4
    assert largest_difference(pool, rows_of(pool, sl.load(tmp_path / "out"))) < 0.05
    balance, means = (
        pd.read_csv(tmp_path / "out" / "balance.csv"),
        pool.groupby("condition")["w"].mean(),
    )
    assert balance.iloc[0, :3].tolist() == ["w", "c1", "c0"]
    assert balance["before"][0] == pytest.approx(means["c1"] - means["c0"], abs=0.05)


def test_surprisal_is_matched_at_the_target():
    words = ["a", "bb", "cccc", "ddddd", "eeeee", "fffffff"]
    pool = pd.DataFrame(
        {
            "sentence": [f"{'x' * (9 - len(word))} {word}" for word in words],
            "condition": list("aaabbb"),
            "at": 2,
        }
    )
    pool.loc[2, "sentence"] = "x ccccc"
    result = sl.match(pool, Letters(), n=1, on="surprisal", target="at")
    assert result.table["mean_after"].tolist() == [5, 5]


def test_conditions_that_cannot_be_matched_say_what_would_work():
    pool = planning.pool(60, 2)
    pool["w"] += 1.5 * (pool["condition"] == "c1")
    answer = " ".join(sl.match(pool, n=50, on="w").answer)
    assert "not well matched" in answer
    fewer = int(answer.partition("try --n ")[2].split()[0])
    assert "is matched" in sl.match(pool, n=fewer, on="w").answer[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda pool: pool[:-3], "only 2 candidates for 'c1'. Add 1 more, or give --n 2"),
        (lambda pool: pool.assign(w=1), "'w' does not vary"),
        (lambda pool: pool.assign(w=pool["w"].mask(pool.index == 3)), "row 4: 'w'"),
        (lambda pool: pool.replace("word1", "word0"), "row 2: 'word0' is a candidate twice"),
        (lambda pool: pool.assign(item=[*range(5), *range(1, 6)]), "item '0' lacks 'c1'"),
        (lambda pool: pool.assign(condition="a"), "one condition"),
    ],
)
def test_a_pool_that_will_not_do_is_refused(change, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.match(change(planning.pool(5, 2)), n=3, on=ON)


def test_only_the_variables_that_differ_are_called_unmatched():
    pool = pd.DataFrame(
        {"word": list("abcdef"), "condition": list("xxxyyy"), "alike": [1, 2, 3] * 2}
    )
    pool["apart"] = [1, 2, 3, 11, 12, 13]
    answer = sl.match(pool, n=3, on=["alike", "apart"]).answer[0]
    assert answer.endswith("is not well matched on the means of “apart”.")
