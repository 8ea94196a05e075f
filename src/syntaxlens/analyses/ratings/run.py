"""Three ways from a sentence's probability to its acceptability, set beside people's ratings."""

import math
from itertools import chain, combinations

import numpy as np
import pandas as pd

from syntaxlens.analyses import design_caveats as shared
from syntaxlens.analyses.effects import headline
from syntaxlens.analyses.ratings import conditions
from syntaxlens.analyses.ratings.conditions import PREDICTORS
from syntaxlens.analyses.ratings.spec import Rating, Ratings
from syntaxlens.core import SyntaxLensError, counted, excerpt, note
from syntaxlens.core.arrays import Array
from syntaxlens.data.formats.options import TableOptions
from syntaxlens.data.ratings import FEWEST_ITEMS, Rated, read_ratings
from syntaxlens.data.sentence import (
    Sentence,
    no_word_breaks,
    require_word_breaks,
    without_word_breaks,
)
from syntaxlens.data.trials import word_by_word
from syntaxlens.language.normalising import WORD_BREAK, bare_word
from syntaxlens.models.calling import describe, score_words
from syntaxlens.models.options import Machine
from syntaxlens.models.protocols import AnyScorer
from syntaxlens.predictors.frequencies import Frequencies, frequencies_for
from syntaxlens.registry import load_scorers
from syntaxlens.statistics.intervals import Estimate, holm
from syntaxlens.statistics.regression import (
    correlation,
    correlation_by_group,
    fisher_interval,
    fisher_z,
)
from syntaxlens.statistics.significance import is_significant
from syntaxlens.study.charts import Chart, Scatter
from syntaxlens.study.formatting import interval_column, number, short_names
from syntaxlens.study.prose import Wording

_LABELS = {"log-probability": "Log-probability (nats)", "mean": "Its mean per word", "slor": "SLOR"}
_BASELINES = ["shortness", "word frequency"]
_caveat = Wording(__name__).caveat


class _Judged:
    """The distinct sentences, each after its context. A pair's value is a difference."""

    def __init__(self, rated: Rated, request: Rating) -> None:
        listed = rated.sentences
        sides = ["sentence", "against"] if request.against else ["sentence"]
        pairs = [
            pair for side in sides for pair in zip(listed["context"], listed[side], strict=True)
        ]
        numbers, distinct = pd.factorize(pd.Series(pairs))
        self._numbers = numbers.reshape(len(sides), -1)
        rows = listed["row"].to_numpy()[np.unique(numbers, return_index=True)[1] % len(listed)]
        self._places = list(map(rated.table.place, rows))
        self._texts = [Sentence.of(*filter(None, pair), join=request.join) for pair in distinct]
        alone = [word_by_word(Sentence.of(text)) for _, text in distinct]
        words, frequencies = self._words_and_frequencies(alone, request)
        self.frequency_source = frequencies.source
        every = list(chain.from_iterable(words))
        each = zip(every, frequencies.log_probabilities(every), strict=True)
        chances = {word: chance if bare_word(word) else 0 for word, chance in dict(each).items()}
        self._lengths = np.array(list(map(len, words)))
        self._unigram = np.array([sum(chances[word] for word in text) for text in words])
        self.baselines = self._by_sentence(-1.0 * self._lengths, self._unigram)
        self.measures: dict[str, str] = {}

    def _words_and_frequencies(
        self, sentences: list[Sentence], request: Rating
    ) -> tuple[list[list[str]], Frequencies]:
        """Text with no word breaks is cut into the words of the user's list."""
        words = [[text[span] for span in text.regions] for text in sentences]
        if request.frequency is None:
            require_word_breaks(sentences, self._places.__getitem__)
        frequencies = frequencies_for(words, request)
        unbroken = np.flatnonzero(without_word_breaks(sentences))
        for at in unbroken:
            pieces = [frequencies.words_in(text) for text in words[at] if bare_word(text)]
            if not all(pieces):
                remedy = f"Or add those that are missing to {frequencies.source}."
                raise no_word_breaks(self._places[at], sentences[at].text, remedy)
            words[at] = list(chain.from_iterable(pieces))
        if len(unbroken):
            note(
                f"Cut {counted(len(unbroken), 'sentence')} with no word breaks into the likeliest "
                f"words of {frequencies.source}, as in {excerpt(' '.join(words[unbroken[0]]))}."
            )
        return words, frequencies

    def _by_sentence(self, *columns: Array) -> Array:
        first, *against = np.column_stack(columns)[self._numbers]
        return first - against[0] if against else first

    def predictors(self, name: str, scorer: AnyScorer) -> Array:
        """In nats, with NaN where a word has no probability."""
        masks = [np.array(text.word_regions) == len(text.regions) - 1 for text in self._texts]
        scores = score_words(scorer, name, self._texts, self._places.__getitem__)
        self.measures[name] = scores[0].measure
        bits = [scored.surprisal[mask].sum() for scored, mask in zip(scores, masks, strict=True)]
        total = -math.log(2) * np.array(bits)
        slor = (total - self._unigram) / self._lengths
        return self._by_sentence(total, total / self._lengths, slor)


