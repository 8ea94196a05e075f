"""Planned contrasts and factors in the analyses of models, and priming in production."""

import numpy as np
import pandas as pd
import pytest

import raw_files
import syntaxlens as sl
from example_inputs import EXAMPLES
from scorers import Letters

GARDEN_PATHS = [f"{kind}_UAMB,{kind}_AMB" for kind in ("NPS", "NPZ", "MVRR")]
DESCRIPTIONS = EXAMPLES / "descriptions.csv"


@pytest.fixture
def sheet():
    """A 2 × 2 in one column. Each factor adds a word, and they do not interact."""
    rows = [
        (
            item,
            f"{a}_{b}",
            " ".join(["The", noun, *[noun + "s"] * at, *[verb] * second, "left the room."]),
        )
        for item, (noun, verb) in enumerate(zip(raw_files.NOUNS, raw_files.VERBS, strict=False))
        for at, a in enumerate(["short", "long"])
        for second, b in enumerate(["plain", "odd"])
    ]
    return pd.DataFrame(rows, columns=["item", "condition", "sentence"])


@pytest.mark.slow
def test_the_answer_is_the_three_garden_paths(data, pretrained):
    result = sl.condition_effects(
        data / "garden-paths" / "items_ClassicGP.pivot.csv",
        pretrained("distilbert/distilgpt2"),
        conditions=GARDEN_PATHS,
        target="disambPosition_0idx",
        target_base=0,
    )
    names = [" - ".join(pair.split(",")[::-1]) for pair in GARDEN_PATHS]
    assert result.table["contrast"].tolist() == names and (result.table["effect_low"] > 0).all()
    assert all(name in result.answer[0] for name in names)
    assert result.figure().axes[-1].get_xticklabels()[2].get_text() == "[deserved]"


def test_a_plan_can_be_repeated_on_the_command_line_and_in_a_study(sheet, write, cli, tmp_path):
    path = write("items.csv", sheet.to_csv(index=False))
    plan = ["--conditions", "long_odd,short_odd", "--conditions", "short_plain,long_plain"]
    assert cli("check", path, *plan, "--report", tmp_path / "first").code == 0
    assert cli("run", tmp_path / "first" / "study.toml", "--out", tmp_path / "again").code == 0
    table = sl.load(tmp_path / "again" / "check").table
    gaps = table.query("kind == 'length'")["message"].str.findall(r"'(\w+)'").map(set).tolist()
    assert gaps == [{"long_odd", "short_odd"}, {"short_plain", "long_plain"}]


def test_score_splits_a_label_and_always_gives_the_interaction(sheet):
    sheet["sentence"] += [" Yes" + "s" * (at * at % 5) for at in sheet.index]
    result = sl.condition_effects(sheet, Letters(), factors="size,verb", conditions="long,short")
    planned = result.table.query("planned")["contrast"].tolist()
    assert planned == ["short - long", "short - long | verb=plain", "short - long | verb=odd"]
    assert result.answer[-1].startswith(
        "The interaction size × verb over the whole sentence is not"
    )


def test_compare_reports_only_the_planned_pairs(sheet):
    plan = ["short_plain,long_plain", "short_odd,long_odd"]
    pairs = sl.compare(sheet, "random", conditions=plan, dimensions=16, resamples=0).pairs
    assert set(pairs["condition"] + "," + pairs["other"]) == set(plan)


def test_each_planned_pair_is_a_task_of_intervene(transformer):
    sheet = pd.read_csv(EXAMPLES / "agreement.csv")
    sheet["condition"] += np.where(sheet["item"] % 2, "_odd", "_even")
    options = {"factors": "number,set", "conditions": "plural,singular", "methods": "swap"}
    result = sl.intervene(sheet, transformer("gpt2"), target="verb_position", **options)
    assert result.summary["task"].tolist() == [
        f"plural × {own} / singular × {own}" for own in ("odd", "even")
    ]
    assert result.table["effect_bits"].equals(result.table["effect"] / np.log(2))
    assert [panel.title for panel in result.charts["sites-1"].panels[:2]] == [
        "swap",
        "swap: control",
    ]


def test_prime_keeps_a_planned_direction(trained):
    primes = pd.read_csv(EXAMPLES / "primes.csv").assign(kind=lambda own: own.index % 2)
    gaps = [
        sl.prime(
            primes, trained["sp"], label="kind", rename={0: "x", 1: "y"}, conditions=plan
        ).iloc[-1]
        for plan in ("x,y", "y,x")
    ]
    assert [gap["condition"] for gap in gaps] == ["y - x", "x - y"]
    assert gaps[0]["effect"] == pytest.approx(-gaps[1]["effect"])


def rated(sheet, by_model):
    rows = sheet.merge(pd.DataFrame({"participant": range(10)}), how="cross")
    noise = np.random.default_rng(0).normal(0, 0.3, len(rows))
    own = rows["sentence"].map(lambda text: sum(Letters().score([text.split()])[0].surprisal))
    own -= own.groupby(rows["condition"]).transform("mean")
    return rows.assign(rating=4 + rows["condition"].str.startswith("long") - by_model * own + noise)


