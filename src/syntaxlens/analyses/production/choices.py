"""Trials of prime and response, and the pairs of sentences between which a model is to choose."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses.effects import contrasts_in
from syntaxlens.analyses.experiment.responses import Data, Measure, require_a_design, with_design
from syntaxlens.analyses.production.spec import Producing
from syntaxlens.core import SyntaxLensError, listing, note
from syntaxlens.data.conditions import CROSS, Plan
from syntaxlens.data.exclusions import first_reasons, rules_for_rows
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.formats.table_reader import read_table
from syntaxlens.data.options import pairs_in
from syntaxlens.data.outcomes import Outcome
from syntaxlens.data.roles import described, usual_names, with_roles
from syntaxlens.data.table import MISSING, Table
from syntaxlens.language.normalising import bare_word

OVERLAPS = ("different", "shared")
_PAIRS_WITHOUT_ITEMS = 8
_LEAST_LIKENESS = 0.3


class Choices(NamedTuple):
    data: Data
    """As `experiment` analyses it. A `value` is 1 for the second structure."""
    structures: list[str]
    primes: pd.Series
    """For each of the analysed rows. It is empty if the table has no primes."""
    targets: pd.DataFrame
    """Each `item`, with a `first` and a `second` sentence. Without items, all pairs serve all."""


def read_choices(request: Producing) -> Choices:
    table = _with_columns(request)
    rows, plan = with_design(table, request)
    structures = plan.labels
    if len(structures) != 2:
        raise SyntaxLensError(
            f"{table.source}: the primes have the structures {listing(structures)}, and priming "
            "takes two. Merge some with --rename, as in DOC=DO, or choose two with --conditions."
        )
    rules = rules_for_rows(table, request)
    rules["the prime has another structure"] = ~rows["condition"].isin(structures)
    rows["value"] = _is_second(table, rows["condition"], structures, request)
    rules["the response has neither structure"] = rows["value"].isna()
    plan = Plan(["prime"], plan.cells, [(structures[0], structures[1])])
    if "overlap" in table.roles:
        shares = table.truths("overlap")
        rules["the overlap is not given"] = shares.isna()
        rows["condition"] = (
            rows["condition"].astype(str) + CROSS + shares.map(dict(enumerate(OVERLAPS)))
        )
        cells = [(structure, overlap) for structure in structures for overlap in OVERLAPS]
        plan = Plan(["prime", "verb"], [*cells], plan.pairs)
    reasons = first_reasons(table, rules)
    rows = rows[reasons == ""].assign(region="", plain=lambda kept: kept["value"])
    table.require_known(rows.index, "item", "participant")
    require_a_design(rows, plan, table.source)
    outcome = Outcome(f"choice of {structures[1]}", "binary", "log odds")
    measure = Measure(outcome, rows, outcome.unit, outcome.kind, reasons.value_counts())
    contrasts = [
        each for each in contrasts_in(rows, plan) if each.is_planned or not all(each.sides)
    ]
    data = Data(
        [measure], plan, contrasts, [], [""], {}, "item" in table.roles, table.describe(), ()
    )
    if not request.models:
        return Choices(data, structures, pd.Series(), pd.DataFrame())
    table.require_filled(rows.index, table.columns("prime"))
    primes = table.cells("prime")[rows.index].astype(str)
    return Choices(data, structures, primes, _targets(table, rows, structures, request))


def _with_columns(request: Producing) -> Table:
    expected = [*usual_names("prime", "response", "choice"), request.choice or ""]
    table = read_table(request.table, request.part(TableOptions), expected=expected)
    roles = {role: getattr(request, role) for role in ("prime", "choice", "response", "overlap")}
    roles |= {"participant": request.participant, "item": request.group}
    table = with_roles(
        table,
        {"prime structure": request.label},
        required=["prime structure"],
        options={"prime structure": "--label"},
    )
    texts = ["prime", *([] if request.targets else ["response"])] if request.models else []
    table = with_roles(table, roles, required=["choice", *texts], guessed=roles)
    if not table.columns("item", "participant"):
        raise table.lacks("participant", "--participant")
    note(f"{table.source}: {described(table)}.")
    table = table.with_role("condition", table.columns("prime structure"))
    return table.with_mended_text(["prime"], request.mended) if request.models else table


def _is_second(
    table: Table, primes: pd.Series, structures: list[str], request: Producing
) -> pd.Series:
    """By the structures' names or, failing those, by which primes the responses resemble."""
    renamed = dict(pairs_in(request.rename))
    cells = table.identifiers("choice").astype(str).map(lambda cell: renamed.get(cell, cell))
    sides = {name.casefold().rstrip("."): 1.0 * at for at, name in enumerate(structures)}
    by_name = cells.str.casefold().str.rstrip(".").map(sides)
    if by_name.nunique() == 2:
        if others := [cell for cell in cells[by_name.isna()].unique() if cell]:
            note(f"Responses coded {listing(others, 5)} have neither structure.")
        return by_name
    codes = sorted(cell for cell in cells.unique() if cell.lower() not in MISSING)
    remedy = (
        f"Code the choices as the primes are ({listing(structures)}), or give the primes the "
        "choices' codes with --rename."
    )
    if len(codes) != 2 or not {"prime", "response"} <= table.roles.keys():
        raise SyntaxLensError(
            f"{table.source}: {table.name('choice')!r} holds {listing(codes, 5)}. {remedy}"
        )
    gaps = [
        _shares(table.cells(role)[marks == both[1]]).sub(
            _shares(table.cells(role)[marks == both[0]]), fill_value=0
        )
        for role, marks, both in (("prime", primes, structures), ("response", cells, codes))
    ]
    likeness = gaps[0].mul(gaps[1]).sum() / np.prod([np.linalg.norm(gap) + 1e-9 for gap in gaps])
    if abs(likeness) < _LEAST_LIKENESS:
        raise SyntaxLensError(
            f"{table.source}: the sentences do not show which structure {codes[1]!r} stands for in "
            f"{table.name('choice')!r}. {remedy}"
        )
    first, second = codes if likeness > 0 else codes[::-1]
    note(
        f"By their words, responses coded {first!r} are {structures[0]!r}, and those coded "
        f"{second!r} are {structures[1]!r}."
    )
    return cells.map({first: 0.0, second: 1.0})