def prepare(request: Rating) -> tuple[Rated, _Judged, dict[str, AnyScorer]]:
    """Read and check the ratings, and find the models."""
    rated = read_ratings(request.table, request, request.part(TableOptions))
    return rated, _Judged(rated, request), load_scorers(request.models, request.part(Machine))


def run(request: Rating) -> Ratings:
    rated, judged, scorers = prepare(request)
    values = {name: judged.predictors(name, scorer) for name, scorer in scorers.items()}
    kept = np.isfinite(np.hstack(list(values.values()))).all(axis=1)  # the same for every model
    values = {name: predictors[kept] for name, predictors in values.items()}
    sentences = rated.sentences[kept].reset_index(drop=True)
    if (items := sentences["item"].nunique()) < FEWEST_ITEMS:
        raise SyntaxLensError(
            f"{rated.table.source}: only {counted(len(sentences), 'sentence')} can be scored, "
            "since a model has no unit for a word in the others. Train it on more text, or with "
            "--include-words."
        )
    trials = rated.ratings[kept[rated.ratings["rated"]]]
    ratings, of_sentence = trials["rating"].to_numpy(), (np.cumsum(kept) - 1)[trials["rated"]]
    raters, people = pd.factorize(trials.get("participant", pd.Series()))
    data = sentences["item"].to_numpy(), ratings, of_sentence, raters if len(people) > 1 else None
    estimates = {name: correlation(predictors, *data) for name, predictors in values.items()}
    by_sentence = trials["rating"].groupby(of_sentence)
    sentences = sentences.drop(
        columns=[name for name in ("context", "against", "condition") if not sentences[name].any()]
    )
    sentences = sentences.replace(WORD_BREAK, "", regex=True)
    sentences = sentences.assign(rating=by_sentence.mean(), n_ratings=by_sentence.size())
    table = _by_model({name: _correlations(PREDICTORS, r) for name, r in estimates.items()})
    table = table.assign(n=len(sentences), measure=table["model"].map(judged.measures))
    table["p_value"] = np.concatenate([fisher_z(r).p_against_zero() for r in estimates.values()])
    table["p_adjusted"] = holm(table["p_value"].to_numpy())
    baselines = _correlations(_BASELINES, correlation(judged.baselines[kept], *data))
    by_condition = pd.DataFrame()
    if rated.plan:
        rows = sentences.iloc[of_sentence][["condition"]].assign(
            group=sentences["item"].to_numpy()[of_sentence], sentence=of_sentence, value=ratings
        )
        rows = rows.assign(participant=raters) if len(people) else rows
        by_condition = conditions.effects_table(rows.reset_index(drop=True), values, rated.plan)
        table = table.join(pd.DataFrame(conditions.gains(rows, values)))
        table["p_gain_adjusted"] = holm(table["p_gain"].to_numpy())
        means = sentences.groupby("condition")[["rating"]].transform("mean").to_numpy()
        baselines.loc[len(baselines)] = _correlations(
            ["condition"], correlation(means, *data)
        ).iloc[0]
    scored = _by_model({name: _with_predictors(sentences, values[name]) for name in values})
    personal, sizes = [], np.bincount(raters)
    for name in values if len(people) else ():
        found = np.ndenumerate(correlation_by_group(values[name][of_sentence], ratings, raters).T)
        personal += [(name, PREDICTORS[at], people[who], sizes[who], r) for (at, who), r in found]
    differences = _differences(estimates)
    counts = {"items": items, "ratings": len(trials), "participants": len(people)}
    counts["out_of_range"] = rated.out_of_range
    models = {name: describe(scorer) for name, scorer in scorers.items()}
    return Ratings(
        table=table,
        baselines=baselines,
        effects=by_condition,
        differences=differences,
        sentences=scored,
        participants=pd.DataFrame(personal, None, ["model", "predictor", "participant", "n", "r"]),
        findings={
            "signs": np.sign(table["r"]).where(is_significant(table["p_adjusted"]), 0),
            "clear": differences[is_significant(differences["p_adjusted"])],
            "frequency_source": judged.frequency_source,
            "excluded": rated.excluded,
            "top": headline(by_condition[by_condition["predictor"] == "slor"])
            if rated.plan
            else None,
        },
        caveats=_caveats(rated, int((~kept).sum()), counts, scorers),
        charts=lambda: [
            ("ratings", _scatter(table, scored)),
            *([("effects", conditions.chart(by_condition))] if rated.plan else []),
        ],
        summary=table[["model", "predictor", "n"]].assign(r=interval_column(table, "r")),
        run={"input": rated.source, "models": models, "counts": counts},
    )


