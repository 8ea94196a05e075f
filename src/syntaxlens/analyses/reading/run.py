"""From trials to the tables, caveats and figures of `reading-times`."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntaxlens.analyses import design_caveats as shared
from syntaxlens.analyses import mixed
from syntaxlens.analyses.effects import PREDICTOR, counts_of, headline
from syntaxlens.analyses.reading import contest, effects, figures, published, regression
from syntaxlens.analyses.reading.regression import Fit, Form
from syntaxlens.analyses.reading.rivals import Rival, Surprisals, rivals_of, with_memory_costs
from syntaxlens.analyses.reading.row_tables import exclusions, trial_table
from syntaxlens.analyses.reading.spec import Reading, ReadingTimes
from syntaxlens.core import SyntaxLensError, as_list, counted, note, warn
from syntaxlens.data.conditions import named_values
from syntaxlens.data.table import column_letter
from syntaxlens.data.targets import example_words
from syntaxlens.data.trials import Texts, Trials, natural_order, read_trials
from syntaxlens.models.calling import Place, describe
from syntaxlens.models.options import Machine
from syntaxlens.predictors import PREDICTORS, needing
from syntaxlens.predictors.forest import FILE, Forest, forest_for, needs_trees
from syntaxlens.predictors.frequencies import logged
from syntaxlens.predictors.options import Variant
from syntaxlens.predictors.variants import load_variants
from syntaxlens.statistics.contrasts import adjusted
from syntaxlens.statistics.intervals import holm
from syntaxlens.study.formatting import interval_column, short_names, shown_table
from syntaxlens.study.prose import Wording

_FEWEST_TRAINING_WORDS = 30
_RIVALS = needing(PREDICTORS, "detail", "trees")
_FOR_R = ("trials", "effects", "contrasts", "rivals", "predictors")
_TREES = (FILE, f"other-{FILE}")
_SCRIPT = mixed.script_in(__package__)
_caveat = Wording(__name__).caveat


@dataclass
class _Part:
    """The analysis of one outcome."""

    form: Form
    rows: pd.DataFrame
    """Each row of the input, with this outcome's `value` and why it is `excluded`."""
    units: pd.DataFrame
    design: effects.Design


class _Study(NamedTuple):
    trials: Trials
    parts: list[_Part]
    models: list[Surprisals]
    rivals: list[Rival]
    built_in: list[str]


def prepare(request: Reading) -> _Study:
    """Read and check all the input, and find the models."""
    other = None if request.predict is None else effects.other_design(request)
    asked = list(dict.fromkeys(as_list(request.predictors, commas=True)))
    lacking = needing(set(asked) & PREDICTORS.keys(), "detail") if request.models is None else []
    built_in = [name for name in asked if name in _RIVALS and name not in lacking]
    own = [name for name in asked if name not in built_in]
    trials = read_trials(request.table, request, None if other else request, own)
    for name in set(built_in) & set(trials.header):
        letter = column_letter(trials.header.index(name))
        note(
            f"{name!r} is the built-in predictor. For your column of that name, give its letter, "
            f"{letter}."
        )
    if other and request.observed is not None:
        published.add_published(other, request, [outcome.name for outcome in trials.measured])
    if request.log and all(outcome.kind != "time" for outcome in trials.measured):
        raise SyntaxLensError("--log is for times, and no outcome is one. Leave it out.")
    _add_conditions(trials.rows, request)
    scorers = load_variants(request.models, request.part(Machine), request)
    rivals = rivals_of(list(scorers), built_in, {name: PREDICTOR + name for name in trials.numbers})
    if len({rival.name for rival in rivals}) < len(rivals):
        raise SyntaxLensError("Two predictors or models have the same name. Rename your column.")
    parts = []
    for outcome, measured in trials.measured.items():
        is_time, source = outcome.kind == "time", trials.source["source"]
        lags = (2 if is_time else 0) if request.lags is None else request.lags
        form = Form(
            outcome, lags, request.log and is_time, tuple({rival.column: None for rival in rivals})
        )
        rows = trials.rows.join(measured)
        units = _units(rows, form, source)
        parts.append(_Part(form, rows, units, other or effects.own_design(trials, units, request)))
    models = [Surprisals(name, scorer, built_in) for name, scorer in scorers.items()]
    return _Study(trials, parts, models, rivals, built_in)


