"""Contrasts that should hold for new people and new items."""

import numpy as np
import pytest
from scipy import stats

import contrasts
import twins
from syntaxlens.statistics import sampling

SIDES = np.array([-1.0, 1.0])


def with_interval(estimate):
    return np.ravel([estimate.value, *estimate.interval()])


@pytest.mark.parametrize("design", contrasts.EFFECTS)
def test_a_difference_equals_its_equation(design):
    person, item, second, y = contrasts.experiment(design, 10, 6, seed=0)
    found = sampling.contrast(y[:, None], 1 * second, SIDES, [item, person])
    assert with_interval(found) == pytest.approx(twins.crossed_difference(y, second, item, person))


def test_with_items_alone_it_is_a_paired_t_test():
    times = np.random.default_rng(0).normal(size=(2, 12))
    second, item = np.indices(times.shape).reshape(2, -1)
    found = sampling.contrast(times.reshape(-1, 1), 1 * (second == 1), SIDES, [item])
    expected = stats.ttest_rel(times[1], times[0])
    assert np.ravel(found.interval()) == pytest.approx(expected.confidence_interval())
    assert found.p_against_zero() == pytest.approx([expected.pvalue])


def test_with_items_in_one_condition_each_it_is_a_two_sample_t_test():
    times = np.random.default_rng(0).normal(size=8)
    found = sampling.contrast(times[:, None], 1 * (np.arange(8) >= 4), SIDES, [np.arange(8)])
    expected = stats.ttest_ind(times[4:], times[:4])
    assert np.ravel(found.interval()) == pytest.approx(expected.confidence_interval())


def test_slow_items_in_the_fuller_list_make_no_effect():
    person, item, second, _ = contrasts.experiment("lists of 70% and 30%", 40, 16, seed=0)
    times = 400.0 + 100 * (item % 2)
    assert times[second].mean() - times[~second].mean() == pytest.approx(-40)
    assert abs(sampling.contrast(times[:, None], 1 * second, SIDES, [item, person]).value) < 1.5


def test_a_difference_in_logarithms_is_given_in_ms():
    person, item, second, y = contrasts.experiment("log times", 24, 8, seed=0)
    times = np.where(second, 480.0, 400.0)[:, None]
    assert sampling.contrast_by_logs(
        times, 1 * second, SIDES, [item, person]
    ).value == pytest.approx([80])
    times = 400 * np.exp(y)
    logged, *_ = twins.crossed_difference(np.log(times), second, item, person)
    found = sampling.contrast_by_logs(times[:, None], 1 * second, SIDES, [item, person])
    assert found.value == pytest.approx([2 * times.mean() * np.tanh(logged / 2)])


def test_an_effect_is_found_as_often_as_it_should_be():
    rates = contrasts.rates("a fifth of trials missing", (40, 16), 60)
    assert rates["coverage"] > 0.85 and rates["power"] > 0.5


@pytest.mark.verify
@pytest.mark.parametrize("design", contrasts.EFFECTS)
def test_contrasts_keep_their_promises(design):
    rates = contrasts.rates(design, (24, 8), 2000)
    assert rates["false positives"] <= 0.065 and rates["coverage"] >= 0.93


@pytest.mark.verify
def test_contrasts_are_as_powerful_as_lme4(lmer):
    rates = contrasts.rates("a fifth of trials missing", (24, 8), 100, draws_for_lme4=100)
    assert rates["power"] >= rates["lme4's power"] - 0.05
