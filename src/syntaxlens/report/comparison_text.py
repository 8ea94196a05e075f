"""The prose of `compare`'s report, computed from its results."""

from typing import Any

import pandas as pd

from syntaxlens import __version__
from syntaxlens.models.composition import COMPOSITIONS
from syntaxlens.report.comparison import ALL_MODELS, BASELINE, MEAN, UNTRAINED, Comparison
from syntaxlens.report.tables import number, short_names

_REFERENCES = {
    "Kelly et al.": (
        "Kelly, M. A., Xu, Y., Calvillo, J., & Reitter, D. (2020). Which sentence embeddings and "
        "which layers encode syntactic structure? Proceedings of the Cognitive Science Society."
    ),
    "Jones & Mewhort": (
        "Jones, M. N., & Mewhort, D. J. K. (2007). Representing word meaning and order "
        "information in a composite holographic lexicon. Psychological Review, 114, 1-37."
    ),
    "Kelly, Reitter": (
        "Kelly, M. A., Reitter, D., & West, R. L. (2017). Degrees of separation in semantic and "
        "syntactic relationships. Proceedings of the International Conference on Cognitive "
        "Modeling."
    ),
    "Dennis & Mehay": (
        "Dennis, S., & Mehay, D. N. A single layer network model of center embedding and "
        "hierarchical phrase structure in sentence processing."
    ),
    "Kornblith": (
        "Kornblith, S., Norouzi, M., Lee, H., & Hinton, G. (2019). Similarity of neural network "
        "representations revisited. Proceedings of ICML."
    ),
    "Voita": (
        "Voita, E., & Titov, I. (2020). Information-theoretic probing with minimum description "
        "length. Proceedings of EMNLP."
    ),
}


def shortened(text: str, models: Any) -> str:
    for name, short in sorted(short_names(models).items(), key=lambda pair: -len(pair[0])):
        text = text.replace(f"{name} ", f"{short} ")
    return text


def _interval(row: Any, column: str) -> str:
    return (
        f"{number(row[column])} (95% interval {number(row[f'{column}_low'])} to "
        f"{number(row[f'{column}_high'])})"
    )


def answer(result: Comparison) -> list[str]:
    sentences = []
    models, factors = result.table["model"].unique(), result.table["factor"].unique()
    for factor in factors:
        table, ranking, best = (
            own[own["factor"] == factor] for own in (result.table, result.ranking, result.best)
        )
        subject = f"the levels of {factor}" if len(factors) > 1 else "the conditions"
        sentences += _factor_answer(
            table, ranking, best, subject, "test" in result.run, detail=factor == factors[0]
        )
    return [shortened(sentence, models) for sentence in sentences]


def _factor_answer(
    table: pd.DataFrame,
    ranking: pd.DataFrame,
    best: pd.DataFrame,
    subject: str,
    transfer: bool,
    *,
    detail: bool,
) -> list[str]:
    baselines = ranking[ranking["model"] == BASELINE].set_index("variant")["accuracy"]
    reference = (
        f"Bag of words reaches {number(baselines['bag-of-words'])} and length alone "
        f"{number(baselines['length'])}; chance is 0.50."
    )
    if best.empty:
        top = ranking[
            (ranking["model"] != BASELINE) & ~ranking["model"].str.endswith(UNTRAINED)
        ].iloc[0]
        return [
            f"The highest accuracy in telling {subject} apart is {number(top['accuracy'])}, by "
            f"{top['model']} {top['variant']}. The best of several is biased upward, and with "
            f"resampling off or too few groups that cannot be corrected. {reference}"
        ]
    means = best[best["condition"] == MEAN].set_index("model")
    overall = means.loc[ALL_MODELS]
    where = "on the test set" if transfer else "in nested cross-validation"
    if not overall["accuracy_low"] > 0.5:
        return [
            f"No representation is shown to tell {subject} apart: choosing the best gives an "
            f"accuracy of {_interval(overall, 'accuracy')} {where}, "
            f"which is not clearly above chance. {reference}"
        ]
    sentences = [
        f"{overall['best']} tells {subject} apart best. Choosing the best gives an accuracy of "
        f"{_interval(overall, 'accuracy')} {where}. {reference} The gain over bag of words is "
        f"{_interval(overall, 'gain_over_bag_of_words')}."
    ]
    if not detail:
        return sentences
    for model, row in means.drop(ALL_MODELS).iterrows():
        if table.loc[table["model"] == model, "variant"].nunique() > 1 and not model.endswith(
            UNTRAINED
        ):
            close = row["indistinguishable"].replace(";", ",")
            rivals = (
                "It is clearly ahead of the others."
                if close == row["best"]
                else f"The data cannot rank these: {close}."
            )
            sentences.append(
                f"Within {model} the best variant is {row['best']} (held-out accuracy "
                f"{number(row['accuracy'])}). {rivals}"
            )
    tested = table[(table["model"] != BASELINE) & table["p_adjusted"].notna()]
    if len(tested):
        shares = [
            f"{condition} in {(rows['p_adjusted'] <= 0.05).sum()} of {len(rows)}"
            for condition, rows in tested.groupby("condition", sort=False)
        ]
        sentences.append(
            "By raw cosine, a condition holds together better than relabelling explains "
            f"(adjusted p ≤ 0.05) for {', '.join(shares)} representations."
        )
    return sentences