def test_ratings_give_a_model_its_own_direction_and_no_credit_for_the_condition(sheet):
    result = sl.ratings(rated(sheet, 0), Letters(), factors="size,verb")
    row = result.effects.query(
        "predictor == 'log-probability' and contrast == 'long - short'"
    ).iloc[0]
    assert row["observed"] == pytest.approx(1, abs=0.1) and row["predicted_high"] < 0
    assert (result.table["gain_low"] < 0).all() and "not shown" in result.answer[-1]
    assert result.answer[1].startswith("The interaction") and len(result.answer) == 4
    larger = pd.concat(
        [
            sheet.assign(item=sheet["item"] + 8 * at, sentence=sheet["sentence"] + " Oh" + "h" * at)
            for at in range(4)
        ]
    )
    assert "still predicted better" in sl.ratings(rated(larger, 0.3), Letters()).answer[-1]


def test_reading_times_credit_a_model_only_with_what_it_adds_to_the_conditions(sheet):
    class ByCondition:
        def score(self, sentences):
            return [sl.WordScores([len(words)] * len(words)) for words in sentences]

    rows = sheet.merge(pd.DataFrame({"participant": range(8)}), how="cross")
    rows["rt"] = 300 + 40 * rows["sentence"].str.count(" ")
    rows = rows.assign(word=rows["sentence"].str.split()).explode("word")
    rows["position"] = rows.groupby(level=0).cumcount()
    rows["rt"] += np.random.default_rng(0).normal(0, 20, len(rows))
    options = {"sentence": "sentence", "lags": 0}
    assert sl.reading_times(rows, ByCondition(), **options).table["gain_low"][0] > 0
    result = sl.reading_times(
        rows, ByCondition(), label="condition", factors="size,verb", **options
    )
    assert abs(result.table["gain"][0]) < 1e-6
    assert result.effects["kind"].tolist()[:3] == ["main", "main", "interaction"]
    assert any(sentence.startswith("The interaction") for sentence in result.answer)


class Echo:
    """Every word costs two bits, but `was` only one if it has occurred."""

    def score(self, sentences):
        return [
            sl.WordScores(
                [2 - (word == "was" and word in words[:at]) for at, word in enumerate(words)]
            )
            for words in sentences
        ]


def test_a_models_odds_ratio_is_that_of_its_targets():
    result = sl.production(DESCRIPTIONS, Echo())
    table = result.table.query("source != 'people'").set_index("effect")["odds_ratio"]
    assert table[["priming", "priming, verb shared", "lexical boost"]].tolist() == pytest.approx(
        [2, 2, 1]
    )
    assert result.targets["passive"].str.contains(" by ").all()
    assert (
        result.gains["gain"][0] == pytest.approx(0, abs=1e-6) and "not shown" in result.answer[-1]
    )


def test_a_full_stop_changes_no_choice_and_any_other_code_is_named(cli, write, tmp_path):
    rows = pd.read_csv(DESCRIPTIONS)
    typed = rows.assign(choice=rows["choice"].mask(rows.index < 9, rows["choice"] + "."))
    assert sl.production(typed).table.equals(sl.production(rows).table)
    typed.loc[0, "choice"] = "actve"
    done = cli("production", write("t.csv", typed.to_csv(index=False)), "--out", tmp_path / "out")
    assert "Responses coded 'actve' have neither structure" in done.err


def test_the_choices_codes_are_matched_to_the_primes_by_their_words():
    rows = pd.read_csv(DESCRIPTIONS)
    for one in ("active", "passive"):
        coded = rows.assign(choice=1 * (rows["choice"] == one))
        assert sl.production(coded).table.equals(sl.production(rows).table)
    with pytest.raises(sl.SyntaxLensError, match="--rename"):
        sl.production(coded.drop(columns="response"))


@pytest.mark.slow
def test_peoples_priming_is_glmers(data, lmer):
    columns = {"prime": "P_sentence", "label": "syn_voice", "response": "clear_responses"}
    columns |= {"choice": "isactive.checked", "participant": "surveyID", "group": "T_verb"}
    path = data / "typed-priming" / "ASP1_double_checked90.csv"
    result, fitted = (
        sl.production(path, Echo(), **columns),
        sl.production(path, mixed=True, **columns),
    )
    assert (
        fitted.table["odds_ratio_low"][0]
        < result.table["odds_ratio"][0]
        < fitted.table["odds_ratio_high"][0]
    )
    assert "not shown" in result.answer[-1]


def test_a_study_says_what_changed_since_its_last_run(write, trained, cli):
    sheet = (EXAMPLES / "relatives.csv").read_text()
    write("items.csv", sheet)
    study = write(
        "study.toml", f"stimuli = 'items.csv'\nmodels = ['{trained['sp']}']\n[analysis.score]"
    )
    assert sl.run(study)["changes"].tolist() == [""]
    before = sl.load(study.parent / "study-results" / "score").effects["effect"][0]
    write("items.csv", sheet.replace(" the ", " a ", 1))
    assert (
        f"effects.csv: effect, in 1 of 1 row; most in row 2: from {before:.8g} to"
        in cli("run", study).out
    )