def _words(
    study: _Study, request: Reading, texts: Texts, conditions: pd.Series, place: Place
) -> tuple[list[pd.DataFrame], Forest | None]:
    """Each model's table of these words, or one if there is no model; and their trees."""
    forest = None
    if needs_trees(study.built_in, request):
        items = texts.words.groupby("text")["group"].first().astype(str)
        labels = conditions.astype(str).reindex(items.index).fillna("")
        forest = forest_for(texts.sentences, items.tolist(), labels.tolist(), request, place)
        texts = with_memory_costs(texts, study.built_in, forest)
    frames = [model.of(texts, place) for model in study.models]
    return frames or [texts.words.assign(model="", measure="")], forest


def _frames(
    study: _Study, request: Reading
) -> tuple[list[pd.DataFrame], list[pd.DataFrame] | None, list[Forest]]:
    """The words that people read, those of any other stimuli, and the trees of each."""
    trials, design = study.trials, study.parts[0].design
    texts = regression.with_controls(_with_own_columns(trials, request), request)
    if not (study.models or study.built_in):  # the user's columns do not depend on the context
        texts.words["lacks_context"] = False
    for part in study.parts:  # too few words are refused before any is scored
        _fitted(trials, part, [texts.words])

    def conditions_in(rows: pd.DataFrame, words: pd.DataFrame) -> pd.Series:
        return rows["condition"].groupby(words["text"].to_numpy()[rows["word_row"]]).first()

    groups = texts.words.groupby("text")["group"].first()
    labels = conditions_in(trials.rows, texts.words)
    frames, forest = _words(study, request, texts, labels, lambda at: f"Text {groups[at]!r}")
    forests, other_frames = [forest], None
    if design.other:
        stimuli, others = design.other
        labels, others = (
            conditions_in(design.units, others.words),
            regression.with_controls(others, request),
        )
        other_frames, forest = _words(study, request, others, labels, stimuli.place)
        forests.append(forest)
    for part in study.parts if forest else ():
        part.design.unsettled = dict.fromkeys(
            needing(study.built_in, "trees"), forest.unsettled if forest else []
        )
    return frames, other_frames, list(filter(None, forests))


