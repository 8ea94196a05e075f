import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from transformers.models.gpt2.modeling_gpt2 import GPT2Block

import syntaxlens as sl
from edit_twin import Twin
from syntaxlens.analyses.intervene import editing as edits
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.templates import read_template, task_from_template
from syntaxlens.models.transformer import editable, editing, head, packed_editing, products, runtime
from syntaxlens.models.transformer.pretrained import find_folder
from syntaxlens.statistics.permutation import sign_flip_p_values

EXAMPLES = Path(__file__).parents[2] / "examples"
PEOPLE = ["baker", "judge", "pilot", "nurse", "zebra"]
REGIONS = ["start", "subject", "verb", "next"]
METHODS = "swap,mean,probe,learned,random"


def items(first, second):
    """The versions differ in length, and the subject is where they first differ."""
    return [
        [["The", one, "gave the", first], ["The", f"tall {other}", "gave the", second]]
        for one, other in zip(PEOPLE, PEOPLE[2:] + PEOPLE[:2], strict=True)
    ]


def sheet(listed):
    rows = [(n, "ab"[side], *item[side]) for n, item in enumerate(listed) for side in (0, 1)]
    return pd.DataFrame(rows, columns=["item", "condition", *REGIONS])


def model_of(transformer, architecture):
    kind = "wordpiece" if architecture == "bert" else "bpe"
    return transformer(architecture, kind, adds_start=True, depth=3)


@pytest.mark.parametrize(
    ("architecture", "endings", "layout"),
    [
        ("gpt2", ("the", "to"), "branches"),
        pytest.param("neox", ("to the", "the"), "branches", marks=pytest.mark.slow),
        pytest.param("llama", ("to the", "to the"), "branches", marks=pytest.mark.slow),
        pytest.param("bert", ("the", "to the"), "joining rows", marks=pytest.mark.slow),
        pytest.param("bert", ("to", "to"), "joining rows", marks=pytest.mark.slow),
        pytest.param("bloom", ("the", "to"), "whole rows", marks=pytest.mark.slow),
    ],
)
def test_every_method_equals_a_whole_pass_with_a_hook(
    transformer, monkeypatch, architecture, endings, layout
):
    """Five items make folds of one, and a step takes all the rest, so no order matters."""
    monkeypatch.setattr(edits, "BASES_IN_A_STEP", 4 if endings[0] == endings[1] else 8)
    monkeypatch.setattr(editing, "NODES_IN_A_TREE", 80)
    folder, listed, steps = model_of(transformer, architecture), items(*endings), 3
    table = sl.intervene(sheet(listed), folder, text=REGIONS, methods=METHODS, steps=steps).table
    with runtime.Transformer(find_folder(folder), form="editable").running() as loaded:
        assert editing.layout_of(loaded) == layout
    twin, table = Twin(folder), table.set_index(["method", "layer", "region"])
    sites = [("swap", *site) for site in product((1, 2, 3), (0, 1, 2))]
    sites += [*product(("mean", "probe", "random"), (1, 2), (1, 2)), ("learned", 1, 1)]
    for method, layer, region in sites:
        found = table.loc[method, layer, REGIONS[region]]
        for column in ("effect", "control") if (layer, region) == (1, 1) else ("effect",):
            effects = []
            for item in listed:
                others, control = [one for one in listed if one is not item], column == "control"
                along = twin.direction(method, others, layer, region, 3, steps, control, [item])
                effects.append(twin.effect(item, layer, region, along, control))
            assert found[column] == pytest.approx(np.mean(effects), abs=2e-4), (
                method,
                layer,
                region,
            )
            if method == "swap" and np.std(effects) > 1e-3:
                interval = stats.ttest_1samp(effects, 0).confidence_interval()
                assert found[[f"{column}_low", f"{column}_high"]].tolist() == pytest.approx(
                    interval, abs=1e-3
                )


