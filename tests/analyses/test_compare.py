import json
import os
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import ThreadpoolController, threadpool_limits

import syntaxlens as sl
from syntaxlens.models.transformer import runtime
from syntaxlens.statistics.separability import Task

QUICK = {"dimensions": 64, "resamples": 99}


class Oracle:
    """A researcher's own encoder, which knows whether `word` is in the sentence."""

    def __init__(self, word):
        self.word = word

    def encode(self, sentences):
        noise = np.random.default_rng(0).normal(size=(len(sentences), 4))
        present = np.array([self.word in sentence.split() for sentence in sentences])
        return {"noise": noise, "knowing": noise + 20 * (present[:, None] - 0.5)}


def pairs(count=30, words=("yes", "no"), start=0):
    rows = [
        (f"w{item} x{item % 7} {word}", label, item)
        for item in range(start, start + count)
        for word, label in zip(words, "AB", strict=True)
    ]
    return pd.DataFrame(rows, columns=["sentence", "condition", "item"])


def test_an_own_encoder_is_measured_ranked_and_controlled():
    result = sl.compare(
        pairs(), {"mine": Oracle("yes")}, resamples=99, standardized=True, code_length=True
    )
    table = result.table.set_index(["variant", "condition"])
    knowing, noise = table.loc["knowing", "A"], table.loc["noise", "A"]
    assert list(table.index.unique("variant")) == ["noise", "knowing", "length", "bag-of-words"]
    assert (knowing["accuracy"], knowing["p_value"], knowing["gain_over_length"], knowing["n"]) == (
        1,
        0.01,
        0.5,
        30,
    )
    assert (
        noise["accuracy_low"] < 0.5 < noise["accuracy_high"]
        and noise["p_adjusted"] >= noise["p_value"] > 0.05
    )
    assert (
        knowing["accuracy_shuffled"] < 0.7 and knowing["compression"] > 1.1 > noise["compression"]
    )
    assert knowing["dprime_standardized"] > 5
    assert (
        result.best.query("model == 'mine'")[["best", "indistinguishable"]]
        .eq("knowing")
        .all(axis=None)
    )
    assert result.answer[0].startswith("Bag of words does at least as well")
    assert {"baseline", "word"} <= set(result.caveats["kind"])
    gap = result.difference(("mine", "knowing"), ("mine", "noise")).iloc[0]
    assert gap["accuracy"] == pytest.approx(1 - noise["accuracy"]) and gap["dprime_low"] > 0


def test_variants_side_by_side_equal_those_in_turn(stimuli, monkeypatch):
    def table(cores):
        with threadpool_limits(cores, "blas"):
            found = sl.compare(stimuli, "random", dimensions=256, resamples=99).table
            assert {own["num_threads"] for own in blas.info()} == {cores}
        return found

    def noting_its_thread(*arguments, **options):
        threads.add(threading.current_thread())
        return measure(*arguments, **options)

    blas, measure, threads = ThreadpoolController().select(user_api="blas"), Task.measure, set()
    in_turn = table(1)
    monkeypatch.setattr(Task, "measure", noting_its_thread)
    pd.testing.assert_frame_equal(table(2), in_turn)
    assert len(threads - {threading.current_thread()}) == 2


def test_results_do_not_depend_on_row_order_or_item_names(stimuli):
    shuffled = stimuli.sample(frac=1, random_state=1).assign(
        item=lambda frame: frame["item"].str[::-1]
    )
    first, second = (
        sl.compare(own, "random", conditions="PO,DO,active,passive", **QUICK).table
        for own in (stimuli, shuffled)
    )
    pd.testing.assert_frame_equal(first, second)


def test_zero_resamples_turn_off_tests_intervals_and_controls(stimuli):
    off, on = (sl.compare(stimuli, "random", dimensions=64, resamples=count) for count in (0, 19))
    assert off.table[["accuracy_low", "dprime_high", "p_value", "p_adjusted"]].isna().all(axis=None)
    assert off.best.empty and "accuracy_shuffled" not in off.table
    pd.testing.assert_frame_equal(
        off.table[["accuracy", "dprime"]], on.table[["accuracy", "dprime"]]
    )


