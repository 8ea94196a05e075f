"""Memory costs, and the trees that they rest on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import syntaxlens as sl
from needs import unavailable
from scorers import Letters
from syntaxlens.data.trees import Token
from syntaxlens.predictors import memory

COSTS = ["integration", "storage"]
SUBJECT = (
    "The/DT/2/det reporter/NN/7/nsubj who/WP/4/nsubj attacked/VBD/2/acl:relcl the/DT/6/det "
    "senator/NN/4/obj admitted/VBD/0/root the/DT/9/det error/NN/7/obj"
)
OBJECT = (
    "The/DT/2/det reporter/NN/7/nsubj who/WP/6/obj the/DT/5/det senator/NN/6/nsubj "
    "attacked/VBD/2/acl:relcl admitted/VBD/0/root the/DT/9/det error/NN/7/obj"
)
DOUBLE = (
    "The/DT/2/det reporter/NN/10/nsubj who/WP/9/obj the/DT/5/det senator/NN/9/nsubj "
    "who/WP/8/obj John/NNP/8/nsubj met/VBD/5/acl:relcl attacked/VBD/2/acl:relcl "
    "disliked/VBD/0/root the/DT/12/det editor/NN/10/obj"
)
UNIVERSAL = {"DT": "DET", "NN": "NOUN", "NNP": "PROPN", "WP": "PRON", "VBD": "VERB"}


def text_of(tree):
    return " ".join(token.split("/")[0] for token in tree.split())


def conllu(*trees, comment="", universal=False):
    blocks = []
    for tree in trees:
        lines = [comment] if comment else []
        for number, token in enumerate(tree.split(), 1):
            form, tag, head, relation = token.split("/")
            features = {"VBD": "VerbForm=Fin", "WP": "PronType=Rel"}.get(tag, "_")
            tags = f"{UNIVERSAL[tag]}\t_\t{features}" if universal else f"_\t{tag}\t_"
            lines.append(f"{number}\t{form}\t_\t{tags}\t{head}\t{relation}\t_\t_")
        blocks.append("\n".join(lines) + "\n\n")
    return "".join(blocks)


def costs(sentences, **options):
    table = sl.score(sentences, Letters(), predictors=COSTS, **options)
    return table.groupby("sentence_index")[COSTS].agg(lambda own: " ".join(map(str, own)))


@pytest.fixture(scope="module")
def parser():
    spacy = pytest.importorskip("spacy")
    if not spacy.util.is_package("en_core_web_sm"):
        unavailable("spaCy's en_core_web_sm is not installed")
    return "en_core_web_sm"


@pytest.mark.parametrize("universal", [False, True])
def test_the_costs_of_gibsons_sentences(write, universal):
    trees = write("trees.conllu", conllu(DOUBLE, OBJECT, SUBJECT, universal=universal))
    found = costs([text_of(tree) + "." for tree in (SUBJECT, OBJECT, DOUBLE)], trees=trees)
    assert found["integration"].tolist() == [
        "0 1 0 1 0 1 3 0 1",
        "0 1 0 0 1 3 3 0 1",
        "0 1 0 0 1 0 1 3 7 5 0 1",
    ]
    assert found["storage"][1] == "1 1 2 3 2 1 0 1 0"


@st.composite
def random_trees(draw):
    order = draw(st.permutations(range(draw(st.integers(1, 9)))))
    heads = {word: draw(st.sampled_from(order[:at])) if at else -1 for at, word in enumerate(order)}
    tags, relations = (
        st.sampled_from(["NN", "VBD", "DT"]),
        st.sampled_from(["dep", "punct", "acl:relcl"]),
    )
    return tuple(
        Token("w", "_", draw(tags), "", heads[at], draw(relations)) for at in range(len(order))
    )


@given(random_trees())
def test_the_costs_follow_their_definitions(tree):
    referents = [token.fine_tag != "DT" for token in tree]
    arcs = [
        (at, token.head, token.relation)
        for at, token in enumerate(tree)
        if token.head >= 0 and token.relation != "punct"
    ]
    for at in range(len(tree)):
        starts = [min(ends) for *ends, relation in arcs if max(ends) == at and relation == "dep"]
        assert memory.integration(tree)[at] == referents[at] + sum(
            sum(referents[start + 1 : at]) for start in starts
        )
        assert memory.storage(tree)[at] == len(
            {head for word, head, _ in arcs if word <= at < head}
        )


def test_natural_stories_trees_are_found_despite_their_own_spelling(data, capsys):
    result = sl.reading_times(
        data / "natural-stories" / "processed_wordinfo.tsv",
        predictors=COSTS,
        trees=data / "trees" / "stories-aligned.conllx",
    )
    assert result.words["integration"].sum() == 7950
    assert "differs from its sentence in one letter" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (
            OBJECT.replace("senator", "judge"),
            r"no tree that matches.*line 1, but goes on with 'judge attacked",
        ),
        (
            OBJECT.replace("/0/root", "/2/root"),
            "line 1: the heads of word 1.*never lead to the root",
        ),
        (OBJECT.replace("/9/det", "/19/det"), "the heads of word 8"),
        (OBJECT.replace("VBD", "_"), "no word of the trees is marked as a finite verb"),
        ("", "holds no trees"),
    ],
)
def test_a_tree_that_does_not_fit_is_refused(write, tree, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        costs([text_of(OBJECT)], trees=write("trees.conllu", conllu(tree)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictors": "storage"}, "need dependency trees"),
        ({"parser": "en_core_web_sm"}, "Add --predictors"),
    ],
)
def test_costs_and_trees_go_together(options, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.score(["A dog"], Letters(), **options)


def test_a_parser_is_never_loaded_from_a_folder(parser, tmp_path):
    with pytest.raises(sl.SyntaxLensError, match="spaCy has no model"):
        costs(["A dog"], parser=str(tmp_path))


def test_the_parsers_labels_become_universal_ones(parser, tmp_path):
    sentences = [text_of(OBJECT) + ".", "The box on the table is very heavy and old."]
    assert costs(sentences, parser=parser, report=tmp_path)["integration"][0] == "0 1 0 0 1 3 3 0 1"
    lines = [line.split("\t") for line in (tmp_path / "trees.conllu").read_text().splitlines()]
    arcs = {cells[1]: (cells[6], cells[7]) for cells in lines if len(cells) == 10}
    assert [arcs[word] for word in ("box", "on", "table", "is", "heavy", "and")] == [
        ("8", "nsubj"),
        ("5", "case"),
        ("2", "nmod"),
        ("8", "cop"),
        ("0", "root"),
        ("10", "cc"),
    ]


NOUNS = [
    "reporter",
    "nurse",
    "banker",
    "pilot",
    "farmer",
    "judge",
    "dancer",
    "coach",
    "chef",
    "poet",
]
VERBS = [
    "attacked",
    "helped",
    "praised",
    "visited",
    "phoned",
    "kicked",
    "thanked",
    "warned",
    "hired",
    "fed",
]


@pytest.fixture(scope="module")
def relatives():
    rows, generator = [], np.random.default_rng(0)
    for item, (noun, verb) in enumerate(zip(NOUNS, VERBS, strict=True)):
        other = NOUNS[item - 3]
        clauses = {"subject": f"{verb} the {other}", "object": f"the {other} {verb}"}
        for condition, clause in clauses.items():
            words = f"The {noun} who {clause} {VERBS[item - 1]} the {NOUNS[item - 5]}".split()
            cost = (
                [0, 1, 0, 1, 0, 1, 3, 0, 1]
                if condition == "subject"
                else [0, 1, 0, 0, 1, 3, 3, 0, 1]
            )
            rows += [
                (
                    item,
                    condition,
                    at + 1,
                    word,
                    "verb" if word == verb else "rest",
                    300 + 40 * cost[at] + generator.normal(0, 10),
                )
                for at, word in enumerate(words)
            ]
    return pd.DataFrame(rows, columns=["item", "condition", "position", "word", "region", "rt"])


def test_an_effect_is_withheld_until_one_tree_for_each_condition_settles_it(
    relatives, parser, write, tmp_path
):
    options = {
        "predictors": "integration",
        "conditions": ["subject", "object"],
        "lags": 0,
        "region": "region",
        "label": "condition",
    }
    parsed = sl.reading_times(relatives, parser=parser, out=tmp_path / "parsed", **options)
    assert parsed.effects["withheld"].all() and parsed.effects["predicted"].isna().all()
    assert "nothing until the trees are settled" in " ".join(parsed.answer)
    saved = (tmp_path / "parsed" / "trees.conllu").read_text()
    assert "# doubtful = yes" in saved.split("\n\n")[0]

    one_each = conllu(SUBJECT, comment="# condition = subject") + conllu(
        OBJECT, comment="# condition = object"
    )
    settled = sl.reading_times(
        relatives, trees=write("two.conllu", one_each), out=tmp_path / "settled", **options
    )
    at_the_verb = settled.effects.set_index("region").loc["verb"]
    assert at_the_verb["predicted"] == pytest.approx(80, abs=10) and not at_the_verb["withheld"]
    assert "integration predicts that direction" in " ".join(settled.answer)
    again = sl.reading_times(relatives, trees=tmp_path / "settled" / "trees.conllu", **options)
    pd.testing.assert_frame_equal(again.predictors, settled.predictors)


def test_markup_in_a_tree_stays_text(write, tmp_path, browser_page):
    tree = "<b>x/NN/2/<script>alert(1) barks/VBZ/0/root"
    costs(
        [text_of(tree)],
        trees=write("t.conllu", conllu(tree)),
        report=tmp_path / "out",
        verbatim=True,
    )
    browser_page.goto((tmp_path / "out" / "report.html").as_uri())
    assert "<script>alert(1)" in browser_page.locator("body").text_content()


def test_nothing_is_matched_on_doubtful_trees(relatives, parser):
    sentences = (
        relatives.groupby(["item", "condition"])["word"]
        .agg(" ".join)
        .rename("sentence")
        .reset_index()
    )
    with pytest.raises(sl.SyntaxLensError, match="trees disagree within"):
        sl.match(sentences, n=4, on="storage", parser=parser)
    found = sl.check(sentences, predictors="integration,storage", parser=parser)
    assert (
        "predictor" not in set(found["kind"])
        and found["message"].str.contains("not compared until").any()
    )
