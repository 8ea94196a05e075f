"""The predictions of a test suite, in SyntaxGym's notation."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from syntaxlens.core import SyntaxLensError, excerpt, limits
from syntaxlens.core.arrays import TIE

EQUAL_WITHIN = 1e-3
_GRAMMAR = r"""
?logic: comparison | logic LOGIC comparison -> binary
?comparison: sum | comparison COMPARE sum -> binary
?sum: atom | sum SIGN atom -> binary
?atom: REGION -> region | SIGN? NUMBER -> number | "(" logic ")" | "[" logic "]"
REGION.2: /\(\s*([0-9]{1,9}|\*)\s*;\s*%[^%]+%\s*\)/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
LOGIC: "&" | "|"
COMPARE: "<" | ">" | "="
SIGN: "+" | "-"
%ignore /\s+/
"""
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "<": lambda a, b: b - a > TIE,
    ">": lambda a, b: a - b > TIE,
    "=": lambda a, b: abs(a - b) <= EQUAL_WITHIN,
    "&": lambda a, b: a and b,
    "|": lambda a, b: a or b,
}


class Region(NamedTuple):
    condition: str
    number: int | None
    """None stands for the whole sentence."""


@dataclass(frozen=True)
class Formula:
    """A prediction as a postfix program. Nothing is ever `eval`ed."""

    steps: tuple[Region | float | str, ...]
    is_claim: bool

    @property
    def regions(self) -> list[Region]:
        return [step for step in self.steps if isinstance(step, Region)]

    def holds(self, surprisal: Callable[[Region], float]) -> bool:
        stack: list[Any] = []
        for step in self.steps:
            if isinstance(step, str):
                stack[-2:] = [_OPERATORS[step](*stack[-2:])]
            else:
                stack.append(surprisal(step) if isinstance(step, Region) else step)
        return bool(stack[0])


@v_args(inline=True)
class _Compiler(Transformer[Token, Formula]):
    def region(self, token: Token) -> Formula:
        number, _, name = token[1:-1].partition(";")
        return Formula((Region(name.strip()[1:-1], None if "*" in number else int(number)),), False)

    def number(self, *tokens: Token) -> Formula:
        return Formula((float("".join(tokens)),), False)

    def binary(self, left: Formula, operator: Token, right: Formula) -> Formula:
        joins_claims = operator in "&|"
        if left.is_claim != joins_claims or right.is_claim != joins_claims:
            needs = "a comparison" if joins_claims else "a number or region"
            raise SyntaxLensError(
                f"'{operator}' at character {operator.column} needs {needs} on each side"
            )
        return Formula((*left.steps, *right.steps, str(operator)), operator not in "+-")


@cache
def _parser() -> Any:
    return Lark(_GRAMMAR, start="logic", parser="lalr", transformer=_Compiler())


def parse_formula(text: str, place: str) -> Formula:
    brackets = re.findall(r"[()\[\]]", text[: limits.FORMULA_CHARACTERS])
    depth = max(accumulate(1 if bracket in "([" else -1 for bracket in brackets), default=0)
    if len(text) > limits.FORMULA_CHARACTERS or depth > limits.FORMULA_DEPTH:
        raise SyntaxLensError(
            f"{place}: the formula is past the limit of {limits.FORMULA_CHARACTERS:,} characters "
            f"or {limits.FORMULA_DEPTH} levels of brackets. Split it into several predictions."
        )
    try:
        formula = _parser().parse(text)
        if formula.is_claim:
            return formula
        cause = "it compares nothing"
    except UnexpectedInput as error:
        ended = getattr(error, "token", None) is not None and error.token.type == "$END"  # type: ignore[attr-defined]
        cause = "it ends too soon" if ended else f"character {error.column} is unexpected"
    except SyntaxLensError as error:
        cause = str(error)
    raise SyntaxLensError(
        f"{place}: the formula {excerpt(text, 200)} is malformed: {cause}. A formula looks like "
        "(2;%a%) > (2;%b%)."
    )