@pytest.mark.parametrize("endings", [("the", "to"), ("to the", "the"), ("to the", "to the")])
def test_our_own_pass_edits_as_a_hook_does(transformer, monkeypatch, endings):
    """In trees and passes so small that every text needs several."""
    monkeypatch.setattr(packed_editing, "NODES_IN_A_TREE", 1)
    monkeypatch.setattr(packed_editing, "TOKENS_IN_A_PASS", 60)
    monkeypatch.setattr(editable.Editable, "blocks", None)  # so transformers' pass cannot edit
    runtime.unload_models()
    folder, listed = model_of(transformer, "gpt2"), items(*endings)
    table = sl.intervene(sheet(listed), folder, text=REGIONS, methods="swap,mean").table
    twin, table = Twin(folder), table.set_index(["method", "layer", "region"])
    for method, layer, region in product(("swap", "mean"), (1, 2, 3), (1, 2)):
        effects = []
        for item in listed:
            others = [other for other in listed if other is not item]
            along = twin.direction(method, others, layer, region, 3, 0)
            effects.append(twin.effect(item, layer, region, along))
        found = table.loc[(method, layer, REGIONS[region]), "effect"]
        assert found == pytest.approx(np.mean(effects), abs=2e-4), (method, layer, region)
    assert table["effect"].abs().max() > 0.01


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["gpt2", "gemma2", "bert"])
def test_a_learned_direction_is_the_same_in_every_layout(transformer, monkeypatch, architecture):
    def effects():
        options = {"text": REGIONS, "methods": "learned", "steps": 4, "cache": False}
        monkeypatch.setattr(edits, "LEARNING_RATE", 0.05)
        return sl.intervene(
            sheet(items("baker", "judge")), model_of(transformer, architecture), **options
        ).table["effect"]

    fast = effects()
    monkeypatch.setattr(editing, "layout_of", lambda _: "whole rows")
    np.testing.assert_allclose(fast, effects(), atol=1e-3)
    assert fast.abs().max() > 0.02


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
def test_packed_weights_give_the_same_gradients(transformer, monkeypatch):
    def effects(library):
        runtime.unload_models()
        for module in (editable, head, products):
            monkeypatch.setattr(module, "prefers_onednn", lambda *_: library == "onednn")
        options = {"text": REGIONS, "methods": "learned", "steps": 4, "cache": False}
        return sl.intervene(sheet(items("the", "to")), model_of(transformer, "gpt2"), **options)

    monkeypatch.setattr(edits, "LEARNING_RATE", 0.05)
    plain, packed = (effects(library).table["effect"] for library in ("torch", "onednn"))
    np.testing.assert_allclose(packed, plain, atol=1e-3)
    assert plain.abs().max() > 0.02


@pytest.mark.parametrize("architecture", ["gpt2", "neox", "llama"])
def test_the_exact_checks(transformer, architecture):
    listed = items("the", "to")
    result = sl.intervene(sheet(listed), model_of(transformer, architecture), text=REGIONS)
    table = result.table.set_index(["region", "method", "layer"])
    assert (table.loc["start", ["effect", "control"]] == 0).all(axis=None)
    last = table.loc["verb", "swap", 3]
    assert last["effect"] == pytest.approx(result.summary["whole"][0], abs=1e-4)
    assert abs(last["effect"]) > 0.01
    is_clear = result.summary["whole_low"][0] * result.summary["whole_high"][0] > 0
    assert last["share"] == pytest.approx(1 if is_clear else np.nan, abs=1e-3, nan_ok=True)
    assert ("nothing to locate" in result.answer[0]) != is_clear


def test_a_probe_reads_a_word_that_differs_but_not_what_comes_before(transformer):
    table = sl.intervene(
        EXAMPLES / "agreement.csv", transformer("gpt2"), target="verb_position"
    ).table
    reading = table.groupby("region")["probe_accuracy"].max()
    assert reading["target-5"] == 0.5 and reading["target-4"] > 0.75


def test_the_answer_says_where_a_clear_difference_is_used(transformer):
    result = sl.intervene(
        sheet(alike_items("the")), transformer("gpt2"), text=REGIONS, methods="swap"
    )
    used, unedited, probe = result.answer
    assert "between a and b at “verb”" in used and "of 10 items" in unedited
    assert "of the 6 sites" in probe and "shared continuation" in result.methods


@pytest.mark.slow
def test_gpt2_uses_number_at_the_subject_and_later_before_the_verb(pretrained):
    options = {"target": "verb_position", "methods": "swap", "layers": "11,1"}
    result = sl.intervene(
        EXAMPLES / "agreement.csv", pretrained("openai-community/gpt2"), **options
    )
    assert "at “target-4” (such as “key / keys”), in layer 1," in result.answer[0]
    assert result.answer[0].endswith("and also at “target-1”.")


@pytest.mark.slow
def test_gpt2_is_not_said_to_use_a_site_whose_control_is_as_large(pretrained, data):
    table = sl.intervene(
        data / "garden-paths" / "items_ClassicGP.pivot.csv",
        pretrained("openai-community/gpt2"),
        conditions="NPZ_AMB,NPZ_UAMB",
        target="disambPosition_0idx",
        target_base=0,
        methods="swap",
        layers="1,4",
    ).table.query("region == 'target-3'")
    assert table["effect"].tolist() == pytest.approx([2.20, 3.86], abs=0.01)
    assert table["control"].tolist() == pytest.approx([2.31, 0.88], abs=0.01)
    assert table["used"].tolist() == [False, True] and (table["p_adjusted"] < 0.001).all()


