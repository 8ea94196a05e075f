import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import syntaxlens as sl
import twins
from syntaxlens.models.lexicons import composition
from syntaxlens.models.lexicons.composition import Composer, gaussian_vectors, permutation
from syntaxlens.models.sites import COMPOSITIONS


def test_the_papers_equations_for_dog_bites_man():
    dog, bites, man = (twins.unit(twins.gaussian(word, 64, 0)) for word in ("dog", "bites", "man"))
    first, second, third = (twins.reshuffled(64, 0, "absolute", at) for at in (1, 2, 3))
    p = {offset: twins.relative_permutation(64, 0, offset) for offset in range(-2, 3)}

    def bound(left, right):
        return twins.bind(left, right, twins.permutation(64, 0, "left operand"))

    expected = {
        "sum": bites + dog + man,
        "absolute": dog[first] + bites[second] + man[third],
        "relative": dog[p[0]]
        + bites[p[1]]
        + man[p[2]]
        + dog[p[-1]]
        + bites[p[0]]
        + man[p[1]]
        + dog[p[-2]]
        + bites[p[-1]]
        + man[p[0]],
        "convolution": dog
        + bites
        + man
        + bound(dog, bites)
        + bound(bites, man)
        + bound(bound(dog, bites), man),
    }
    embedded = sl.embed(["Dog bites man"], "random", dimensions=64)
    for method, vector in expected.items():
        np.testing.assert_allclose(
            Composer(64).compose(method, np.array([dog, bites, man]), [[0, 1, 2]])[0],
            vector,
            atol=3e-7 if method == "convolution" else 1e-14,  # its kernel is float32
        )
        np.testing.assert_allclose(embedded[method][0], vector, atol=1e-6)


@pytest.mark.parametrize(
    ("method", "worth_compiling"), [*((name, 0) for name in COMPOSITIONS), ("convolution", 10**9)]
)
@given(dimensions=st.integers(2, 33), lengths=st.lists(st.integers(1, 24), min_size=1, max_size=3))
@example(dimensions=17, lengths=[20, 21, 45, 21])
def test_fast_forms_equal_their_twins(monkeypatch, method, worth_compiling, dimensions, lengths):
    monkeypatch.setattr(composition, "FLOATS_WORTH_COMPILING", worth_compiling)
    generator, composer = np.random.default_rng(dimensions), Composer(dimensions, seed=3)
    vectors = twins.unit(generator.normal(size=(9, dimensions)))
    sentences = [generator.integers(9, size=length).tolist() for length in lengths]
    expected = [twins.compose(method, vectors[rows], seed=3) for rows in sentences]
    np.testing.assert_allclose(
        composer.compose(method, vectors, sentences),
        expected,
        atol=np.abs(expected).max() * (2e-5 if method == "convolution" else 1e-12),
    )


@pytest.mark.parametrize("fraction", [0.25, 0.5])
def test_each_permutation_reshuffles_a_share_of_the_one_before(fraction):
    chain = Composer(1024, reshuffle=fraction).permutations("absolute", 200)
    assert (np.sort(chain, axis=1) == np.arange(1024)).all()
    assert (chain[1:] != chain[:-1]).mean() == pytest.approx(fraction, abs=0.003)
    assert (chain[:5] == Composer(1024, reshuffle=fraction).permutations("absolute", 5)).all()


def test_random_vectors_are_gaussian_and_depend_on_seed_and_word_alone():
    vectors = gaussian_vectors([str(index) for index in range(200)], 1024, 0)
    assert (vectors.mean(), vectors.std(), (vectors**4).mean()) == pytest.approx(
        (0, 1, 3), abs=0.05
    )
    assert (gaussian_vectors(["7"], 1024, 0) == vectors[7]).all()
    assert (gaussian_vectors(["7"], 1024, 1) != vectors[7]).all()


def test_golden_values():
    assert gaussian_vectors(["dog"], 4, 0)[0].tolist() == pytest.approx(
        [0.851461, -0.805682, 0.946215, 0.57868], abs=1e-6
    )
    assert permutation(8, 0, "left operand").tolist() == [4, 1, 6, 3, 2, 7, 0, 5]
    assert Composer(8).permutations("absolute", 3).tolist() == [
        [0, 6, 5, 1, 4, 3, 2, 7],
        [0, 6, 4, 1, 2, 3, 5, 7],
        [0, 7, 5, 1, 2, 3, 4, 6],
    ]
    embedded = sl.embed(["Dog bites man"], "random", dimensions=8)
    assert [float(vectors[0, 0]) for vectors in embedded.values()] == pytest.approx(
        [0.010257, 0.010257, 1.241727, 0.304579], abs=1e-5
    )
