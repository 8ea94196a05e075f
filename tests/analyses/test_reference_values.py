"""Real models on real data, against values from independent implementations."""

import pandas as pd
import pytest

import syntaxlens as sl

BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"


@pytest.mark.verify
def test_bert_on_the_dative_completions(data, pretrained, cli, tmp_path):
    """The reference values are by prompt alone."""
    columns = "--text prime --text completion --label code --group prime --participant none"
    glove = data / "glove" / "glove.6B.50d.top50k.txt.gz"
    options = [*columns.split(), "--conditions", "P,D,O", "--out", tmp_path]
    models = ["-m", pretrained(BERT), "-m", "random", "-m", glove]
    path = data / "completions" / "coded_results_exp1.csv"
    assert cli("compare", path, *options, *models).code == 0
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


@pytest.mark.verify
def test_gpt2_on_syntaxgym(data, pretrained):
    files = [
        path
        for path in (data / "syntaxgym").glob("*.json")
        if path.stem not in ("fgd-embed3", "fgd-embed4", "nn-nv-rpl")
    ]
    table = sl.suite(files, pretrained(GPT2), skip_equalities=True)
    assert len(table) == 31 and 0.78 <= table["accuracy"].mean() <= 0.84


@pytest.mark.slow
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
    ("name", "effects", "odds"),
    [
        ("dative", {"PO": -0.134, "DO": 0.718}, [1.8, 66]),
        ("transitive", {"active": 0.627, "passive": 0.536}, [3.2, 64]),
    ],
)
@pytest.mark.verify
def test_gpt2_on_prime_lm(data, pretrained, name, effects, odds):
    shared = f"LEXBOOST_Vonly_{name.replace('dative', 'ditransitive')}_15000sampled_10-1.csv"
    files = (
        data / "prime-lm" / f"CORE_{name}_15000sampled_10-1.csv",
        data / "prime-lm-overlap" / shared,
    )
    table = sl.prime(files, pretrained(GPT2), every=100)
    assert table.head(2).set_index("structure")["effect"].to_dict() == pytest.approx(
        effects, abs=0.02
    )
    assert table["odds_ratio"][[0, 2]].tolist() == pytest.approx(odds, rel=0.1)
    assert table["odds_ratio_low"].iloc[-1] > 1


@pytest.mark.verify
def test_the_middle_blocks_of_gpt2_carry_priming(data, pretrained):
    path = data / "prime-lm" / "CORE_dative_15000sampled_10-1.csv"
    table = sl.prime(path, pretrained(GPT2), every=300, by="layer", layers="2,6,8,10")
    assert table["effect"][1:].tolist() == pytest.approx([0.19, 0.17, 0.10, 0.57], abs=0.05)
    assert table["effect"][0] < 0.06 + 0.05


@pytest.mark.verify
def test_pythia_on_a_published_task(data, pretrained):
    path, model = data / "causalgym" / "syntaxgym.json", pretrained("EleutherAI/pythia-70m")
    summary = sl.intervene(path, model, task="filler_gap_obj", methods="swap,mean,learned").summary
    swap, mean, learned = summary["effect"]
    assert [swap, mean] == pytest.approx([3.94, 3.91], abs=0.4) and learned == pytest.approx(
        9.54, rel=0.15
    )


@pytest.mark.verify
def test_pythia_along_a_probe_on_five_published_tasks(data, pretrained):
    """A draw has 50 pairs to test, and draws differ by about 8%, so three are averaged."""
    published = {
        "filler_gap_obj": 4.02,
        "filler_gap_subj": 1.93,
        "filler_gap_hierarchy": 2.85,
        "npi_any_subj-relc": 1.77,
        "npi_ever_obj-relc": 3.28,
    }
    path, model = data / "causalgym" / "syntaxgym.json", pretrained("EleutherAI/pythia-70m")
    draws = pd.concat(
        sl.intervene(path, model, task=list(published), methods="probe", seed=seed).summary
        for seed in range(3)
    )
    means = draws.groupby("task")["effect"].mean().to_dict()
    assert means == pytest.approx(published, rel=0.15)
    first = draws.groupby("task")["effect"].first()
    missed = first.index[(first / pd.Series(published) - 1).abs() > 0.15]
    assert set(missed) <= {"npi_any_subj-relc"}  # which the manual reports