def alike_items(ending):
    """Ten items that differ only in their first words, so that their effects are alike."""
    starts = [f"{word} {who}" for word in ("The", "A") for who in PEOPLE]
    return [[[start, "gave the", who, ending] for who in ("baker", "judge")] for start in starts]


@pytest.mark.parametrize("conditions", ["a,b", "b,a"])
def test_an_effect_no_larger_than_its_control_is_no_use(without_attention, conditions):
    """The continuation is the control word itself."""
    starts = [" ".join(words) for words in product(["the", "to"], repeat=4)]
    listed = [[[start, "to", last, "dog"] for last in ("the", "to")] for start in starts]
    options = {"text": REGIONS, "methods": "swap,mean,probe", "conditions": conditions}
    result = sl.intervene(sheet(listed), without_attention, **options)
    last = result.table.query("layer == 2 and region == 'verb'")
    assert (last["share"] > 0.3).all() and (last["p_adjusted"] < 0.05).all()
    assert not result.table["used"].any() and result.answer[0].startswith("At no single layer")


@pytest.fixture(scope="module")
def without_attention(transformer, tmp_path_factory):
    """Each state depends on its own token and its position, and on nothing else."""
    model = transformers.AutoModelForCausalLM.from_pretrained(transformer("gpt2"))
    for block in model.transformer.h:
        block.attn.c_proj.weight.data.zero_()
    model.transformer.wpe.weight.data *= 10
    folder = tmp_path_factory.mktemp("without-attention")
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(transformer("gpt2")).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("conditions", ["a,b", "b,a"])
def test_an_effect_of_length_alone_is_no_use(without_attention, conditions, tmp_path):
    starts = [" ".join(words) for words in product(["the", "to"], repeat=4)]
    listed = [[[s, "to", "the", "to"], [s, "to the to", "the", "to"]] for s in starts]
    options = {"text": REGIONS, "methods": "swap,mean", "conditions": conditions}
    result = sl.intervene(sheet(listed), without_attention, **options)
    table = result.table
    np.testing.assert_allclose(table["length_control"], table["effect"], atol=1e-4)
    last = table.query("layer == 2 and region == 'verb'")
    assert (last["p_adjusted"] < 0.05).all() and (last["probe_accuracy"] == 1).all()
    assert not table["used"].any() and result.answer[0].startswith("At no single layer")
    page = (result.save(tmp_path) / "report.html").read_text()
    assert "above chance and what the position alone gives" in page
    assert "at none of the 6 sites is a probe shown to read more" in result.answer[2]


def test_the_control_for_length_equals_a_whole_pass_with_a_hook(transformer, form, uncached):
    folder, listed = model_of(transformer, "gpt2"), items("the", "to")
    table = sl.intervene(sheet(listed), folder, text=REGIONS, methods="swap", layers="1").table
    twin = Twin(folder)
    expected = [twin.effect_of_length(item, 1, 1) for item in listed]
    assert table["length_control"][:2].tolist() == pytest.approx([0, np.mean(expected)], abs=2e-4)
    assert abs(np.mean(expected)) > 0.002


def test_an_item_that_is_repeated_narrows_no_interval(transformer):
    listed, options = items("the", "to"), {"text": REGIONS, "methods": "swap"}
    once, thrice = (sl.intervene(sheet(listed * n), transformer("gpt2"), **options) for n in (1, 3))
    columns = ["n", "effect", "effect_low", "p_adjusted"]
    np.testing.assert_allclose(thrice.table[columns], once.table[columns], atol=1e-4)
    assert "duplicates" in set(thrice.caveats["kind"]) and len(thrice.items) == 15


def test_a_small_template_is_tested_on_unseen_contexts(data):
    path = data / "causalgym" / "syntaxgym.json"
    cleft = read_template(path, "cleft", json.loads(path.read_text())["cleft"], TableOptions())
    task = task_from_template(cleft, 0)
    seen = {version.context for pair in task.pairs[: task.training] for version in pair.versions}
    assert seen.isdisjoint(version.context for pair in task.tested for version in pair.versions)
    assert task.training >= 100 and len(task.tested) == 50


