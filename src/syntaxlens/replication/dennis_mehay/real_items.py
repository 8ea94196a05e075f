"""The same questions on published experiments' items, which the paper did not use."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

import syntaxlens as sl
from syntaxlens.formats.minimal_pairs import read_suites
from syntaxlens.replication.claims import EXTENSION, Claim, Evidence, Lead, judged, margin_rule
from syntaxlens.replication.notebook import Notebook
from syntaxlens.report.formatting import interval_column, with_interval

_MAIN_VERB, _NOT_TESTED = "REGION_3_0", "Not tested"
_RIVALS = ("left-context", "recurrent")


def _evidence(
    table: pd.DataFrame,
    column: str,
    margin: float,
    sentence: str,
    *,
    chance: float = 0,
    digits: int = 2,
) -> list[Evidence]:
    """The two rivals are shown for comparison, and do not count."""
    shown = interval_column(table, column, digits)
    return [
        Evidence(
            f"the {row['model']} model",
            judged([Lead.of_row(row, column, chance)], margin)[0],
            sentence.format(shown[at]),
            counts=row["model"] not in _RIVALS,
        )
        for at, row in table.iterrows()
    ]


def run(
    notebook: Notebook, models: Mapping[str, Path], relatives: Path, suites: list[Path]
) -> None:
    notebook.claims += [
        *_whole_sentences(notebook, models, relatives, suites[0]),
        _verb_matching(notebook, models, suites),
        _maze(notebook, models),
    ]


def _embedded_and_branching(path: Path) -> pd.DataFrame:
    """Each item as it stands, and with the same words rearranged to branch to the right."""
    rows = []
    for item in read_suites(path)[0].items:
        article, first, that, second_article, second, inner, outer = item.conditions[
            "plaus"
        ].values()
        branching = [article, second, inner, second_article, first, that, outer]
        rows.append(
            {
                "right-branching": " ".join(branching),
                "centre-embedded": " ".join(item.conditions["plaus"].values()),
            }
        )
    return pd.DataFrame(rows)


def _whole_sentences(
    notebook: Notebook, models: Mapping[str, Path], relatives: Path, suite: Path
) -> Iterator[Claim]:
    pairs = _embedded_and_branching(suite)
    tests = {
        "Object relatives are harder than subject relatives (SAP items)": sl.condition_effects(
            relatives, models, conditions="RC_Subj,RC_Obj"
        ),
        (
            "Centre embedding is harder than right branching with the same words (SyntaxGym items)"
        ): sl.condition_effects(pairs, models, wide=list(pairs)),
    }
    for claim, result in tests.items():
        said = f"On {result.table['n'].min()} items, the difference is {{}} bits."
        rule = margin_rule("the difference in a sentence's surprisal", "half a bit")
        yield Claim(
            claim, _NOT_TESTED, _evidence(result.table, "effect", 0.5, said), rule, EXTENSION
        )
    effects = pd.concat([result.table for result in tests.values()], ignore_index=True)
    shown = effects[["model", "contrast", "n"]].assign(bits=interval_column(effects, "effect"))
    text = "By-item differences in the whole sentence's surprisal, with 95% t intervals."
    notebook.add("contrasts", "The same contrasts on other items", text, effects, shown=shown)


def _verb_matching(notebook: Notebook, models: Mapping[str, Path], suites: list[Path]) -> Claim:
    accuracy = sl.suite(suites, models)
    plain = accuracy[accuracy["suite"] == accuracy["suite"].iloc[0]]
    shown = accuracy[["model", "suite", "n"]].assign(accuracy=interval_column(accuracy, "accuracy"))
    text = "The plausible order of the two verbs should be the less surprising."
    notebook.add("syntaxgym", "SyntaxGym's centre-embedding suites", text, accuracy, shown=shown)
    return Claim(
        "On real words, verbs are matched to their subjects across one embedding (SyntaxGym)",
        _NOT_TESTED,
        _evidence(plain, "accuracy", 0.02, "Its accuracy is {}, where chance is 0.5.", chance=0.5),
        margin_rule("the accuracy less 0.5", "0.02"),
        EXTENSION,
    )


def _maze(notebook: Notebook, models: Mapping[str, Path]) -> Claim:
    effects = sl.reading_times(
        sl.get_data("maze", data=notebook.data) / "trials_byWord.tsv",
        models,
        participant="workerid",
        sentence="sentence",
        label="condition",
        region="Region",
        conditions="condition_0,condition_2",
        fit_on="filler",
        keep="correct=yes",
        range="200,5000",
    ).effects
    verb = effects[effects["region"] == _MAIN_VERB]
    first = verb.iloc[0]
    people = with_interval(first["observed"], first["observed_low"], first["observed_high"], 0)
    text = (
        "In Hahn's Maze experiment, people read sentences with and without a centre embedding. "
        "Each model's surprisal is turned into ms on the fillers. At the main verb, people's "
        f"effect is {people} ms, on {first['n_items']} items."
    )
    shown = verb[["model"]].assign(**{"predicted (ms)": interval_column(verb, "predicted", 0)})
    notebook.add("maze", "The main verb after a centre embedding", text, effects, shown=shown)
    said = f"It predicts {{}} ms, and people's effect is {people}."
    return Claim(
        "The network predicts a slower main verb after a centre embedding (Maze)",
        _NOT_TESTED,
        _evidence(verb, "predicted", 10, said, digits=0),
        margin_rule("the predicted effect", "10 ms"),
        EXTENSION,
    )