GARDEN_PATH = {"target": "disambPosition_0idx", "target_base": 0}


@pytest.mark.verify
def test_gpt2_on_a_garden_path_by_region_and_by_intervention(data, pretrained):
    path = data / "garden-paths" / "items_ClassicGP.pivot.csv"
    options = {**GARDEN_PATH, "conditions": "MVRR_AMB,MVRR_UAMB"}
    answer = sl.compare(path, pretrained(GPT2), **options).answer
    assert "nowhere does the model clearly beat the words and their position" in answer[0]
    result = sl.intervene(path, GPT2, methods="swap", layers="6,12", **options)
    last = result.table.iloc[-1]
    assert result.summary["whole_low"].item() > 0 and last[["layer", "region"]].tolist() == [
        12,
        "target-1",
    ]
    assert last["share"] == pytest.approx(1, abs=0.1)


MAZE = {
    "participant": "workerid",
    "sentence": "sentence",
    "label": "condition",
    "fit_on": "filler",
    "range": "200,5000",
    "keep": "correct=yes",
}


@pytest.mark.verify
def test_gpt2_on_the_maze_beside_lme4_and_on_garden_paths(data, pretrained, lmer):
    maze = data / "maze" / "trials_byWord.tsv"
    result = sl.reading_times(maze, pretrained(GPT2), region="Region", mixed=True, **MAZE)
    verb, slope = (
        result.effects.set_index("region").loc["REGION_3_0"],
        result.table["ms_per_bit"].item(),
    )
    assert [slope, verb["observed"], verb["predicted"]] == pytest.approx([26.6, 71, -55], rel=0.15)
    assert verb["observed_low"] < 0 and result.exclusions["rows"][1] == 464
    mixed = result.mixed.set_index("region")
    for region, ours in (("", slope), ("REGION_3_0", verb["observed"])):
        assert mixed.loc[region, "low"] < ours < mixed.loc[region, "high"]
    # The last region has one trial from each of 17 people, which lme4 cannot fit.
    (warning,) = [note for note in result.run["notes"] if note.startswith("Warning")]
    assert "for 'condition_2 - condition_0 at REGION_3_4'." in warning

    observed = data / "garden-paths" / "by_construction.rds"
    stimuli = data / "garden-paths" / "items_ClassicGP.pivot.csv"
    result = sl.reading_times(
        maze, GPT2, predict=stimuli, observed=observed, spillover=2, **GARDEN_PATH, **MAZE
    )
    spillover = result.effects.query("region == 'target+1'").sort_values("observed")
    assert spillover["observed"].round().tolist() == [64, 150, 202]
    assert (spillover["predicted"] < 0.6 * spillover["observed"]).all()
    assert (spillover["predicted_high"] < spillover["observed_low"]).tolist()[1:] == [True, True]
    assert any("came from another task" in sentence for sentence in result.answer)


@pytest.mark.verify
def test_gpt2_on_acceptability(data, pretrained):
    columns = ["Good Sentence", "Bad Sentence"]
    path, ratings = (
        data / "ratings" / "linguistic_inquiry_data.csv",
        [f"{name} ME" for name in columns],
    )
    table = sl.ratings(path, pretrained(GPT2), wide=columns, rating=ratings).table
    assert table["r"].tolist() == pytest.approx([0.28, 0.36, 0.46], abs=0.02) and set(
        table["n"]
    ) == {1450}


@pytest.mark.verify
def test_gpt2_on_natural_stories(data, pretrained):
    result = sl.reading_times(data / "natural-stories" / "processed_wordinfo.tsv", pretrained(GPT2))
    assert result.table["gain_low"].item() > 0
    assert result.words["surprisal"].mean() == pytest.approx(5.40, abs=0.05)
    assert result.words["surprisal"].corr(result.words["time"]) == pytest.approx(0.32, abs=0.02)