def test_the_order_of_rows_changes_nothing(transformer):
    frame, options = (
        pd.read_csv(EXAMPLES / "agreement.csv"),
        {"conditions": "singular,plural", "target": "verb_position"},
    )
    first, second = (
        sl.intervene(rows, transformer("gpt2"), **options).table for rows in (frame, frame[::-1])
    )
    columns = ["effect", "effect_low", "control", "probe_accuracy"]
    np.testing.assert_allclose(first[columns], second[columns], atol=1e-4)


def test_an_empty_region_has_no_site_in_that_item(transformer):
    lacking = [["The", "", "sent the", "baker"], ["The", "key", "sent the", "judge"]]
    listed = [*items("baker", "judge"), lacking]
    table = sl.intervene(sheet(listed), transformer("gpt2"), text=REGIONS, methods="swap").table
    assert table.groupby("region")["n"].max().to_dict() == {"start": 6, "subject": 5, "verb": 6}


def test_a_suite_equals_the_same_sheet(transformer, write):
    listed = items("judge", "judge")
    conditions = lambda item: [  # noqa: E731
        {
            "condition_name": name,
            "regions": [
                {"region_number": n, "content": text} for n, text in enumerate([*version, "."], 1)
            ],
        }
        for name, version in zip("ab", item, strict=True)
    ]
    suite = {
        "region_meta": dict(enumerate(REGIONS, 1)),
        "predictions": ["(4;%a%) > (4;%b%)"],
        "items": [
            {"item_number": n, "conditions": conditions(item)} for n, item in enumerate(listed)
        ],
    }
    found = sl.intervene(write("s.json", json.dumps(suite)), transformer("gpt2")).table
    expected = sl.intervene(sheet(listed), transformer("gpt2"), text=REGIONS, cache=False).table
    pd.testing.assert_frame_equal(found.drop(columns="task"), expected.drop(columns="task"))


TEMPLATE = {
    "templates": ["{opening}{det} {who}{comma} {vp.verb} the {vp.object}"],
    "label": ["det", "comma"],
    "result_prepend_space": True,
    "labels": {"one": ["baker"], "two": ["judge gave"]},
    "variables": {
        "opening": ["Now", "Then", "So", "Well", "Yes", "Oh"],
        "det": {"one": [" a"], "two": [" the"]},
        "comma": {"one": [","], "two": [""]},
        "who": [f"{kind} {who}" for who in PEOPLE for kind in ("tall", "old", "new", "shy")],
        "vp.verb": ["gave", "sent", "sold"],
        "vp.object": ["map", "key", "book"],
    },
}


@pytest.mark.slow
def test_templates_are_drawn_tested_on_unseen_pairs_and_resumed(
    transformer, write, cache, monkeypatch, cli, tmp_path
):
    path = write("t.json", json.dumps({"x": TEMPLATE, "y": TEMPLATE}))
    measured, measure = [], edits.measure
    monkeypatch.setattr(edits, "measure", lambda *call: measured.append(call[1]) or measure(*call))
    first = sl.intervene(path, transformer("gpt2"), task="y", steps=2)
    assert first.table["region"].unique().tolist() == ["det", "who", "vp.verb", "the", "vp.object"]
    assert first.summary["method"].tolist() == METHODS.split(",") and set(first.table["n"]) == {50}
    pairs = [tuple(version.context for version in pair.versions) for pair in measured[0].pairs]
    assert len(set(pairs[200:])) == 50 and not set(pairs[:200]) & set(pairs[200:])
    for one, two in pairs:
        assert one.replace(" a ", " the ").replace(",", "") == two != one
        assert one.endswith(("gave the map", "sent the key", "sold the book"))
    outcome = cli(
        "intervene", path, "-m", transformer("gpt2"), "--steps", 2, "--out", tmp_path / "out"
    )
    assert "Resuming: 1 of 2" in outcome.err and [task.name for task in measured] == ["y", "x"]
    saved = pd.read_csv(tmp_path / "out" / "results.csv")
    np.testing.assert_allclose(
        saved.query("task == 'y'")["effect"], first.table["effect"], atol=1e-6
    )
    assert list(saved)[:6] == ["model", "task", "method", "layer", "region", "n"]
    loaded = sl.load(tmp_path / "out")
    assert len(loaded.answer) == 4 and "of 2 cases" in loaded.answer[0]
    assert loaded.summary["task"].unique().tolist() == ["x", "y"]
    drawn = loaded.figure(task="y").axes[0].images[0].get_array()
    np.testing.assert_allclose(
        drawn[::-1].ravel(), first.table.query("method == 'swap'")["effect_bits"], atol=1e-6
    )
    with pytest.raises(sl.SyntaxLensError, match="The task cannot be 'z'"):
        loaded.figure(task="z")
    assert (tmp_path / "out" / "figures" / "sites-2.svg").exists()