def test_crossed_labels_are_also_reported_alone():
    frame = pd.concat(
        [
            pairs().assign(tense=tense, sentence=lambda own, t=tense: own["sentence"] + " " + t)
            for tense in ("past", "now")
        ]
    )
    table = (
        sl.compare(frame, Oracle("yes"), label=["condition", "tense"], resamples=99)
        .table.query("variant == 'knowing'")
        .set_index("condition")
    )
    assert list(table.index) == [
        "A × past",
        "B × past",
        "A × now",
        "B × now",
        "condition=A",
        "condition=B",
        "tense=past",
        "tense=now",
    ]
    assert table.loc["condition=A", "accuracy"] == 1 and table.loc["tense=past", "accuracy"] < 0.7
    assert table.loc["tense=past", "p_value"] > 0.05


def test_transfer_reports_the_test_set():
    flipped = pairs(25, ("no", "yes"), start=100)
    result = sl.compare(pairs(), Oracle("yes"), test=flipped, resamples=19)
    row = result.table.query("variant == 'knowing'").iloc[0]
    assert (row["n"], row["accuracy"], row["accuracy_training"]) == (25, 0, 1)
    assert (
        result.best["best"].str.endswith("knowing").all()
    )  # chosen without a look at the test set
    assert "overlap" in set(
        sl.compare(pairs(), Oracle("yes"), test=pairs(), resamples=0).caveats["kind"]
    )
    with pytest.raises(sl.SyntaxLensError, match="'C' is not among those trained on"):
        sl.compare(pairs(), "random", test=flipped.replace("B", "C"))


@pytest.mark.slow
def test_every_kind_of_model_in_one_run(stimuli, trained, transformer, write, tmp_path):
    bert, vectors = transformer("bert"), str(write("v.txt", "the 1 2 3\nto 3 1 2\n"))
    result = sl.compare(
        stimuli,
        [bert, vectors, trained["hhm"], trained["beagle"], trained["sp"]],
        compose="relative",
        untrained=True,
        resamples=19,
    )
    assert result.table.groupby("model", sort=False)["variant"].unique().map(list).tolist() == [
        *[["layer0", "layer1", "layer2"]] * 2,
        ["relative"],
        ["level1:relative", "level2:relative"],
        ["relative"],
        ["paradigmatic"],
        ["length", "bag-of-words"],
    ]
    accuracy = result.table.set_index(["model", "variant", "condition"])
    row = accuracy.loc[bert, "layer2", "PO"]
    assert row["gain_over_untrained"] == pytest.approx(
        row["accuracy"] - accuracy.loc[(f"{bert} (untrained)", "layer2", "PO"), "accuracy"]
    )
    assert row["gain_over_layer0"] == pytest.approx(
        row["accuracy"] - accuracy.loc[(bert, "layer0", "PO"), "accuracy"]
    )
    assert "unknown words" in set(result.caveats["kind"])
    record = json.loads((result.save(tmp_path / "out") / "run.json").read_text())
    described = record["models"][os.path.relpath(bert, tmp_path / "out")]
    assert len(described["sha256"]) == len(record["input"]["sha256"]) == 64
    assert all((tmp_path / "out" / name).stat().st_size for name in record["files"])
    assert {
        "figures/layers.pdf",
        "figures/compositions.svg",
        "results.tex",
        "similarity.csv",
    } <= set(record["files"])


def test_unknown_drop_removes_sentences_for_every_model(stimuli, trained):
    stimuli.loc[:5, "sentence"] += " Zebra"
    kept, dropped = (
        sl.compare(
            stimuli, ["random", trained["beagle"]], unknown=own, dimensions=8, resamples=0
        ).table
        for own in ("random", "drop")
    )
    assert (kept.groupby(["model", "variant"])["n"].sum() == 120).all() and kept[
        "unknown_rate"
    ].max() > 0
    assert (dropped.groupby(["model", "variant"])["n"].sum() == 114).all() and dropped[
        "unknown_rate"
    ].max() == 0


