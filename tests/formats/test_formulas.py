import pytest
from hypothesis import given
from hypothesis import strategies as st

from syntaxlens import SyntaxLensError
from syntaxlens.data.formulas import Region, parse_formula

BITS = {Region("a", 1): 5.0, Region("b-c", 2): 3.0, Region("a", None): 9.0}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("(1;%a%) > (2;%b-c%)", True),
        ("[ ( 1 ; %a% ) - (2;%b-c%) ] = 2.0005", True),
        ("(1;%a%) = 5.002", False),
        ("(1;%a%) > 5", False),
        ("(1;%a%) < 5", False),
        ("(*;%a%) - 5 - 3 < 2", True),
        ("(*;%a%) - (5 - 3) < 2", False),
        ("1 < 2 | 1 < 2 & 2 < 1", False),
        ("1 < 2 | [1 < 2 & 2 < 1]", True),
        ("((1;%a%)) + -6 < -.5", True),
    ],
)
def test_meaning(text, holds):
    assert parse_formula(text, "here").holds(BITS.__getitem__) == holds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(1;%a%) >", "ends too soon"),
        ("[1 < 2)", "character 7"),
        ("__import__('os')", "character 1"),
        ("1 + 2", "compares nothing"),
        ("1 < 2 < 3", "needs a number"),
        ("1 & 2 < 3", "needs a comparison"),
        ("(" * 5000 + "1<2" + ")" * 5000, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed(text, message):
    with pytest.raises(SyntaxLensError, match=f"^here: .*{message}"):
        parse_formula(text, "here")


SUMS = st.recursive(
    st.integers(0, 9).map(str),
    lambda own: st.tuples(own, st.sampled_from(["{} + {}", "{} - {}", "{} - ({})"]), own).map(
        lambda t: t[1].format(t[0], t[2])
    ),
)


@given(SUMS, SUMS)
def test_arithmetic_agrees_with_python(left, right):
    assert parse_formula(f"{left} < {right}", "").holds(None) == eval(f"{left} < {right}")


@given(st.integers(0, 30), st.integers(0, 2), st.text("()[]1;%a*+-<>=&|. ", max_size=2))
def test_a_mistyped_formula_gives_a_claim_or_our_own_error(accepted_or_refused, at, cut, noise):
    text = "[ (1;%a%) - 12 ] > 3 & 10 < 20"
    with accepted_or_refused():
        formula = parse_formula(text[:at] + noise + text[at + cut :], "")
        assert formula.is_claim and formula.holds(lambda _: 1.0) in (True, False)
