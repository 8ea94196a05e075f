"""Programs written against a release must keep working. `interface.txt` lists what they rely on.

Add to that file when you add to the interface: `python tests/cli/test_interface.py` prints the
names, signatures and flags. Never change or remove one of its lines.
"""

import inspect
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

import syntaxlens as sl
from syntaxlens.cli.main import application

EXAMPLES = Path(__file__).parents[2] / "examples"


def commands(command, name):
    yield name, command
    for own, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {own}")


def parameters(name, function):
    for index, own in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if own.kind == own.KEYWORD_ONLY else index
        yield f"{name}({own.name}{'' if own.default is own.empty else f'={own.default!r}'}) {place}"


def interface():
    for name in sl.__all__:
        thing = getattr(sl, name)
        yield name
        if inspect.isfunction(thing) or name in ("SentenceEmbedder", "WordScores"):
            yield from parameters(name, thing)
        ancestors = [own for own in getattr(thing, "__mro__", ()) if "syntaxlens" in own.__module__]
        members = {key: value for own in ancestors[::-1] for key, value in vars(own).items()}
        members = {key: None for own in ancestors for key in inspect.get_annotations(own)} | members
        for member in sorted(member for member in members if member[0].islower()):
            yield f"{name}.{member}"
            if inspect.isfunction(members[member]):
                yield from parameters(f"{name}.{member}", members[member])
    for name, command in commands(get_command(application()), "syntaxlens"):
        yield name
        yield from (
            f"{name} {flag}" for own in command.params for flag in own.opts + own.secondary_opts
        )


def test_names_signatures_and_flags():
    assert sorted(interface()) == sorted(
        Path(__file__).with_name("interface.txt").read_text().splitlines()
    )


@pytest.mark.parametrize(
    ("name", "command"), list(commands(get_command(application()), "syntaxlens"))
)
def test_every_command_has_an_example(name, command):
    assert f"Example: {name}" in command.help


def test_output_columns(trained):
    items, sp = EXAMPLES / "relatives.csv", trained["sp"]
    compared = sl.compare(items, "random", dimensions=8, resamples=9)
    effects = sl.condition_effects(items, sp)
    words = pd.DataFrame({"word": ["the", "baker", "saw"] * 30, "item": [1, 2] * 45}).assign(
        time=lambda rows: 200 + rows.index % 7, position=lambda rows: rows.index // 2
    )
    reading = sl.reading_times(words, sp)
    gains = " ".join(
        f"gain_over_{name}{end}"
        for name in ("length", "bag_of_words")
        for end in ("", "_low", "_high")
    )
    accuracy, scored = "accuracy accuracy_low accuracy_high", "model measure sentence_index"
    promised = [
        (
            compared.table,
            f"model variant factor condition n {accuracy} hit_rate rejection_rate accuracy_kelly "
            f"dprime dprime_low dprime_high dprime_kelly p_value p_adjusted {gains} "
            "gain_over_layer0 gain_over_layer0_low gain_over_layer0_high accuracy_shuffled "
            "unknown_rate note",
        ),
        (
            compared.best,
            f"model factor condition best {accuracy} accuracy_of_best chosen_in_folds "
            f"tied indistinguishable n_indistinguishable {gains}",
        ),
        (compared.ranking, f"model variant factor {accuracy}"),
        (compared.similarity, "model variant other_model other_variant cka"),
        (compared.sentences, "row sentence condition group fold predicted logit error_rate"),
        (compared.caveats, "kind text"),
        (
            effects.scores("word"),
            f"{scored} word_index word surprisal surprisal_corrected unknown n_tokens item "
            "condition verb_position",
        ),
        (
            effects.scores("region"),
            f"{scored} region surprisal surprisal_corrected n_unknown content",
        ),
        (
            effects.scores("sentence"),
            f"{scored} sentence surprisal surprisal_corrected n_unknown n_words n_tokens "
            "perplexity",
        ),
        (
            effects.table,
            "model measure region factor contrast n effect effect_low effect_high p_value",
        ),
        (
            effects.profile,
            "model measure region condition n surprisal surprisal_low surprisal_high",
        ),
        (sl.inspect(sp, "the"), "word_index word candidate probability"),
        (sl.inspect(trained["hhm"], "the"), "level word neighbour cosine"),
        (sl.suite(EXAMPLES / "agreement.json", sp), f"model suite n {accuracy} measure n_unknown"),
        (
            sl.suite(EXAMPLES / "agreement.json", sp, by="item"),
            "model suite item correct predictions_held predictions measure unknown",
        ),
        (
            sl.prime(EXAMPLES / "primes.csv", sp),
            "model variant measure structure n effect effect_low effect_high n_targets",
        ),
        (
            reading.table,
            "model measure n gain gain_low gain_high ms_per_bit ms_per_bit_low ms_per_bit_high "
            "ms_per_bit_lag0 ms_per_bit_lag1 ms_per_bit_lag2 n_texts",
        ),
        (
            reading.words,
            "model measure group position word time readings frequency length length_lag1 "
            "length_lag2 frequency_lag1 frequency_lag2 surprisal surprisal_corrected unknown "
            "surprisal_corrected_lag1 surprisal_corrected_lag2 analysed residual",
        ),
        (
            sl.phrase_structure(EXAMPLES / "grammar.txt", sentences=20),
            "kind category actual n predicted predicted_sd",
        ),
        (
            sl.recursion("mirror", depths=[1], sentences=20),
            "model language depth measure n accuracy word_accuracy",
        ),
        (sl.list_data(), "name description credit licence path"),
    ]
    for table, columns in promised:
        assert set(columns.split()) <= set(table.columns)


if __name__ == "__main__":
    print("\n".join(interface()))
