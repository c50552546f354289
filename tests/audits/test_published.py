"""Reads the published board as a referee would."""

import itertools

from benchmark.leaderboard.publishing.manifest import DOUBLE_TDL, FOLDER, HEADLINE_SCENARIOS, RUNS
from benchmark.leaderboard.publishing.pages import pages
from page_links import dead_links

from benchmark.api.notebook import load_entrant
from benchmark.evaluation.boards import board_of
from benchmark.plugins.registry import built_in_entries, select_entries
from benchmark.scenario.loading import load_scenarios

NARROW = {"oracle", "lrt", "ed", "svm", "semi-blind", "perfect-csi", "ls", "lmmse", "hybrid"}
# docs/built-in-entries.md gives the reason for each of these. None is a bound.
RISING = {
    ("backscatter-adc", "lrt"),
    ("backscatter-adc", "ed"),
    ("backscatter-interferer", "ed"),
    ("ofdm-interferer", "lmmse-adapted"),
}
AT_CHANCE = {"cmnet-frozen"}
WITHOUT_A_NEW_OUTPUT_LAYER = {("ofdm-qpsk-to-16qam", "no-transfer"), ("ofdm-qpsk-to-64qam", "no-transfer")}


def scored(site):
    """Outside the frontier, whose scenarios are made to defeat entries."""
    return [(s, score) for s in site.standings if s.board.suite != "frontier" for score in s.scores]


def test_pages_and_verdicts_follow_from_the_records(site):
    assert site.outdated() == []
    assert [path for path, text in pages(site.standings).items() if path.read_text("utf-8") != text] == []


def test_the_board_has_all_that_the_manifest_runs_on_the_tables_that_a_users_run_meets(site):
    for run in (run for run in RUNS if run.device == "cpu"):
        for scenario in load_scenarios(run.scenarios, run.profile):
            table = board_of(scenario, 0, "test", None).table
            curves = [s for s in site.standings if (s.board.scenario, s.board.table) == (scenario.name, table)]
            assert [standing.curve for standing in curves] == scenario.curves, scenario.name
            wanted = {spec.label for spec in select_entries(run.entries_of(scenario.task.name))}
            for standing in [s for s in curves if not run.target_percent or s.curve in run.target_percent]:
                seeds = {series.label: len(series.records) for series in standing.series}
                assert [label for label in wanted if seeds.get(label, 0) < run.training_seeds] == [], scenario.name
    assert {series.problem.status for standing in site.standings for series in standing.unscored} <= {"unsupported"}


def test_every_row_is_of_its_entrys_present_version(site):
    now = {(spec.task, spec.name): load_entrant(spec).declaration.version for spec in built_in_entries()}
    records = [record for standing in site.standings for series in standing.series for record in series.records]
    assert {((r.entry.task, r.entry.name), r.entry.version) for r in records} == set(now.items())
    assert {(record.origin, record.entry.built_in) for record in records} == {("published", True)}


def test_headline_intervals_are_narrow(site):
    widths = {
        (standing.board.scenario, score.series.label): max(snr.high - snr.value, snr.value - snr.low)
        for standing, score in scored(site)
        if standing.board.scenario in HEADLINE_SCENARIOS and standing.board.profile == "standard"
        if score.snr and (snr := score.snr.estimate) and score.series.label in NARROW
    }
    assert {label for _, label in widths} == NARROW
    assert {key: width for key, width in widths.items() if width > 0.15} == {}


def test_no_curve_rises(site):
    rising = {
        (standing.board.scenario, score.series.label)
        for standing, score in scored(site)
        for lower, higher in itertools.combinations(score.series.rates[standing.board.metric], 2)
        if standing.board.axis_is_snr and higher.low > lower.high
    }
    assert rising <= RISING


def test_no_learned_entry_is_stuck(site):
    stuck = {
        (standing.board.scenario, score.series.label)
        for standing, score in scored(site)
        if score.series.records[0].cost.parameters and score.series.label not in AT_CHANCE
        if min(rate.value for rate in score.series.rates[standing.board.metric]) > 0.45
    }
    assert stuck <= WITHOUT_A_NEW_OUTPUT_LAYER


def test_the_board_is_small():
    files = [path for path in FOLDER.rglob("*") if path.is_file() and ".drawings" not in path.parts]
    files = [path for path in files if not path.name.endswith(".losses.csv")]  # git ignores both
    assert 1e6 < sum(path.stat().st_size for path in files) < 40e6


def test_the_pages_link_only_to_files_that_are_there():
    assert dead_links(FOLDER, more_than=300) == []


def test_the_pusch_references_match_nvidias_curves_and_our_receivers_beat_their_networks(site):
    """The SNRs for BLER 0.1 of Wiesmayr, Cammerer and others, from the results in their repository."""
    perfect_k_best, large_network, real_time_network, least_squares = 4.04, 4.59, 5.27, 6.51
    (standing,) = (s for s in site.standings if (s.board.scenario, s.board.profile) == (DOUBLE_TDL, "standard"))
    needed = {score.series.label: score.snr.value for score in standing.scores}
    assert abs(needed["ls-lmmse"] - least_squares) < 0.1
    assert abs(needed["perfect-ml"] - perfect_k_best) < 0.15
    assert needed["hybrid"] < (perfect_k_best + large_network) / 2
    assert needed["hybrid-idd"] < perfect_k_best
    assert needed["no-transfer"] < real_time_network