def _by_model(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)


def _correlations(predictors: list[str], r: Estimate) -> pd.DataFrame:
    low, high = fisher_interval(r)
    return pd.DataFrame({"predictor": predictors, "r": r.value, "r_low": low, "r_high": high})


def _with_predictors(sentences: pd.DataFrame, values: Array) -> pd.DataFrame:
    """The disagreement is SLOR less the rating, both in standard deviations."""
    sentences = sentences.join(pd.DataFrame(values, columns=PREDICTORS))
    both = sentences[["rating", "slor"]]
    standard = (both - both.mean()) / both.std().where(both.std() > 1e-9)
    return sentences.assign(disagreement=standard["slor"] - standard["rating"])


def _differences(estimates: dict[str, Estimate]) -> pd.DataFrame:
    rows = []
    for model, other in combinations(estimates, 2):
        gap = estimates[model] - estimates[other]
        each = zip(PREDICTORS, gap.value, *gap.interval(), gap.p_against_zero(), strict=True)
        rows += [(model, other, *row) for row in each]
    bounds = ["difference", "difference_low", "difference_high"]
    table = pd.DataFrame(rows, columns=["model", "other", "predictor", *bounds, "p_value"])
    return table.assign(p_adjusted=holm(table["p_value"].to_numpy(float)))


def _caveats(
    rated: Rated, unscored: int, counts: dict[str, int], scorers: dict[str, AnyScorer]
) -> shared.Caveats:
    yield from rated.caveats
    left_out = {
        "exclusions": rated.unrated,
        "out of range": rated.out_of_range,
        "unknown words": unscored,
    }
    for kind, count in left_out.items():
        if count:
            yield _caveat(kind, count=count)
    if counts["items"] < shared.FEW_GROUPS:
        yield _caveat("few groups", count=counts["items"])
    yield from shared.few_participants(counts["participants"])
    for name, scorer in scorers.items():
        if rated.sentences["context"].any() and getattr(scorer, "sentence_level", False):
            yield _caveat("context", model=name)


def _scatter(table: pd.DataFrame, sentences: pd.DataFrame) -> Chart:
    names, is_paired = short_names(table["model"].unique()), "against" in sentences
    panels = [
        Scatter(
            sentences[sentences["model"] == row.model],
            row.predictor,
            "rating",
            series="model",
            title=f"{names[row.model]}: r = {number(row.r) or 'none'}",
            x_label=_LABELS[row.predictor] + (", difference" if is_paired else ""),
            y_label="Preference for the first" if is_paired else "Mean rating",
        )
        for row in table.itertuples()
    ]
    return Chart(panels, share_y=True)