def test_each_caveat_is_raised_by_its_cause_alone():
    generator = np.random.default_rng(0)
    clean = pairs(40).assign(
        sentence=[
            " ".join(f"w{word}" for word in generator.integers(60, size=generator.integers(5, 9)))
            for _ in range(80)
        ]
    )
    is_a = clean["condition"] == "A"
    filler = [" ".join(f"f{word}" for word in generator.integers(500, size=5)) for _ in range(80)]
    planted = {
        "length": clean.assign(
            sentence=clean["sentence"].mask(is_a, clean["sentence"] + " " + filler)
        ),
        "word": clean.assign(
            sentence=clean["sentence"].mask(
                is_a, clean["sentence"].str.replace(r"^\w+", "to", regex=True)
            )
        ),
        "duplicates": pd.concat([clean, clean.head(1)]),
        "few groups": clean.head(24),
        "nesting": clean.assign(verb=clean["item"] // 4),
    }
    assert sl.compare(clean, "random", **QUICK).caveats.empty
    for kind, frame in planted.items():
        assert set(sl.compare(frame, "random", **QUICK).caveats["kind"]) - {"baseline"} == {kind}


def test_the_sum_is_blind_to_the_sap_relative_clauses(data):
    result = sl.compare(data / "sap" / "items_RelativeClause.pivot.csv", "random")
    blind = result.table.query("variant == 'sum'")
    assert blind[["accuracy", "p_value", "p_adjusted"]].to_numpy().tolist() == [[0.5, 1, 1]] * 2
    assert (
        blind["note"].str.contains("blind").all()
        and "random (sum)" in result.caveats.set_index("kind").loc["blind", "text"]
    )
    assert result.table.query("variant == 'absolute'")["p_adjusted"].max() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("groups", [2, 3, 4])
def test_few_groups_get_fewer_folds(groups, capsys, tmp_path):
    result = sl.compare(pairs(groups), "random", **QUICK)
    assert f"so {groups} are used" in capsys.readouterr().err
    assert result.table["accuracy"].notna().all()
    assert (result.table["dprime_low"].notna() | result.table["note"].astype(bool)).all()
    assert "nan" not in " ".join(result.answer) and (result.save(tmp_path) / "report.html").exists()


@pytest.mark.parametrize(
    ("frame", "more", "message"),
    [
        (pairs().assign(condition="A"), [], "single condition"),
        (pairs().assign(item=1), [], "1 independent group"),
        (pairs(60).assign(condition=range(120)), [], "limit is 50"),
        (pairs().drop(columns="condition"), [], "no column 'condition'"),
        (pairs().replace("w3 x3 no", "a " * 5001), [], "row 8: the sentence has 5,001"),
        (pairs(), ["missing/folder/model"], "There is no model"),
        (pairs(), ["randm"], "Did you mean 'random'"),
        (pairs(), ["random", "random"], "given twice"),
    ],
)
def test_bad_input_stops_before_any_model_loads(transformer, monkeypatch, frame, more, message):
    monkeypatch.setattr(
        runtime.Transformer, "running", lambda *_: pytest.fail("a model was loaded")
    )
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.compare(frame, [transformer("bert"), *more], cache=False)


@pytest.mark.parametrize(
    ("encoded", "message"),
    [
        ({"v": np.ones((3, 2))}, "one row for each"),
        ({"v": np.full((60, 2), np.nan)}, "NaN"),
        (np.ones((60, 2)), "dict"),
    ],
)
def test_a_faulty_encoder_is_caught(encoded, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.compare(pairs(), type("Faulty", (), {"encode": lambda *_: encoded})())


def test_the_embedder_works_in_scikit_learn(stimuli, trained):
    pipeline = make_pipeline(
        sl.SentenceEmbedder("random", variant="sum", dimensions=256), LogisticRegression()
    )
    frame = pairs().assign(
        sentence=[f"w{item} {order}" for item in range(30) for order in ("a b", "b a")]
    )
    search = GridSearchCV(
        clone(pipeline), {"sentenceembedder__variant": ["sum", "relative"]}, cv=3
    ).fit(frame["sentence"], frame["condition"])
    assert (
        search.best_params_ == {"sentenceembedder__variant": "relative"} and search.best_score_ == 1
    )
    embedder = sl.SentenceEmbedder(trained["hhm"], variant="level2:absolute").set_output(
        transform="pandas"
    )
    np.testing.assert_array_equal(
        embedder.fit_transform(stimuli[["sentence"]]),
        sl.embed(stimuli, trained["hhm"])["level2:absolute"],
    )
    with pytest.raises(sl.SyntaxLensError, match="several variants"):
        sl.SentenceEmbedder().fit(["a"])