def _model_phrase(name: str, facts: dict[str, Any]) -> str:
    kind = facts["kind"]
    if kind == "transformer":
        revision = f"revision {facts['revision'][:8]}, " if facts["revision"] else ""
        return f"the layers of {name} ({revision}{facts['pooling']} pooling)"
    if kind in ("beagle", "hhm", "sp"):
        title = {
            "beagle": "BEAGLE word vectors (Jones & Mewhort, 2007)",
            "hhm": "HHM word vectors (Kelly, Reitter, & West, 2017)",
            "sp": "the mean word distributions of a single-layer network (Dennis & Mehay)",
        }[kind]
        return f"{title} trained on {facts['corpus']['tokens']:,} tokens"
    if kind == "random":
        return f"{facts['dimensions']:,}-dimensional random word vectors"
    return f"the word vectors in {name}" if kind == "vectors" else name


def methods(result: Comparison) -> tuple[str, list[str]]:
    """A paragraph to paste into a paper, and the references that it cites."""
    run, options, design = result.run, result.run["options"], result.run["design"]
    names = short_names(list(run["models"]))
    phrases = [
        _model_phrase(names[name], {"kind": "custom", **facts})
        for name, facts in run["models"].items()
    ]
    compositions = [
        v
        for v in dict.fromkeys(result.table["variant"].str.rpartition(":")[2])
        if v in COMPOSITIONS
    ]
    validation = (
        f"Probes were trained on {run['input']['sentences']:,} other sentences"
        if "test" in run
        else (
            f"Probes were evaluated in {design['folds']}-fold cross-validation that never split a "
            "group or identical sentences"
        )
    )
    parts = [
        f"We analysed {len(result.sentences):,} sentences in {design['groups']:,} groups with "
        f"syntaxlens {__version__} (seed {run['seed']}).",
        f"Sentences were represented by {'; '.join(phrases)}.",
        (
            "Unit-length word vectors were composed as in Kelly et al. (2020): "
            f"{', '.join(compositions)}."
        )
        * bool(compositions),
        "Each condition was classified against the rest by L2 logistic regression (C = "
        f"{options['probe_c']:g}) on standardised features with balanced class weights.",
        f"{validation}, and accuracy is the mean of the hit and rejection rates.",
        "Training folds were subsampled to equally many sentences of each condition."
        * options["balance"],
        "Following Kelly et al. (2020), d′ compares the cosines within a condition with those "
        "between it and the rest; we divide by their pooled standard deviation and leave out "
        "pairs from the same group.",
        "Sentence length and bag of words served as baselines.",
    ]
    if options["resamples"]:
        parts += [
            "The 95% intervals use the delete-one-group jackknife: t intervals for d′ and for "
            "differences, and Wilson intervals for accuracy, with the variance of accuracies "
            "multiplied by 1.5 to allow for shared training data.",
            "The difference between mean within- and between-condition cosine was tested "
            f"one-sidedly with {options['resamples']:,} permutations that respected the groups "
            f"(smallest attainable p = {design['smallest_p']:.2g}), adjusted over all "
            "representations and conditions by the maximum statistic.",
        ]
    if len(result.best):
        parts.append(
            "The best representation was chosen "
            f"{'on the training set' if 'test' in run else 'in nested cross-validation'}."
        )
    if options["code_length"]:
        parts.append("Online code length follows Voita & Titov (2020).")
    parts.append(
        "Representations were compared by linear CKA (Kornblith et al., 2019) on "
        f"{design['similarity_sentences']:,} sentences."
    )
    paragraph = " ".join(filter(None, parts))
    return paragraph, sorted(entry for key, entry in _REFERENCES.items() if key in paragraph)
