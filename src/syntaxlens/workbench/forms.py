"""An analysis's form, made from its spec, and the way from what was typed to the study file."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, dataclass

from syntaxlens.core.options import Option
from syntaxlens.predictors import PREDICTORS
from syntaxlens.study.analysis import STIMULI, study_options
from syntaxlens.study.spec import Spec
from syntaxlens.workbench.folder import Values, listed

MODELS = (
    "openai-community/gpt2",
    "distilbert/distilgpt2",
    "google-bert/bert-base-uncased",
    "random",
)
_LABELS = {
    **{STIMULI: "Data", "text": "Sentence", "label": "Condition", "group": "Item", "n": "How many"},
    **{
        "conditions": "Planned contrast",
        "target": "Critical word",
        "target_base": "Words count from",
        "on": "Match on",
        "platform": "Platform",
    },
}
_ALWAYS_SHOWN = ("text", "label", "group", "conditions", "target", "target_base", "outcome", "task")
_NUMBERS = {"integer": int, "count": int, "number": float}
Typed = Mapping[str, Sequence[str]]


@dataclass
class Field:
    key: str
    declared: Option
    help: str
    is_given: bool
    texts: list[str]
    choices: Sequence[str]
    is_closed: bool
    """Whether only the choices can be given."""
    placeholder: str
    is_repeated: bool


def label_of(key: str) -> str:
    return _LABELS.get(key, key.replace("_", " ").capitalize())


def _keys_by_flag(spec: Spec) -> dict[str, str]:
    return {
        flag.partition("/")[0]: key
        for key, declared in study_options(spec).items()
        for flag in declared.typed_flags
    }


def reworded(message: str, spec: Spec) -> str:
    """With the form's labels in place of the command's flags."""
    keys = _keys_by_flag(spec)
    return re.sub(
        r"(?<![\w-])--?[a-z][a-z-]*",
        lambda flag: f"“{label_of(keys[flag[0]])}”" if flag[0] in keys else flag[0],
        message,
    )


def blamed(message: str, spec: Spec, values: Values) -> str:
    """The key of the field that an error is about: one that it names, or whose value it quotes."""
    keys = _keys_by_flag(spec)
    named = [
        keys[flag] for flag in re.findall(r"(?<![\w-])--?[a-z][a-z-]*", message) if flag in keys
    ]
    named += [
        key
        for key in study_options(spec)
        if f"`{key}`" in message or message.startswith(f"{key} cannot")
    ]
    quoted = [
        key
        for key, value in values.items()
        if key != "command"
        and any(len(str(own)) > 2 and str(own) in message for own in listed(value))
    ]
    return next(iter([key for key in named if key in values] or named or quoted), "")


def _is_repeated(declared: Option) -> bool:
    """Whether each value has a box of its own. Otherwise they are typed with commas."""
    return bool(declared.many) and (
        declared.many != "commas" or declared.kind in ("column", "choice")
    )


def texts_of(value: object, declared: Option) -> list[str]:
    """A study file's value, as it stands in the form."""
    if isinstance(value, bool):
        return ["on"] if value else []
    if isinstance(value, Mapping) and declared.many == "pairs":
        return [f"{name}={own}" for name, entry in value.items() for own in listed(entry)]
    texts = [",".join(map(str, listed(entry))) for entry in listed(value)]
    is_one_group = declared.many == "groups" and not any("," in text for text in texts)
    if texts and (is_one_group or not _is_repeated(declared)):
        return [",".join(texts)]
    return (
        [part for text in texts for part in text.split(",")] if declared.many == "commas" else texts
    )


def values_from(typed: Typed, spec: Spec, before: Values) -> Values:
    """What was not changed keeps the form that it has in the file."""
    values: Values = {"command": spec.name}
    for key, declared in study_options(spec).items():
        texts = [text for text in typed.get(key, ()) if text.strip()]
        if key in before and texts == texts_of(before[key], declared):
            values[key] = before[key]
        elif declared.kind == "switch":
            values |= {key: bool(texts)} if bool(texts) != bool(declared.default) else {}
        elif texts and declared.kind in _NUMBERS:
            values[key] = texts[0]
            with suppress(ValueError):  # the study's own check says what is wrong with it
                numbers = list(map(_NUMBERS[declared.kind], texts[0].split(",")))
                values[key] = numbers if declared.many or len(numbers) > 1 else numbers[0]
        elif texts:
            values[key] = texts if len(texts) > 1 or key == "models" else texts[0]
    return values


def suggested(spec: Spec) -> Values:
    """The models of its example."""
    models = re.findall(r"-m (\S+)", spec.example)
    return {"command": spec.name} | ({"models": models} if models else {})


def panels(
    spec: Spec, values: Values, offered: Mapping[str, Sequence[str]], guesses: Mapping[str, str]
) -> dict[str, list[Field]]:
    """The short form, under the empty title, and then the rest. `offered` has the choices by
    kind."""
    in_example = {key for flag, key in _keys_by_flag(spec).items() if flag in spec.example.split()}
    found: dict[str, list[Field]] = {"": []}
    for key, declared in study_options(spec).items():
        choices = [
            *declared.choices,
            *(own for kind in declared.kind.split(" or ") for own in offered.get(kind, ())),
            *offered.get(key, ()),
        ]
        takes_predictors = declared.kind == "column" and declared.many == "commas"
        choices += PREDICTORS if takes_predictors and "models" in spec.options else ()
        is_closed = (
            bool(choices)
            and declared.kind in ("choice", "file", "column")
            and declared.many != "pairs"
            and not (takes_predictors and not offered.get("column"))
        )
        is_needed = declared.default is MISSING
        default = (
            ""
            if is_needed or declared.default is None
            else ",".join(map(str, declared.default))
            if isinstance(declared.default, tuple)
            else declared.default
        )
        placeholder = (
            f"Found: {guesses[key]}"
            if key in guesses
            else f"Default: {default}"
            if default != ""
            else ""
        )
        texts = texts_of(values.get(key, declared.default is True or None), declared)
        field = Field(
            key,
            declared,
            reworded(declared.about, spec),
            key in values,
            texts,
            list(dict.fromkeys([*choices, *texts])) if is_closed else choices,
            is_closed,
            placeholder,
            _is_repeated(declared),
        )
        is_short = is_needed or declared.is_positional or key in in_example or key in _ALWAYS_SHOWN
        found.setdefault("" if is_short else declared.panel or "Analysis", []).append(field)
    return found


def as_command(spec: Spec, values: Values, out: str) -> str:
    words = ["syntaxlens", spec.name]
    for key, declared in study_options(spec).items():
        if key not in values:
            continue
        flags, texts = declared.typed_flags, texts_of(values[key], declared)
        if declared.kind == "switch":
            words += flags[0].split("/")[not values[key] :][:1]
        else:
            for text in [",".join(texts)] if declared.many == "commas" else texts:
                words += (
                    [f"{flags[0]}={text}"] if flags and text.startswith("-") else [*flags[:1], text]
                )
    return shlex.join([*words, f"--{spec.folder_option}", out])


def as_call(spec: Spec, values: Values, out: str) -> str:
    options = study_options(spec)
    given = [f"{options[key].name}={value!r}" for key, value in values.items() if key in options]
    return f"sl.{spec.run.__name__}({', '.join([*given, f'{spec.folder_option}={out!r}'])})"
