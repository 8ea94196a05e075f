"""From items and fillers to lists, and to the experiment that shows them."""

from collections.abc import Iterator

import pandas as pd

from syntaxlens.analyses.lists.export import experiment_files
from syntaxlens.analyses.lists.materials import FILLER, ITEM, read_materials
from syntaxlens.analyses.lists.maze import Distractors, distractors_for
from syntaxlens.analyses.lists.spec import Listing, Lists
from syntaxlens.analyses.lists.square import latin_lists
from syntaxlens.core import SyntaxLensError, counted
from syntaxlens.study.prose import Wording

_caveat = Wording(__name__).caveat


def run(request: Listing) -> Lists:
    rows, conditions, sources = read_materials(request)
    items, fillers = (
        rows["item"][rows["kind"] == ITEM].nunique(),
        int((rows["kind"] == FILLER).sum()),
    )
    if request.apart == "items" and fillers < items:
        raise SyntaxLensError(
            f"To keep {counted(items, 'item')} apart takes as many fillers, and there are "
            f"{fillers}. Add {items - fillers}, or pass --apart conditions."
        )
    items_apart = request.apart != "conditions" and fillers >= items
    if len(conditions) < 2:
        raise SyntaxLensError(
            f"{sources['input']['source']} has one condition, so there is nothing to "
            "counterbalance. Check --label."
        )
    orders = list(latin_lists(rows, conditions, request.seed, items_apart=items_apart))
    maze, of_maze = None, {}
    if request.task == "maze":
        maze = distractors_for(rows, request)
        rows["distractors"] = maze.words.groupby("row")["distractor"].agg(" ".join)
        words = rows[["item", "condition"]].join(maze.words.set_index("row")).reset_index(drop=True)
        of_maze = {
            "distractors": rows[["item", "condition", "sentence", "distractors"]],
            "words": words,
        }
    shown = [
        "item",
        "condition",
        "sentence",
        *(["question", "answer"] if rows["question"].any() else []),
    ]
    table = pd.concat(
        rows.loc[order]
        .filter([*shown, "distractors"])
        .assign(list=number, order=range(1, len(order) + 1))
        for number, order in enumerate(orders, 1)
    ).reset_index(drop=True)
    counts = table.groupby(["list", "condition"]).size().rename("n").reset_index()
    facts = {
        "items": items,
        "fillers": fillers,
        "count": len(conditions),
        "items_apart": items_apart,
    }
    return Lists(
        table=counts,
        lists=table[["list", "order", *table.columns[:-2]]],
        **of_maze,
        findings=facts | {"frequencies": maze.frequencies if maze else ""},
        summary=counts.pivot(index="condition", columns="list", values="n")
        .add_prefix("list ")
        .fillna(0)
        .astype(int)
        .rename_axis(columns=None)
        .reset_index(),
        caveats=_caveats(request, maze, items, fillers, len(conditions)),
        run=sources | {"models": maze.models if maze else {}},
        files=experiment_files(rows, orders, request),
    )


def _caveats(
    request: Listing, maze: Distractors | None, items: int, fillers: int, count: int
) -> Iterator[tuple[str, str]]:
    if request.apart == "auto" and fillers < items:
        yield _caveat("few fillers", lacking=items - fillers)
    if items % count:
        yield _caveat("uneven", items=items, count=count)
    if maze and maze.models:
        yield _caveat("distractors", weak=int(maze.words["is_weak"].sum()))
    if request.platform == "pcibex":
        yield _caveat("untried")
