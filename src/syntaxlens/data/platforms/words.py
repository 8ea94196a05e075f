"""Puts events together into trials, and a trial's words into its sentence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from syntaxlens.core import SyntaxLensError, counted, excerpt, limits, note, warn
from syntaxlens.data.eye_measures import MEASURES
from syntaxlens.data.platforms.log import Named, either, starts_of
from syntaxlens.data.responses import is_a_clock
from syntaxlens.data.sentence import Sentence
from syntaxlens.data.table import Table, as_text
from syntaxlens.language.normalising import bare_word


@dataclass
class Sentences:
    """What is known of the texts, besides the words in the rows."""

    is_complete: bool
    """Whether the log has a row for every word. A fixation report lacks those never fixated."""
    fallback: pd.Series | None = None
    """By row: a sentence to use where the trial's words have gaps."""
    areas: pd.DataFrame | None = None
    """From a report of interest areas: each `participant`, `trial`, `position` and `word`."""


def with_trials(rows: pd.DataFrame, own: Table, *, in_order: bool) -> pd.DataFrame:
    """Give each trial a `key`, and its number in the sitting unless the platform has."""
    if "trial" in rows:
        keys = rows.groupby(["submission", "trial"], sort=False).ngroup()
        return rows.assign(key=keys)
    words, names = rows[~rows["is_answer"]], ["submission", "item", "condition", "sentence"]
    if in_order:  # a question goes with the words before it, unless it has another item
        starts = starts_of(*(words[name] for name in names)) | (words["position"].diff() < 0)
        starts |= words["row"].isin(rows["row"][rows["is_answer"].shift(fill_value=False)])
        last = words[["submission", "item"]].reindex(rows.index).ffill()
        is_same = (rows["item"] == "") | (rows["item"] == last["item"])
        is_apart = (rows["submission"] != last["submission"]) | ~is_same
        is_rated = (rows["is_answer"] & rows["correct"].isna()).shift(fill_value=False)
        is_its_question = is_rated & rows["correct"].notna() & (rows["item"] != "")
        is_apart &= ~is_its_question | starts_of(*(rows[name] for name in names))
        keys = starts.astype("boolean").reindex(rows.index).fillna(is_apart).astype(bool).cumsum()
    else:
        keys = rows.groupby(names, observed=True, sort=False).ngroup()
        keys = keys if len(words) else pd.Series(np.arange(len(rows)), rows.index)
    numbers = keys.groupby(rows["submission"]).rank("dense")
    column = own.find("trial")
    if column is not None and not in_order and own.cells(column).str.isdecimal().all():
        numbers = own.numbers(column, rows.index)
        keys = numbers.groupby([keys, numbers], sort=False).ngroup()
    return rows.assign(key=keys, trial=numbers)


def with_answers(rows: pd.DataFrame, own: Table, named: Named, task: str) -> pd.DataFrame:
    """A trial is `correct` if all its questions are. Its `response` is one that is not scored."""
    answers = rows[rows["is_answer"]]
    chosen = answers.sort_values("correct", na_position="first", kind="stable")
    chosen = chosen.drop_duplicates("key").set_index("key")
    correct = rows["key"].map(answers.groupby("key")["correct"].min()).astype(float)
    if task != "responses":
        response = as_text(rows["key"].map(chosen["response"].astype(object)))
        rows = rows.assign(response=either(response, rows["response"]))
        return rows.assign(correct=rows["correct"].fillna(correct))
    unscored = answers[answers["correct"].isna()]
    for row in unscored["row"][unscored.duplicated("key")][:1]:
        raise SyntaxLensError(
            f"{own.place(row)}: this trial has a second answer, and it is not plain which one is "
            "the response. Name its column with --response, or the right answers with --expected."
        )
    words = rows[~rows["is_answer"]]
    read = _joined(words.assign(position=words.groupby("key").cumcount() + 1), named.join)
    sentences = as_text(rows["key"].map(read.astype(object).groupby(words["key"]).first()))
    return rows.assign(
        correct=correct,
        sentence=either(sentences, rows["sentence"]),
        is_spare=~rows["row"].isin(chosen["row"]),
    )


def completed(rows: pd.DataFrame, own: Table, known: Sentences, named: Named) -> pd.DataFrame:
    """In reading order, with positions from 1, and with each trial's sentence."""
    if rows["position"].isna().all():
        rows = rows.assign(position=rows.groupby("key").cumcount() + 1)
    rows = rows.assign(position=rows["position"] + (rows["position"].min() == 0))
    rows = rows.iloc[np.lexsort([rows["position"], rows["key"]])]
    is_again = ~starts_of(rows["key"], rows["position"])
    for row in rows["row"][is_again | ~(rows["position"] % 1 == 0)][:1]:
        raise SyntaxLensError(
            f"{own.place(row)}: this word's position is missing, or its trial has it twice. Check "
            "--position, and name the people with --participant and the items with --group."
        )
    if is_a_clock(rows["time"].groupby(rows["key"]).diff()):
        raise SyntaxLensError(
            f"{own.place(rows['row'].iloc[0])}: the times only ever rise, like a running clock. "
            "Name the column of the time on each word with --time."
        )
    if not known.is_complete:
        rows = _with_unfixated(rows, own, known)
    sentences = _joined(rows, named.join)
    if known.fallback is not None:
        sentences = either(sentences, known.fallback[rows["row"]].set_axis(rows.index))
    return rows.assign(sentence=either(rows["sentence"], sentences))