@pytest.fixture
def never_loads(monkeypatch):
    monkeypatch.setattr(runtime.Transformer, "running", lambda _: pytest.fail("a model was loaded"))


@pytest.mark.usefixtures("never_loads")
@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.drop(index=3), {}, "row 3: item 1 has no partner in 'b'"),
        (lambda rows: pd.concat([rows, rows.tail(1)]), {}, "row 11: item 4 has 'b' a second time"),
        (lambda rows: rows.assign(subject=["judge", "nurse"] * 5), {}, "1 distinct item to test"),
        (lambda rows: rows.head(8), {}, "4 distinct items to test.*takes 5"),
        (
            lambda rows: rows.assign(next=["map", "map", *["key", "cup"] * 4]),
            {},
            "row 3: the regions do not line up",
        ),
        (
            lambda rows: rows.assign(
                start=[part for who in PEOPLE for part in (who, "")], subject=["", "A"] * 5
            ),
            {"text": ["start", "subject", "next"]},
            "do not line up",
        ),
        (lambda rows: rows.assign(subject="judge"), {}, "nothing to swap"),
        (lambda rows: rows.assign(next=["", "map"] * 5), {}, "no continuation"),
        (lambda rows: rows.assign(condition=[*"abababacac"]), {}, "3 conditions.*--conditions"),
        (lambda rows: rows.drop(columns="item"), {}, "no item column"),
        (lambda rows: rows, {"text": "subject"}, "which words are the continuation"),
        (lambda rows: rows, {"layers": "0"}, "from 1 to 2"),
        (lambda rows: rows, {"methods": "das"}, "Choose from"),
        (lambda rows: rows, {"task": "x"}, "templates"),
    ],
)
def test_a_bad_sheet_is_refused_before_the_model_loads(transformer, change, options, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.intervene(
            change(sheet(items("map", "key"))), transformer("gpt2"), **{"text": REGIONS, **options}
        )


@pytest.mark.usefixtures("never_loads")
def test_a_model_without_layers_is_refused(transformer, trained):
    for model in ("random", trained["sp"], transformer("headless")):
        with pytest.raises(sl.SyntaxLensError, match="no layers to edit"):
            sl.intervene(sheet(items("map", "key")), [transformer("gpt2"), model], text=REGIONS)


@pytest.mark.usefixtures("never_loads")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"templates": ["{det} {who"]}, "brace"),
        ({"templates": ["{det}{comma} {who}", "{who} {det}{comma}"]}, "do not line up"),
        ({"templates": ["{det}{comma} {what}"]}, "'what' must be a list"),
        ({"label": ["det", "comma", "who"]}, "for each type"),
        ({"labels": {"one": ["a"]}}, "exactly two"),
        ({"labels": {"one": ["a"], "two": ["a"]}}, "both types"),
        ({"variables": {**TEMPLATE["variables"], "vp.verb": ["gave"]}}, "different lengths"),
        ({"templates": ["{det}{comma} {opening}"]}, "0 distinct items to test"),
    ],
)
def test_a_bad_template_is_refused(transformer, write, change, message):
    with pytest.raises(sl.SyntaxLensError, match=f"task x.*{message}"):
        sl.intervene(write("t.json", json.dumps({"x": TEMPLATE | change})), transformer("gpt2"))


def test_a_model_whose_edits_misbehave_is_refused(transformer, monkeypatch):
    runtime.unload_models()
    forward = GPT2Block.forward

    def noisy(block, states, *more, **named):
        return forward(block, states + torch.randn_like(states), *more, **named)

    monkeypatch.setattr(GPT2Block, "forward", noisy)
    with pytest.raises(sl.SyntaxLensError, match="cannot be edited"):
        sl.intervene(sheet(items("map", "key")), transformer("gpt2"), text=REGIONS, cache=False)
    runtime.unload_models()  # with what was found out about this one


@given(st.integers(0, 10**6))
def test_sign_flips_equal_enumerating_them(seed):
    values = np.random.default_rng(seed).normal(0.6, 1, (7, 3))
    values[0, 2] = np.nan
    signs = np.array(list(product((1, -1), repeat=7)))
    flipped = np.abs(np.nansum(signs[:, :, None] * values, axis=1)) / np.sqrt(
        np.nansum(values**2, 0)
    )
    expected = [(part >= flipped[0] - 1e-9).mean(0) for part in (flipped, flipped.max(1)[:, None])]
    np.testing.assert_allclose(sign_flip_p_values(values, seed), expected, atol=0.025)