def run(request: Reading) -> ReadingTimes:
    study = prepare(request)
    trials, parts, models, rivals, _ = study
    design, is_a_contest = (
        parts[0].design,
        bool(request.predictors) or request.variants() != [Variant()],
    )
    frames, other_frames, forests = _frames(study, request)
    found = [_tables(study, part, frames, other_frames, is_a_contest) for part in parts]
    names = dict.fromkeys(name for each in found for name in each)
    tables = {
        name: pd.concat([each[name] for each in found if name in each], ignore_index=True)
        for name in names
    }
    table, overall = tables["table"], tables["effects"]
    for name, after in (("p_value", "p_adjusted"), ("p_gain", "p_gain_adjusted")):
        table[after] = table[name].astype(float).groupby(table["model"]).transform(holm)
    overall["p_adjusted"] = adjusted(overall)
    tables["contrasts"] = mixed.weights_of(design.contrasts)
    caveats = [*trials.caveats, *dict.fromkeys(each for part in parts for each in _caveats(part))]
    if (count := len(overall) // len(rivals)) > 1:
        caveats.append(_caveat("many effects", count=count))
    if frames[0]["lacks_context"].any():
        caveats.insert(0, _missing_words(frames[0]))
        warn(caveats[0][1])
    caveats += map(shared.sees_ahead, table.loc[table["measure"] == "pseudo", "model"].unique())
    if is_a_contest and (
        wrapped := [
            part.form.outcome.name
            for part in parts
            if contest.ends_stand_out(part.units, frames[0])
        ]
    ):
        caveats.append(_caveat("last words", outcomes=wrapped))
    for forest in forests:
        caveats += shared.on_trees(
            forest, is_withheld=forest is forests[-1] and overall["withheld"].any()
        )
    inputs = {name: tables[name] for name in _FOR_R if name in tables}
    in_r, of_r = mixed.mixed_models(_SCRIPT, inputs) if request.mixed else (mixed.NONE, [])
    table, overall = _from_mixed_models(table, overall, in_r, parts)
    outcomes = {part.form.outcome.name: _facts(part) for part in parts}
    spreads = {name: facts["spread"] for name, facts in outcomes.items()}
    judged = effects.judged(overall, tables["item_effects"], spreads)
    of_people = judged[judged["model"] == rivals[0].name]
    # Without a test, as for published effects, the largest stands for its contrast.
    of_people = of_people.assign(rank=-of_people["observed"].fillna(of_people["predicted"]).abs())
    rivalry = tables.get("predictors", pd.DataFrame()) if is_a_contest else pd.DataFrame()
    called = {rival.name: rival.name for rival in rivals} | short_names(
        [each.name for each in models]
    )
    theories = [
        rival.name
        for rival in rivals
        if rival.column in (regression.SURPRISAL, *needing(_RIVALS, "trees"))
    ]
    record = {
        "input": trials.source,
        **design.sources,
        "models": {each.name: describe(each.scorer) for each in models},
    }
    fitted = parts[0].units[parts[0].units["is_fitted"]]
    example = partial(_example, design, frames[0])
    return ReadingTimes(
        **tables | ({} if models else {"table": tables["table"][:0]}),
        mixed=in_r,
        findings={
            "slopes": table,
            "judged": judged,
            "top": headline(of_people, "p_value" if of_people["p_value"].notna().any() else "rank"),
            "has_baseline": regression.baseline_cells(fitted) is not None,
            "outcomes": outcomes,
            "most_panels": figures.MOST_PANELS,
            "standings": contest.standings(rivalry, tables["predictor_pairs"], theories)
            if len(rivalry)
            else [],
            "called_by": called,
            "forests": forests,
            "built_in": study.built_in,
        },
        caveats=dict.fromkeys([*caveats, *of_r]),
        charts=lambda: figures.charts(
            table, tables["words"], overall, rivalry, outcomes, called, example()
        ),
        summary=_standings(rivalry, called) if len(rivalry) else _summary(table, outcomes),
        run=record | ({"trees": [forest.describe() for forest in forests]} if forests else {}),
        files={"analysis.R": _SCRIPT}
        | dict(zip(_TREES, (each.as_file() for each in forests), strict=False)),
    )


def _from_mixed_models(
    slopes: pd.DataFrame, overall: pd.DataFrame, fitted: pd.DataFrame, parts: list[_Part]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The slopes and people's effects for the report, from a mixed model wherever there is one.

    Those of log times are given in ms at the mean time, as predictions are.
    """
    logged = {part.form.outcome.name: part.units for part in parts if part.form.is_log}

    def mean_time(row: pd.Series) -> float:
        units = logged[row["outcome"]]
        of_region = units["region"] == row["region"] if row["region"] else units["is_fitted"]
        return units.loc[of_region, "value"].mean()

    def replaced(rows: pd.DataFrame, name: str, found: pd.DataFrame) -> pd.DataFrame:
        rows = rows.assign(**{key: found[key] for key in ("estimate", "se", "t", "df")})
        for at in rows.index[found["se"].notna()]:
            ends = found.loc[at, ["estimate", "estimate_low", "estimate_high"]].to_numpy(float)
            if rows["outcome"][at] in logged:  # two times that differ so, with that mean
                ends = 2 * mean_time(rows.loc[at]) * np.tanh(ends / 2)
            rows.loc[at, [name, f"{name}_low", f"{name}_high", "p_value"]] = [*ends, found["p"][at]]
        return rows

    slopes = slopes.assign(region="", contrast="per bit")
    by_model = (
        mixed.beside(rows, fitted[fitted["model"] == name])
        for name, rows in slopes.groupby("model")
    )
    slopes = replaced(slopes, "per_bit", pd.concat(by_model).sort_index())
    overall = replaced(overall, "observed", mixed.beside(overall, fitted))
    return slopes, overall.assign(p_adjusted=adjusted(overall))


def _example(design: effects.Design, words: pd.DataFrame) -> dict[str, str]:
    if not design.contrasts or design.regions == [effects.WHOLE_TEXT]:
        return {}
    words = design.other[1].words if design.other else words
    named = [name for contrast in design.contrasts for name in contrast.weights]
    rows = design.units[design.units["condition"].isin(named)].drop_duplicates("word_row")
    own = words.loc[rows["word_row"], ["position", "word"]].set_axis(rows.index)
    return example_words(rows.assign(**own))


def _tables(
    study: _Study,
    part: _Part,
    frames: list[pd.DataFrame],
    other_frames: list[pd.DataFrame] | None,
    is_a_contest: bool,
) -> dict[str, pd.DataFrame]:
    """Fit each rival to one outcome."""
    trials, form, rows, name = study.trials, part.form, part.rows, part.form.outcome.name
    fitted = _fitted(trials, part, frames)
    frames = [_withheld(words, words["lacks_context"] | fitted.empty) for words in frames]
    total, noun = (len(rows), "trial") if "participant" in rows else (len(frames[0]), "word")
    note(
        f"Analysing {len(fitted):,} of {counted(total, noun)}: those with a value of {name!r} and "
        f"the predictors{'' if rows['is_fitted'].all() else ', in --fit-on'}."
    )
    every = [Fit(frames[each.frame], fitted, form, each.name, each.column) for each in study.rivals]
    fits, of_rivals = every[: len(frames)], {}
    if len(fitted):
        contest.require_distinct(every, trials.source["source"])
        of_rivals = contest.tables(every) | (
            {"rivals": contest.for_r(every, fitted)} if is_a_contest else {}
        )
    else:
        for fit in fits:
            fit.summary |= counts_of(part.units)
    rows["lacks_context"] = frames[0]["lacks_context"].to_numpy()[rows["word_row"]]
    rows["has_predictors"] = form.applies(frames)[rows["word_row"]]
    rows["analysed"] = rows["has_predictors"] & rows["is_fitted"] & (rows["excluded"] == "")
    values = rows[rows["excluded"] == ""].groupby("word_row")["value"]
    means = {"time": values.mean() if form.outcome.kind == "time" else np.nan}
    means["readings"] = values.count().reindex(frames[0].index, fill_value=0)
    words = (
        fit.words.drop(columns="text").assign(**means, outcome=name, value=values.mean())
        for fit in fits
    )
    overall, by_item = effects.effect_tables(
        part.design, every, [(other_frames or frames)[each.frame] for each in study.rivals]
    )
    return of_rivals | {
        "table": pd.DataFrame([fit.summary for fit in fits]),
        "words": pd.concat(words),
        "trials": pd.concat([trial_table(trials, rows, fit) for fit in fits]),
        "exclusions": exclusions(rows, form),
        "effects": overall,
        "item_effects": by_item,
    }


def _facts(part: _Part) -> dict[str, Any]:
    """What the report has to know of an outcome. Its effects get as many `digits` as its spread."""
    outcome, spread = part.form.outcome, part.units["value"].std()
    digits = {"time": 0, "binary": 2}.get(outcome.kind, max(2 - math.floor(math.log10(spread)), 0))
    facts = {"spread": spread, "digits": digits, "lags": part.form.lags, "is_log": part.form.is_log}
    return {**outcome._asdict(), **facts}


def _summary(table: pd.DataFrame, outcomes: dict[str, dict[str, Any]]) -> pd.DataFrame:
    shown = table[["model", "measure", *(["outcome"] if len(outcomes) > 1 else []), "n"]]
    shown = shown.join(shown_table(table, {"gain": "gain (log-likelihood a word)"}, 4))
    slopes = pd.concat(
        interval_column(rows, "per_bit", max(outcomes[name]["digits"] + 1, 2))
        for name, rows in table.groupby("outcome")
    )
    if table["unit"].nunique() > 1:
        return shown.assign(**{"per bit": slopes, "unit": table["unit"]})
    return shown.assign(**{f"{table['unit'][0]} per bit": slopes})


def _standings(table: pd.DataFrame, called: dict[str, str]) -> pd.DataFrame:
    table = table.sort_values("gain", ascending=False, kind="stable")
    table = pd.concat(rows for _, rows in table.groupby("outcome", sort=False))
    titles = {
        "outcome": "outcome",
        "predictor": "predictor",
        "slope": "slope",
        "unit": "unit",
        "gain": "gain",
        "unique_gain": "unique gain",
    }
    return shown_table(
        table.assign(predictor=table["predictor"].map(called)),
        titles,
        {"slope": 3, "gain": 4, "unique_gain": 4},
    )


def _add_conditions(rows: pd.DataFrame, request: Reading) -> None:
    """From here on, every row has a `condition` and a `region`, and says whether it `is_fitted`."""
    asked: dict[str, object] = {"--fit-on": request.fit_on}
    if request.predict is None:
        asked |= {
            "--conditions": request.conditions,
            "--factors": request.factors,
            "--rename": request.rename,
            "A region": request.region or request.target,
        }
    if "condition" not in rows and (needing := next(filter(asked.get, asked), None)):
        raise SyntaxLensError(f"{needing} needs conditions. Name their column with --label.")
    for name, default in (("condition", ""), ("region", effects.WHOLE_TEXT)):
        if name not in rows:
            rows[name] = pd.Series(default, rows.index, "category")
    fit_on = named_values("--fit-on", as_list(request.fit_on), rows["condition"])
    rows["is_fitted"] = rows["condition"].isin(fit_on) if fit_on else True


def _units(rows: pd.DataFrame, form: Form, source: str) -> pd.DataFrame:
    """The kept trials in reading order or, without participants, their mean for each word."""
    kept = rows[rows["excluded"] == ""]
    if form.is_log and (count := (kept["value"] <= 0).sum()):
        raise SyntaxLensError(
            f"{source}: {counted(count, 'time')} of 0 or less cannot be logged. Exclude them with "
            "--range, or leave out --log."
        )
    keys = ["word_row", "group", "condition", "region", "is_fitted"]
    if "participant" in rows:
        return kept[[*keys, "participant", "value"]].sort_values(keys[:2], kind="stable")
    return kept.groupby(keys, observed=True, as_index=False)["value"].mean()


def _with_own_columns(trials: Trials, request: Reading) -> Texts:
    words, rows = trials.texts.words, trials.rows
    words = words.assign(sentence=words.get("sentence", ""), time=np.nan, readings=0)
    if "frequency" in rows:
        given = logged(rows["frequency"], str(request.frequency), request.frequency_scale)
        words["frequency"] = given.groupby(rows["word_row"]).mean()
    for name, values in trials.numbers.items():
        by_word = values.groupby(rows["word_row"])
        if (by_word.nunique() > 1).any():
            warn(f"{name!r} differs between the rows of one word, so each word has its mean.")
        words = regression.with_spillover(
            words.assign(**{PREDICTOR + name: by_word.mean()}), PREDICTOR + name
        )
    return trials.texts._replace(words=words)


def _withheld(words: pd.DataFrame, where: pd.Series) -> pd.DataFrame:
    """A word's surprisal is not what a reader met if the model missed a word before it."""
    return words.assign(
        **words.filter(regex=f"^(surprisal|{'|'.join(_RIVALS)})").mask(where, axis=0)
    )


def _missing_words(words: pd.DataFrame) -> tuple[str, str]:
    lacking = words[words["lacks_context"]]
    return _caveat("missing words", first=lacking.iloc[0], texts=lacking["text"].nunique())


def _fitted(trials: Trials, part: _Part, frames: list[pd.DataFrame]) -> pd.DataFrame:
    """The units of the regression, which are the same for every model.

    There are none if too many words are missing, though people's effects can still be given.
    """
    lacking, units, design = frames[0]["lacks_context"].to_numpy(), part.units, part.design
    units = units[units["is_fitted"] & part.form.applies(frames)[units["word_row"]]]
    is_lost = lacking[units["word_row"]]
    units = units[~is_lost]
    sizes = units.groupby("group", observed=True).size()
    if sizes.sum() - max(sizes, default=0) < _FEWEST_TRAINING_WORDS or units["value"].nunique() < 2:
        if is_lost.any() and design.contrasts and not design.other:
            return units[:0]
        if is_lost.any():
            cause = _missing_words(frames[0])[1]
            raise SyntaxLensError(f"{trials.source['source']}: too few words are left. {cause}")
        raise SyntaxLensError(
            f"{trials.source['source']} has {counted(len(units), 'usable word')} in "
            f"{counted(len(sizes), 'text')}. Holding out a text must leave at least "
            f"{_FEWEST_TRAINING_WORDS} words, whose {part.form.outcome.name!r} varies. Add texts, "
            "or check --group, --time or --outcome, and the exclusions."
        )
    return units


def _caveats(part: _Part) -> shared.Caveats:
    rows, units, design, outcome = part.rows, part.units, part.design, part.form.outcome
    if outcome.is_eye_time and "participant" not in rows:
        yield shared.skips_in_means()
    for role in rows.columns.intersection(["participant", "condition", "group"]):
        if lost := set(rows[role].unique()) - set(units[role].unique()):
            noun = "item" if role == "group" else role
            yield _caveat("exclusions", noun=noun, lost=sorted(lost, key=natural_order))
    if "participant" in units:
        yield from shared.few_participants(units["participant"].nunique())
        if repeats := int(units.duplicated(["participant", "group", "word_row"]).sum()):
            yield _caveat("duplicates", count=repeats)
    names = dict.fromkeys(name for contrast in design.contrasts for name in contrast.weights)
    items = design.units.groupby("condition", observed=True)["group"].nunique().filter(names)
    for name in items.index[items == 1]:
        yield _caveat("few groups", condition=name, items=1)
    if len(few := items[items.between(2, shared.FEW_GROUPS - 1)]):
        yield _caveat("few groups", condition=few.idxmin(), items=few.min())