def _words(text: str) -> set[str]:
    return set(map(bare_word, text.split()))


def _shares(texts: Iterable[str]) -> pd.Series:
    """For each word, the share of the texts that have it."""
    sets = list(map(_words, texts))
    return pd.Series(Counter(word for own in sets for word in own), dtype=float) / len(sets)


def _targets(
    table: Table, rows: pd.DataFrame, structures: list[str], request: Producing
) -> pd.DataFrame:
    """The same for everybody: a person's own wording would give their choice away."""
    items = rows["group"].astype(str) if "item" in table.roles else pd.Series("", rows.index)
    if named := dict(pairs_in(request.targets)):
        if set(named) != set(structures):
            raise SyntaxLensError(
                f"Give --targets once for each of {listing(structures)}, as in {structures[0]}=COL."
            )
        columns = [table.column("--targets", named[structure]) for structure in structures]
        table.require_filled(rows.index, columns)
        first, second = (table.cells(column)[rows.index].astype(str) for column in columns)
        return pd.DataFrame({"item": items, "first": first, "second": second}).drop_duplicates()
    responses, pairs = table.cells("response")[rows.index].astype(str), []
    for item, own in responses[responses != ""].groupby(items, sort=False):
        sides = [own[rows["value"] == side].value_counts() for side in (0, 1)]
        rarer = int(sides[1].sum() < sides[0].sum())
        for text in sides[rarer].index[: 1 if item else _PAIRS_WITHOUT_ITEMS]:
            words = _words(text)
            likeness = {
                other: len(words & _words(other)) / len(words | _words(other))
                for other in sides[1 - rarer].index
            }
            pair = [max(likeness, key=likeness.__getitem__), text]
            pairs.append((item, *(pair if rarer else pair[::-1])))
    if not pairs:
        raise SyntaxLensError(
            f"{table.source}: no item was described in both structures, so a model has nothing to "
            "choose between. Name columns of the two sentences with --targets."
        )
    note(f"Models choose between sentences that people gave, such as {listing(pairs[0][1:])}.")
    return pd.DataFrame(pairs, columns=["item", "first", "second"])