def _joined(rows: pd.DataFrame, join: str) -> pd.Series:
    """For rows in reading order, each one's sentence. It is empty if a word has no row."""
    by_trial = rows.groupby("key", sort=False)
    is_whole = (rows["position"] == by_trial.cumcount() + 1) & (
        (rows["word"] != "") | rows["is_blank"]
    )
    hashes = pd.util.hash_pandas_object(rows[["position", "word"]], index=False)
    texts = hashes.groupby(rows["key"]).transform("sum")  # equal for equal texts
    texts = texts.where(is_whole.groupby(rows["key"]).transform("all"), 0)
    firsts = rows["key"].isin(rows["key"][~texts.duplicated() & (texts != 0)])
    words = rows["word"][firsts].astype(object).groupby(texts[firsts])
    sentences = {text: Sentence.of(*cells, join=join).marked for text, cells in words}
    return as_text(texts, lambda text: sentences.get(text, ""))


def with_sentences_as_items(rows: pd.DataFrame) -> pd.DataFrame:
    lacks_item = (rows["item"] == "") & (rows["sentence"] != "")
    texts = sorted(rows["sentence"][lacks_item].unique())
    names = {text: f"text-{number}" for number, text in enumerate(texts, 1)}
    if not texts:
        return rows
    note(
        f"There is no item for {counted(len(texts), 'text')}, so each is its own. If some are "
        "versions of one item, name that column with --group."
    )
    numbered = as_text(rows["sentence"], lambda text: names.get(text, ""))
    return rows.assign(item=either(rows["item"], numbered))


def _with_unfixated(rows: pd.DataFrame, own: Table, known: Sentences) -> pd.DataFrame:
    """Add a row for each word that a reader never fixated, as far as the texts are known."""
    trials = rows.drop_duplicates("key").set_index("key", drop=False).rename_axis(None)
    trials["text"], words = _known_words(rows, trials, known)
    last = rows.reindex(columns=["position", "words"]).max(axis=1).groupby(rows["key"]).max()
    lengths = np.fmax(trials["text"].map(words.groupby("text")["position"].max()), last).astype(int)
    limits.require_within(
        2 * limits.EYE_REPORT.rows, own.source, lengths.sum(), "words", "Check the areas' ids."
    )
    starts = lengths.cumsum() - lengths
    measured = [name for name in MEASURES if name in rows]
    every = trials.drop(columns=[*measured, "word"]).loc[trials.index.repeat(lengths)]
    every = every.reset_index(drop=True)
    every["position"] = every.index - np.repeat(starts.to_numpy(), lengths) + 1
    places = (rows["key"].map(starts) + rows["position"] - 1).to_numpy(int)
    fixated = rows[[*measured, "word", "row"]].set_axis(places)
    every = every.join(fixated[measured]).fillna({"skipped": 1})
    every.loc[places, "row"] = fixated["row"]
    lookup = every[["text", "position"]].merge(words, how="left", on=["text", "position"])
    listed, seen = as_text(lookup["word"]), as_text(fixated["word"].reindex(every.index))
    pairs = pd.DataFrame({"listed": listed, "seen": seen}).drop_duplicates()
    for at, (there, label) in pairs.iterrows():
        if there and label and bare_word(there) != bare_word(label):
            raise SyntaxLensError(
                f"{own.place(every['row'][at])}: word {every['position'][at]} is {excerpt(label)} "
                f"here, but {excerpt(there)} in its text. Check --stimuli, --sentence and --group."
            )
    every["word"] = either(seen, listed)
    if unknown := int((every["word"] == "").sum()):
        warn(
            f"{own.source} does not say which {counted(unknown, 'word')} were never fixated, and "
            "may lack those that end a text. Give the report of interest areas, or a table of the "
            "sentences, with --stimuli."
        )
    return every


def _known_words(
    rows: pd.DataFrame, trials: pd.DataFrame, known: Sentences
) -> tuple[pd.Series, pd.DataFrame]:
    """A number for each trial's text, and each `text`'s `word` at each `position`."""
    columns = ["text", "position", "word"]
    if known.areas is not None:
        names = (
            trials[["participant", "trial"]].astype({"participant": str}).assign(text=trials["key"])
        )
        return trials["key"], names.merge(known.areas.astype({"participant": str}))[columns]
    if (trials["sentence"] != "").all():
        texts, sentences = pd.factorize(trials["sentence"])
        words = [
            (text, *word)
            for text, each in enumerate(sentences)
            for word in enumerate(each.split(), 1)
        ]
        return pd.Series(texts, trials.index), pd.DataFrame(words, columns=columns)
    # What one reader of an item skipped, another has often fixated.
    texts = trials.groupby(["item", "condition"], observed=True).ngroup()
    texts = texts.where(trials["item"] != "", -1 - trials["key"])
    seen = rows.assign(text=rows["key"].map(texts))[columns].drop_duplicates()
    differing = seen["text"][seen.duplicated(["text", "position"])]
    return texts, seen[~seen["text"].isin(differing)]
