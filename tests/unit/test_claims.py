"""Verdicts on made-up curves, whose true gaps are known."""

import numpy as np
import pytest
from benchmark.leaderboard.publishing.claims import Claim, Evidence, Setting, gap
from benchmark.leaderboard.publishing.measures import decibels_above, largest, rate_ratio
from scipy import stats
from support import board, record, waterfall

from benchmark.statistics.standings import standings

TABLE = board()
NEEDS = np.random.default_rng(0).permutation(stats.norm.ppf((np.arange(8000) + 0.5) / 8000, 0.5, 0.8))
SHIFTS = {"base": 0, "near": 0.3, "far": 0.7, "lost": 3}
STANDINGS = standings(TABLE, [record(TABLE, name, waterfall(NEEDS, shift)) for name, shift in SHIFTS.items()])
find = STANDINGS[0].find


def judge(first, second, seeds=1, profile="quick", **limits):
    claim = Claim("", "", gap("made-up", first, second), seeds=seeds, **limits)
    return claim.judge(Evidence(STANDINGS, Setting("", profile), seeds))


@pytest.mark.parametrize("level", [0.1, 0.01])
def test_a_gap_is_found_at_any_level(level):
    estimate = decibels_above(find("far"), find("base"), level).estimate
    assert 0.55 < estimate.low < 0.7 < estimate.high < 0.85


def test_a_verdict_needs_the_whole_interval():
    assert judge("far", "base", least=0.5)[0] == "holds"
    assert judge("far", "base", most=0.5)[0] == "does not hold"
    assert judge("far", "base", least=0, most=0.5)[0] == "does not hold"
    assert judge("far", "base", most=0.7)[0] == "not yet measured"


def test_a_curve_that_misses_the_level_gives_only_a_bound():
    verdict, words = judge("lost", "base", least=1)
    assert (verdict, words.startswith("over 1.5"), words.endswith("not reached by lost")) == ("holds", True, True)
    assert judge("lost", "base", most=100)[0] == "not yet measured"
    assert judge("base", "lost", least=0)[0] == "does not hold"


def test_missing_records_and_too_few_seeds_give_no_verdict():
    assert judge("far", "absent", least=0) == ("not yet measured", "")
    assert judge("far", "base", least=0, profile="paper") == ("not yet measured", "")
    assert judge("far", "base", least=0, seeds=3) == ("not yet measured", "fewer than 3 training seeds")


def test_ratios_cover_the_truth_and_the_largest_is_named():
    ratios = {name: rate_ratio((find(name), 2), (find("base"), 2)) for name in ("near", "far")}
    worst = largest(ratios)
    assert worst.words.startswith("far: ")
    assert worst.estimate.low < stats.norm.sf(0.8 / 0.8) / stats.norm.sf(1.5 / 0.8) < worst.estimate.high < 6.5
