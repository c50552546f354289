"""Verdicts on made-up curves, whose true gaps are known."""

import re

import numpy as np
import pytest
from benchmark.leaderboard.publishing import backscatter_paper, flagships, receiver_paper
from benchmark.leaderboard.publishing.claims import Claim, Evidence, Setting, gap, rate
from benchmark.leaderboard.publishing.measures import decibels_above, largest, rate_ratio
from benchmark.leaderboard.publishing.pages import claim_blocks, result_blocks
from scipy import stats
from support import board, record, waterfall

from benchmark.statistics.standings import standings
from benchmark.store.records import Cost

TABLE = board()
NEEDS = np.random.default_rng(0).permutation(stats.norm.ppf((np.arange(8000) + 0.5) / 8000, 0.5, 0.8))
SHIFTS = {"base": 0, "near": 0.3, "far": 0.7, "lost": 3}
STANDINGS = standings(TABLE, [record(TABLE, name, waterfall(NEEDS, shift)) for name, shift in SHIFTS.items()])
find = STANDINGS[0].find


def judge(first, second, seeds=1, profile="quick", **limits):
    claim = Claim("", "", "", gap("made-up", first, second), seeds=seeds, **limits)
    return claim.judge(Evidence(STANDINGS, Setting("", profile), seeds))


@pytest.mark.parametrize("level", [0.1, 0.01])
def test_a_gap_is_found_at_any_level(level):
    estimate = decibels_above(find("far"), find("base"), level).estimate
    assert 0.55 < estimate.low < 0.7 < estimate.high < 0.85


def test_a_verdict_needs_the_whole_interval():
    assert judge("far", "base", least=0.5)[0] == "holds"
    assert judge("far", "base", most=0.5)[0] == "does not hold"
    assert judge("far", "base", least=0, most=0.5)[0] == "does not hold"
    assert judge("far", "base", most=0.7)[0] == "inconclusive"


def test_a_curve_that_misses_the_level_gives_only_a_bound():
    verdict, words = judge("lost", "base", least=1)
    assert (verdict, words.startswith("over 1.5"), words.endswith("not reached by lost")) == ("holds", True, True)
    assert judge("lost", "base", most=100)[0] == "inconclusive"
    assert judge("base", "lost", least=0)[0] == "does not hold"


def test_missing_records_and_too_few_seeds_give_no_verdict():
    assert judge("far", "absent", least=0) == ("not measured", "")
    assert judge("far", "base", least=0, profile="paper") == ("not measured", "")
    assert judge("far", "base", least=0, seeds=3) == ("not measured", "fewer than 3 training seeds")


def test_ratios_cover_the_truth_and_the_largest_is_named():
    ratios = {name: rate_ratio((find(name), 2), (find("base"), 2)) for name in ("near", "far")}
    worst = largest(ratios)
    assert worst.words.endswith(" (far)")
    assert worst.estimate.low < stats.norm.sf(0.8 / 0.8) / stats.norm.sf(1.5 / 0.8) < worst.estimate.high < 6.5


def test_a_point_that_a_row_lacks_is_not_measured():
    verdict = Claim("", "", "", rate("made-up", "far", 9), most=1).judge(Evidence(STANDINGS, Setting("", "quick")))
    assert verdict == ("not measured", "far lacks ebno_db = 9")


def test_the_papers_column_reads_its_backbones_rows_and_names_their_training():
    table = board("ofdm-umi-to-cdl", profile="standard")
    records = []
    for name, shift, source, target in (("no-transfer", 0.2, 20_000, 0), ("scratch-full", 0, 0, 3840)):
        made = record(table, name, waterfall(NEEDS, shift))
        cost = Cost(description="paper ResNet", parameters=9, source_frames=source, target_frames=target)
        entry = made.entry.model_copy(update={"label": f"{name}[backbone=paper]"})
        records.append(made.model_copy(update={"entry": entry, "cost": cost}))
    tally, claims, commands = claim_blocks(standings(table, records), receiver_paper.CLAIMS, receiver_paper.SETTINGS)
    assert tally.text == "Compact ResNet: not measured in 18. The paper's ResNet: holds in 1, not measured in 17."
    *_, paper, compact, ours = next(row for row in claims.rows if row[1].text.startswith("UMi to CDL"))
    assert ("does not need" in paper.text, compact.text, ours.text[:10]) == (True, "not measured", "holds: 0.2")
    assert ours.detail == (
        "paper ResNet. Pre-training: 20,000 grids for no-transfer; none for scratch-full. "
        "Target budget: none for no-transfer; 3,840 grids for scratch-full."
    )
    assert "--entry 'no-transfer[backbone=paper]' --entry 'scratch-full[backbone=paper]'" in commands.text


def test_claims_give_the_papers_figure_in_plain_words():
    claims = (*backscatter_paper.CLAIMS, *backscatter_paper.TIMING_CLAIMS, *receiver_paper.CLAIMS)
    assert all(claim.paper for claim in claims)
    words = " ".join(f"{each.statement} {each.quantity}" for each in (*claims, *flagships.RESULTS))
    assert re.findall(r"\b[Ll]ess\b|The same", words) == []


def test_timing_counts_once_and_our_own_results_get_no_verdict():
    timing = claim_blocks([], backscatter_paper.TIMING_CLAIMS, backscatter_paper.TIMING_SETTINGS)[0]
    assert timing.text == "Time on one CPU thread: not measured in 2."
    assert [claim for claim in backscatter_paper.CLAIMS if claim.quantity.endswith(", ms")] == []
    table = board("ofdm-cdl-c", profile="standard")
    rows = [record(table, name, waterfall(NEEDS, shift)) for name, shift in (("hybrid", 0.3), ("perfect-csi", 0))]
    results = result_blocks(standings(table, rows), flagships.RESULTS, flagships.SETTING)[0]
    assert re.fullmatch(r"0.\d\d dB \[.*\]", next(r[-1].text for r in results.rows if r[1].text == "hybrid, CDL-C"))
