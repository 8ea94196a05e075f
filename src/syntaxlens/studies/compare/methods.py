"""The methods paragraph of `compare`'s report, computed from the record of the run."""

from collections.abc import Mapping
from typing import Any

from syntaxlens import __version__
from syntaxlens.registry import phrase
from syntaxlens.report.formatting import short_names
from syntaxlens.statistics.confounds import WORD_COUNT_PROBE
from syntaxlens.statistics.separability import MOST_CONDITIONS_PROBED_IN_PAIRS
from syntaxlens.studies.compare.findings import Findings, with_sites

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


def units(design: Mapping[str, Any]) -> str:
    if design["participants"]:
        return f"from {design['participants']:,} participants and {design['groups']:,} items"
    return f"in {design['groups']:,} groups"


def _cross_validation(design: Mapping[str, Any]) -> str:
    sizes, copies = design["block_sizes"], design["copies_left_out"]
    if design["participants"]:
        how = (
            f"Each of {len(sizes)} blocks of participants and items was predicted from the "
            "sentences that shared neither"
        )
    else:
        span = f"{min(sizes):,}" + f" to {max(sizes):,}" * (max(sizes) > min(sizes))
        how = (
            f"Probes were evaluated in {design['folds']}-fold cross-validation that never split a "
            f"group (folds of {span} sentences)"
        )
    return how + (
        f", leaving copies of test sentences out of training (up to {max(copies):,} at a time)"
        * any(copies)
    )


def _pairs(conditions: int) -> str:
    if conditions > MOST_CONDITIONS_PROBED_IN_PAIRS:
        return "Each pair of conditions was classified by the difference of their two scores."
    return "Each pair of conditions also had a probe of its own." if conditions > 2 else ""


def methods(result: Findings) -> tuple[str, list[str]]:
    """A paragraph to paste into a paper, and the references that it cites."""
    run, options, design = result.run, result.run["options"], result.run["design"]
    names = short_names(list(run["models"]))
    phrases = [phrase(names[name], facts) for name, facts in run["models"].items()]
    compositions = list(with_sites(result.table, result)["composition"].dropna().unique())
    validation = (
        f"Probes were trained on {run['input']['sentences']:,} other sentences"
        if "test" in run
        else _cross_validation(design)
    )
    parts = [
        f"We analysed {len(result.sentences):,} sentences {units(design)} with "
        f"syntaxlens {__version__} (seed {run['seed']}).",
        f"Sentences were represented by {'; '.join(phrases)}.",
        (
            "Unit-length word vectors were composed as in Kelly et al. (2020): "
            f"{', '.join(compositions)}."
        )
        if compositions
        else "",
        "Each condition was classified against the rest by L2 logistic regression (C = "
        f"{options['probe_c']:g}) on standardised features with balanced class weights.",
        f"{validation}, and accuracy is the mean of the hit and rejection rates.",
        "Training folds were subsampled to equally many sentences of each condition."
        if options["balance"]
        else "",
        "Following Kelly et al. (2020), d′ compares the cosines within a condition with those "
        "between it and the rest; we divide by their pooled standard deviation and leave out "
        "pairs from the same group.",
        _pairs(result.table.groupby("factor")["condition"].nunique().max()),
        "Sentence length and bag of words (unstandardised word counts, C = "
        f"{WORD_COUNT_PROBE.c:g}) served as baselines.",
    ]
    if options["resamples"] and design["participants"]:
        parts.append(
            "The 95% intervals of accuracy (Wilson) and of its differences (t) add the "
            "delete-one-participant and delete-one-item jackknife variances. Accuracy was tested "
            "one-sidedly against 0.5 with that variance, and adjusted by Holm's method."
        )
    elif options["resamples"]:
        parts += [
            "The 95% intervals use the delete-one-group jackknife: t intervals for d′ and for "
            "differences, and Wilson intervals for accuracy, with the variance of accuracies "
            "multiplied by 1.5 to allow for shared training data.",
            "The probe was tested by the difference in held-out ridge scores between a condition "
            "and the rest, and the cosines by that between their means within and between "
            f"conditions, both one-sidedly with {options['resamples']:,} permutations that "
            f"respected the groups (smallest attainable p = {design['smallest_p']:.2g}), adjusted "
            "over all representations and conditions by the maximum statistic.",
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
