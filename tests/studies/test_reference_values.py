"""Real models on real data, against values from independent implementations."""

import pandas as pd
import pytest

import syntaxlens as sl

pytestmark = pytest.mark.slow
BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"


def test_bert_on_the_dative_completions(data, pretrained, cli, tmp_path):
    columns = [
        "--text",
        "prime",
        "--text",
        "completion",
        "--label",
        "code",
        "--group",
        "prime",
        "--conditions",
        "P,D,O",
    ]
    models = [
        "-m",
        pretrained(BERT),
        "-m",
        "random",
        "-m",
        data / "glove" / "glove.6B.50d.top50k.txt.gz",
    ]
    assert (
        cli(
            "compare",
            data / "completions" / "coded_results_exp1.csv",
            *columns,
            *models,
            "--out",
            tmp_path,
        ).code
        == 0
    )
    table = pd.read_csv(tmp_path / "results.csv")
    assert table.loc[:, "n":"p_adjusted"].notna().all(axis=None)
    bert = table[table["model"] == BERT].set_index(["condition", "variant"]).sort_index()
    layers = ["layer1", "layer4", "layer7", "layer12"]
    for condition, dprimes, peak, accuracy in (
        ("P", [1.04, 1.54, 1.33, 0.65], "layer4", 0.97),
        ("D", [0.05, 0.37, 0.58, 0.35], "layer7", 0.95),
    ):
        own = bert.loc[condition]
        assert own.loc[layers, "dprime_kelly"].tolist() == pytest.approx(dprimes, abs=0.02)
        assert own["dprime_kelly"].idxmax() == peak and own["accuracy_kelly"].max() >= accuracy
    random = table.query("model == 'random' and condition == 'P'").set_index("variant")[
        "dprime_kelly"
    ]
    assert random.idxmax() == "relative" and random.max() == pytest.approx(1.49, abs=0.15)


def test_gpt2_on_syntaxgym(data, pretrained):
    files = [
        path
        for path in (data / "syntaxgym").glob("*.json")
        if path.stem not in ("fgd-embed3", "fgd-embed4", "nn-nv-rpl")
    ]
    table = sl.suite(files, pretrained(GPT2), skip_equalities=True)
    assert len(table) == 31 and 0.78 <= table["accuracy"].mean() <= 0.84


def test_gpt2_on_the_sap_relative_clauses(data, pretrained):
    ours = sl.score(data / "sap" / "items_RelativeClause.pivot.csv", pretrained(GPT2))
    theirs = pd.read_csv(data / "sap" / "items_RelativeClause.gpt2.csv").astype({"item": str})
    both = ours.merge(
        theirs,
        left_on=["item", "condition", "word_index"],
        right_on=["item", "condition", "word_pos"],
    ).query("word_index > 0")
    assert (
        len(both) == len(ours) - 48 and both["surprisal"].corr(both["sum_surprisal_base2"]) >= 0.99
    )


@pytest.mark.parametrize(
    ("name", "effects"),
    [("dative", {"PO": -0.134, "DO": 0.718}), ("transitive", {"active": 0.627, "passive": 0.536})],
)
def test_gpt2_on_prime_lm(data, pretrained, name, effects):
    table = sl.prime(
        data / "prime-lm" / f"CORE_{name}_15000sampled_10-1.csv", pretrained(GPT2), every=100
    )
    assert table.set_index("structure")["effect"].to_dict() == pytest.approx(effects, abs=0.02)


def test_gpt2_on_natural_stories(data, pretrained):
    result = sl.reading_times(data / "natural-stories" / "processed_wordinfo.tsv", pretrained(GPT2))
    assert result.table["gain_low"].item() > 0
    assert result.words["surprisal"].mean() == pytest.approx(5.40, abs=0.05)
    assert result.words["surprisal"].corr(result.words["time"]) == pytest.approx(0.32, abs=0.02)
