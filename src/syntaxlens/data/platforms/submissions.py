"""Who took part: unfinished, repeated and copied submissions, and those that do not belong."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from syntaxlens.core import SyntaxLensError, counted, excerpt, warn
from syntaxlens.data.platforms.log import either
from syntaxlens.data.responses import accuracies
from syntaxlens.data.stimuli import distinct_names
from syntaxlens.data.table import Table, as_text
from syntaxlens.language.normalising import bare_word

_TIMES_THAT_IDENTIFY = 10
_SHARE_OF_A_WHOLE_SITTING = 0.9
_APART_IN_UNITS = 200
_SHARED_BY_VERSIONS = 0.25


def listed(rows: pd.DataFrame, own: Table) -> pd.DataFrame:
    """Every submission, even one with no trials, with the place of its first row."""
    assert own.origins is not None
    firsts = rows.drop_duplicates("submission").set_index("submission")
    places = own.origins.loc[firsts["row"]].set_axis(firsts.index)
    people = firsts[["participant", "sender", "finished", "row"]].join(places)
    has_person = (rows["apart"] != "previews, tests and spam").groupby(rows["submission"]).any()
    return people[has_person].astype({"participant": object, "sender": object})


def require_one_unit(rows: pd.DataFrame, own: Table) -> None:
    """People differ severalfold in speed, and seconds from ms a thousandfold."""
    typical = rows["time"].where(rows["time"] > 0).groupby(rows["submission"]).median().dropna()
    if typical.empty:
        return
    usual = typical.quantile(0.5, interpolation="higher")
    for submission in typical.index[np.abs(np.log(typical / usual)) > np.log(_APART_IN_UNITS)][:1]:
        odd, other = (
            rows["row"][rows["submission"] == each].iloc[0]
            for each in (submission, (typical == usual).idxmax())
        )
        raise SyntaxLensError(
            f"{own.place(odd)}: from here a typical time is {typical[submission]:g}, but from "
            f"{own.place(other)} it is {usual:g}. They are in different units, or the column has "
            "changed its meaning. Give all times in ms, or read these files apart."
        )


def checked(
    rows: pd.DataFrame, people: pd.DataFrame, own: Table, checks: pd.Series | None
) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """The rows with their participants' names, a row for each person, and the rows of copies."""
    copies = _copies(rows)
    for copy, original in copies.items():
        warn(
            f"{own.place(people['row'][copy])}: this submission has the very times of that at "
            f"{own.place(people['row'][original])}, so it was set apart as a copy."
        )
    is_copy = rows["submission"].isin(copies)
    rows, people = rows[~is_copy], people.drop(list(copies))
    if same := _further_parts(rows, people):
        rows, people = (
            rows.assign(submission=rows["submission"].replace(same)),
            people.drop(list(same)),
        )
    _require_one_experiment(rows, own)
    numbers = pd.Series([f"s{number}" for number in range(1, len(people) + 1)], people.index)
    names = either(as_text(people["participant"]), numbers).astype(object)
    who = people["sender"].where(people["sender"] != "", names)
    by_person, times = rows.groupby("submission"), "gaze" if "gaze" in rows else "time"
    trials = by_person["key"].nunique().reindex(people.index, fill_value=0)
    has_trials = trials > 0
    is_whole = trials >= _SHARE_OF_A_WHOLE_SITTING * trials[has_trials].median()
    stated = people["finished"]
    sources = (who, names.copy())
    earlier = np.maximum(*(has_trials.groupby(each).cumsum() - has_trials for each in sources))
    names[:] = distinct_names(names) if names.duplicated().any() else names
    same_as = [names.groupby(each).transform("first").where(each.duplicated()) for each in sources]
    found = pd.DataFrame(
        {
            "participant": names,
            **people[["file", "line"]],
            "same_as": same_as[0].combine_first(same_as[1]).fillna(""),
            "attempt": earlier + 1,
            "finished": stated.astype(bool).where(stated.notna(), is_whole) & has_trials,
            "trials": trials,
            "accuracy": accuracies(rows["correct"], rows["submission"], rows["key"])
            if checks is None
            else checks,
            "median_time": by_person[times].median(),
        },
        people.index,
    )
    faults = {
        "has the address or the id of an earlier one": found["same_as"] != "",
        "was not finished, or has fewer trials than most": ~found["finished"],
    }
    remedies = (
        "--keep attempt=1 keeps only the first with trials of each.",
        "--keep finished=1 excludes such.",
    )
    for (fault, where), remedy in zip(faults.items(), remedies, strict=True):
        if where.any():
            warn(
                f"{own.place(people['row'][where].iloc[0])}: this submission {fault}. That goes "
                f"for {where.sum():,} of {counted(len(people), 'submission')}; {remedy}"
            )
    rows = rows.assign(participant=as_text(rows["submission"], names.get))
    return rows, found.reset_index(drop=True), int(is_copy.sum())


