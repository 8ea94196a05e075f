"""Small, seeded runs of the calibration benchmarks. The bounds allow for their sampling error."""

import pytest

import calibration
import designs
import null_sites
import people

TOO_HARD = ("unequal spread, 54:6", "duplicates across groups", "participants, between")


@pytest.mark.slow
@pytest.mark.parametrize("design", calibration.DESIGNS)
def test_tests_intervals_and_caveats_keep_their_promises(design):
    rates = calibration.simulate(design, 24, 200, depth=5)
    assert rates["false positives"] <= 0.09 and rates["family-wise"] <= 0.09
    assert rates["d′ coverage"] >= 0.9 and rates["accuracy coverage"] >= 0.9
    assert rates["d′ difference coverage"] >= 0.9 and rates["accuracy difference coverage"] >= 0.9
    assert rates["nested coverage"] >= 0.88 and rates["equal layer kept"] >= 0.9
    assert abs(rates["nested accuracy"] - 0.5) < 0.025
    assert rates["top accuracy"] > 0.55  # the bias that nesting removes
    assert rates["power"] >= 0.4
    assert rates["length caveat"] >= 0.95 and rates["word caveat"] >= 0.95
    assert rates["caveat when clean"] <= 0.02


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in designs.DESIGNS if name not in TOO_HARD])
def test_the_public_calls_hold_in_harder_designs(name):
    rates = designs.simulate(name, 40)
    assert rates["false positives"] <= 0.125 and rates["coverage"] >= 0.85
    assert rates["caveat"] == 0 and rates["power"] > rates["false positives"]


@pytest.mark.slow
@pytest.mark.parametrize("name", TOO_HARD)
def test_a_design_in_which_they_do_not_hold_raises_a_caveat(name):
    assert designs.simulate(name, 5)["caveat"] == 1


@pytest.mark.slow
def test_intervals_over_people_and_items_cover():
    assert people.coverage(40, people=8, items=10).min() >= 0.875


@pytest.mark.slow
def test_labels_dealt_at_random_seldom_give_a_site(transformer):
    rates = null_sites.simulate(transformer("gpt2"), 20, shared=True)
    assert rates.max() <= 0.15
