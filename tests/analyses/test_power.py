"""Power, from stated variances and from pilots."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest

import planning
import raw_files
import syntaxlens as sl


def test_the_reference_values(tmp_path):
    result = sl.power(effect=0.5, participants="20,40", items=[16, 20, 40], out=tmp_path)
    found = result.table.set_index(["participants", "items"])["power"]
    assert [found[20, 16], found[20, 20], found[40, 40]] == pytest.approx(
        [0.571, 0.632, 0.925], abs=0.001
    )
    assert result.needed["ceiling"][0] == pytest.approx(0.836, abs=0.001)
    assert "With 16 items, no number of participants gives more than about 84%" in result.answer[-1]
    assert list(pd.read_csv(tmp_path / "results.csv")) == [
        "participants",
        "items",
        "effect",
        "power",
    ]
    assert sl.run(tmp_path / "study.toml", out=tmp_path / "again") is not None


def test_the_smallest_design_is_just_enough():
    row = sl.power(effect=0.4, items=48, interaction=True, variances="0.3,0.01,0.01").needed.iloc[0]
    for goal in (80, 90):
        people = int(row[f"participants_{goal}"])
        powers = sl.power(
            effect=0.4,
            items=48,
            participants=[people - 4, people],
            interaction=True,
            variances="0.3,0.01,0.01",
        ).table["power"]
        assert people % 4 == 0 and powers[0] < goal / 100 <= powers[1]


def test_too_few_items_are_named_as_the_cause():
    answer = " ".join(sl.power(effect=0.3, items=8).answer)
    assert "none of these numbers of items gives 80%" in answer
    fewest = int(answer.partition("takes at least ")[2].split()[0])
    assert (sl.power(effect=0.3, items=[fewest - 2, fewest]).needed["ceiling"] >= 0.8).tolist() == [
        False,
        True,
    ]


def test_a_real_pilot_gives_the_power_of_lme4s_variances(data):
    design = {"participants": [40, 100], "items": [16, 32]}
    ours = sl.power(data / "relatives" / "df_gg05_rc.rda", log=True, effect=0.1, **design)
    theirs = sl.power(effect=0.1, variances=[0.361**2, 0.221**2 / 4, 0.081**2 / 4], **design)
    np.testing.assert_allclose(ours.table["power"], theirs.table["power"], atol=0.03)
    in_ms = sl.power(data / "relatives" / "df_gg05_rc.rda", log=True, effect="42ms").table[
        "effect"
    ][0]
    assert in_ms == pytest.approx(0.1, abs=0.001)


def crossed_pilot(people, items):
    generator = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product(
        [range(people), range(items)], names=["participant", "item"]
    ).to_frame(index=False)
    cell = (rows["participant"] + rows["item"]) % 4
    a, b = 2 * (cell % 2) - 1, 2 * (cell // 2) - 1
    n400 = generator.normal(0, 1, len(rows))
    for unit in ("participant", "item"):
        own = generator.normal(0, [1, 0.6, 0.6, 0.3], (rows[unit].max() + 1, 4))[rows[unit]]
        n400 += (own * np.column_stack([a * a, a, b, a * b])).sum(1)
    return rows.assign(a=a.map({-1: "x", 1: "y"}), b=b.map({-1: "u", 1: "v"}), N400=n400)


@pytest.mark.parametrize(
    ("options", "variances"),
    [({"interaction": True}, "1,0.09,0.09"), ({"contrast": "y - x"}, "1,0.36,0.36")],
)
def test_a_crossed_pilot_gives_back_its_variances(options, variances):
    design = {"effect": 0.7, "participants": 24, "items": 24}
    ours = sl.power(crossed_pilot(80, 80), outcome="N400", label=["a", "b"], **options, **design)
    theirs = sl.power(variances=variances, interaction="interaction" in options, **design)
    assert ours.table["power"][0] == pytest.approx(theirs.table["power"][0], abs=0.08)


def test_a_pilot_can_be_raw_files(write):
    sittings = enumerate(islice(raw_files.sittings(items=12), 10))
    pilot = write("results", "".join(raw_files.ibex(*sitting) for sitting in sittings))
    with pytest.raises(sl.SyntaxLensError, match="name the critical region with --at"):
        sl.power(pilot, effect="30ms")
    raw, tidy = (sl.power(own, effect="30ms", at="4").table for own in (pilot, sl.trials(pilot)))
    pd.testing.assert_frame_equal(raw, tidy)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows[rows["participant"] < 4], {}, "too few to give variances"),
        (
            lambda rows: rows.assign(a=np.where(rows["participant"] < 8, "x", "y")),
            {},
            "most participants occur on only one side",
        ),
        (lambda rows: rows, {"label": ["a", "b"]}, "name the effect with --contrast"),
        (lambda rows: rows.assign(N400=rows["N400"] > 0), {}, "needs a simulation"),
        (lambda rows: rows.assign(N400=""), {}, "'N400' is empty"),
        (lambda rows: rows, {"effect": "30ms"}, "Only a pilot of times"),
        (lambda rows: rows, {"variances": "1,1,1"}, "A pilot gives the variances"),
        (lambda rows: None, {"variances": "1,1"}, "three numbers"),
        (lambda rows: None, {"items": "2"}, "whole numbers from 4"),
    ],
)
def test_what_cannot_give_a_power_is_refused(change, options, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.power(
            change(crossed_pilot(16, 16)),
            **{"outcome": "N400", "label": "a", "effect": 1} | options,
        )


@pytest.mark.verify
def test_an_interaction_against_simulation(lmer):
    ours = sl.power(
        effect=0.8, interaction=True, variances="0.6,0.05,0.05", participants=24, items=16
    ).table["power"][0]
    assert ours == pytest.approx(
        planning.simulated_power(1000, 24, 16, 4, 0.8, (0.6, 0.05, 0.05)), abs=0.05
    )