def _copies(rows: pd.DataFrame) -> dict[int, int]:
    """Each submission that starts with the times of one at least as long, and that one."""
    name = "total" if "total" in rows else "time"
    timed = rows[rows[name].notna()]
    start = timed.groupby("submission").head(_TIMES_THAT_IDENTIFY)
    hashes = pd.util.hash_pandas_object(start[["item", name]], index=False)
    marks = hashes.groupby(start["submission"]).sum()
    marks = marks[start.groupby("submission")[name].nunique() > _TIMES_THAT_IDENTIFY // 2]
    longest_first = (
        timed.groupby("submission").size()[marks.index].sort_values(ascending=False, kind="stable")
    )
    marks = marks[longest_first.index]
    originals = marks.index.to_series().groupby(marks).transform("first")
    return originals[marks.duplicated()].to_dict()


def _further_parts(rows: pd.DataFrame, people: pd.DataFrame) -> dict[int, int]:
    """A named person's later files belong to their first, if they hold other items."""
    named = people["participant"][people["participant"] != ""]
    named = named[named.duplicated(keep=False)]
    trials = rows[rows["submission"].isin(named.index) & (rows["item"] != "")]
    trials = trials.drop_duplicates(["submission", "item"])
    is_again = trials.assign(name=trials["submission"].map(named)).duplicated(["name", "item"])
    are_new = ~is_again.groupby(trials["submission"]).any()
    firsts = named.index.to_series().groupby(named).transform("first")
    return firsts[named.duplicated() & are_new.reindex(named.index, fill_value=False)].to_dict()


def _require_one_experiment(rows: pd.DataFrame, own: Table) -> None:
    """The people of one experiment read versions of the same items."""
    trials = rows.drop_duplicates("key")
    kinds = trials.groupby(["item", "sentence"], observed=True, sort=False).ngroup().to_numpy()
    texts = trials[~pd.Series(kinds).duplicated().to_numpy()]
    versions: dict[str, list[tuple[set[str], int]]] = {}
    families: list[int] = []
    for item, sentence in zip(texts["item"], texts["sentence"], strict=True):
        words, known = set(map(bare_word, sentence.split())), versions.setdefault(item, [])
        alike = (
            family
            for other, family in known[:20]
            if min(len(words), len(other)) < 4
            or len(words & other) >= _SHARED_BY_VERSIONS * len(words | other)
        )
        families.append(next(alike, len(families)))
        known.append((words, families[-1]))
    trials = trials.assign(family=np.array(families)[kinds])
    people = len(texts) + pd.factorize(trials["submission"])[0]
    links = sparse.coo_array(
        (np.ones(len(trials)), (people, trials["family"])), (people.max() + 1,) * 2
    )
    trials["part"] = connected_components(links, directed=False)[1][people]
    cells = trials[trials["item"] != ""].groupby(["item", "condition"], observed=True)
    earlier = (
        cells[["family", "part", "sentence", "submission"]].transform("first").reindex(trials.index)
    )
    by_item = trials.groupby("item", observed=True)[["part", "sentence"]].transform("first")
    # Within one experiment, an item may be a slot that is filled from a pool of sentences.
    is_shared = trials.groupby("condition", observed=True)["part"].transform("nunique") > 1
    is_pool = (is_shared & (trials["condition"] != "")).mean() > 0.8
    for at in trials.index[(trials["part"] != by_item["part"]) & (trials["item"] != "") & ~is_pool][
        :1
    ]:
        raise SyntaxLensError(
            f"{own.place(trials['row'][at])}: item {trials['item'][at]!r} is "
            f"{excerpt(trials['sentence'][at])} here, but {excerpt(by_item['sentence'][at])} "
            "before, and these people share no text with the earlier ones. That looks like a "
            "second experiment. Put each in a file of its own, or name the item column with "
            "--group."
        )
    differs = earlier["family"].notna() & (trials["family"] != earlier["family"])
    for at in trials.index[differs][:1]:
        warn(
            f"{own.place(trials['row'][at])}: item {trials['item'][at]!r} is "
            f"{excerpt(trials['sentence'][at])} here, but {excerpt(earlier['sentence'][at])} "
            "before, in the same condition. Check --group, and that this is one experiment."
        )
    for at in trials.index[(trials["part"] != trials["part"].iloc[0]) & ~differs.any()][:1]:
        warn(
            f"{own.place(trials['row'][at])}: the people fall into {trials['part'].nunique()} sets "
            "that share no item, and the second starts here. Check that this is one experiment."
        )
