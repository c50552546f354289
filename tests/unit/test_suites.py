"""Suites: finding their scenarios, and the overall score over their fixed lists."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, board, command, record, waterfall, write

import benchmark
from benchmark.evaluation.boards import board_of, suite_lists_of
from benchmark.report import markdown, task_page
from benchmark.report.site import Site
from benchmark.scenario.loading import built_in_scenarios, load_scenario, load_scenarios
from benchmark.statistics.overall import WORST_GAP_DB
from benchmark.store.folder import Store
from benchmark.store.records import Latency, Macs, SuiteLists

NEEDS = np.random.default_rng(0).normal(1, 0.8, 2000)  # the oracle needs 2 dB
XS = [0, 1, 2, 3, 4]
ONE, TWO = board("one", xs=XS, curves=[None]), board("two", xs=XS, curves=[None])


def save(table, rows, curve=None, oracle=0, folder="out"):
    """`rows` maps a label to its shift in dB, or to its status."""
    store = Store(Path(folder))
    store.save_board(table)
    for label, shift in (rows | ({} if oracle is None else {"oracle": oracle})).items():
        declared = {"access": "channel", "bound": label == "oracle"} if label in ("oracle", "lrt") else {}
        is_status = isinstance(shift, str)
        row = record(table, label, {} if is_status else waterfall(NEEDS, shift, table.xs), **declared)
        store.save(table, row.model_copy(update={"curve": curve, "status": shift if is_status else "complete"}))


def site_with_suite(*members):
    store = Store(Path("out"))
    suites = {"frontier": {table.scenario: table.definition for table in members}}
    store.save_suite_lists(SuiteLists(task="ofdm", profile="quick", suites=suites))
    return Site(store)


def scores(*members):
    (group,) = site_with_suite(*members).sections[0].groups
    assert group.suite == "frontier"
    return {result.series.label: result.score for result in group.overall}


def page(*members):
    sections = site_with_suite(*members).sections
    return markdown.render(task_page.page(sections[0], sections).blocks)


def test_a_suites_name_stands_for_its_scenarios():
    every = load_scenarios(built_in_scenarios())
    assert all(scenario.suite for scenario in every)
    assert [s.name for s in load_scenarios(["Papers", "ofdm-cdl-c"])] == [s.name for s in every if s.suite == "papers"]


def test_an_unknown_or_empty_suite_is_refused(monkeypatch):
    with pytest.raises(benchmark.BadInput, match="Did you mean 'papers'"):
        benchmark.run("paper")
    monkeypatch.setattr("benchmark.scenario.loading.built_in_suites", lambda: {"papers": []})
    with pytest.raises(benchmark.BadInput, match=r"no scenarios. Choose from: papers"):
        benchmark.run("drift")


def test_a_file_with_an_unknown_suite_is_refused():
    with pytest.raises(benchmark.BadInput, match=r"mine.toml: suite: .*frontier"):
        load_scenario(write("mine.toml", 'task = "ofdm"\nsuite = "hard"'))


def test_a_list_has_every_scenario_with_an_snr_axis_and_no_other():
    papers = {task: suite_lists_of(task, "quick").suites["papers"] for task in ("backscatter", "ofdm")}
    assert set(papers["backscatter"]) == {f"backscatter-{n}" for n in ("qpsk", "gaussian", "rician", "rician-gaussian")}
    assert "ofdm-target-budget" in papers["ofdm"]


@pytest.mark.parametrize(
    ("change", "counts"),
    [({}, True), ({"max_frames": 64}, True), ({"antennas": 4}, False), ({"snr_db": [4]}, False), ({"ber": 0.1}, False)],
)
def test_a_changed_scenario_is_not_the_listed_one(change, counts):
    listed = suite_lists_of("backscatter", "quick").suites["papers"]["backscatter-qpsk"]
    assert (
        board_of(load_scenario("backscatter-qpsk", overrides=change), 3, "test", None).definition == listed
    ) == counts


def test_show_says_whether_a_scenario_counts():
    assert "It counts in the score of the suite papers" in command("show", "backscatter-qpsk").out
    assert "its axis is no SNR" in command("show", "backscatter-zeta").out
    shutil.copy(built_in_scenarios()["backscatter-qpsk"], "mine.toml")
    assert "only unchanged built-in scenarios count" in command("show", "mine.toml").out


def test_every_entry_that_was_run_has_a_score_and_no_other():
    others = {"missed": 3, "unsupported": "unsupported", "failed": "failed", "unfinished": "unfinished"}
    save(ONE, dict.fromkeys([*others, "good", "absent", "lrt"], 0.5))
    save(TWO, others | {"good": 1, "lrt": 0})
    found = scores(ONE, TWO)
    assert list(found) == ["good", "missed", "failed", "unsupported", "lrt", "absent", "unfinished"]
    assert found["good"].low < 0.75 < found["good"].high < 0.85
    assert found["missed"] == found["unsupported"] == found["failed"]
    assert found["missed"].low < (0.5 + WORST_GAP_DB) / 2 < found["missed"].high < found["missed"].low + 0.2
    assert found["absent"] is found["unfinished"] is None


def test_leaving_out_the_large_scenario_makes_no_entry_look_cheap():
    store = Store(Path("out"))
    for table, size, narrow in ((ONE, 1, 0.5), (TWO, 30, "unsupported")):
        save(table, {"wide": 0.5, "narrow": narrow})
        latency = Latency(
            hardware="a core", median_seconds=1, p95_seconds=1, frames_per_second=1 / size, adapt_seconds=0
        )
        cost = {"macs": Macs(per_frame=size, kind="counted"), "latency": latency}
        for row in store.records(table):
            row.model_copy(update=cost).write(store.path(table, row))
    (group,) = site_with_suite(ONE, TWO).sections[0].groups
    wide, narrow = group.overall
    assert (wide.macs.per_frame, wide.seconds_per_frame) == (30, {"a core": pytest.approx(15.5)})
    assert (narrow.macs, narrow.seconds_per_frame) == (None, {})


def test_missing_the_target_never_beats_reaching_it():
    wide = board("wide", xs=list(range(20)), curves=[None])
    save(wide, {"a-miss": 30, "far": 14})
    found = scores(wide)
    assert [(label, score.value) for label, score in found.items()] == [("far", WORST_GAP_DB), ("a-miss", WORST_GAP_DB)]


def test_a_narrow_miss_widens_the_interval():
    save(ONE, {"edge": 4 - np.quantile(NEEDS, 0.899)})
    edge = scores(ONE)["edge"]
    assert edge.low < 2.1
    assert edge.value == edge.high == WORST_GAP_DB


def test_a_scenario_with_several_curves_counts_once_and_needs_them_all():
    curves = board("curves", xs=XS, curves=[1.0, 2.0, 3.0], curve_key="target_percent")
    save(ONE, {"a": 0, "b": 0})
    for curve in (1.0, 2.0):
        save(curves, {"a": 1, "b": 1}, curve)
    assert "Not run: curves." in page(ONE, curves)
    save(curves, {"a": 1}, 3.0)
    found = scores(ONE, curves)
    assert (found["a"].value, found["b"]) == (pytest.approx(0.5, abs=0.03), None)


@pytest.mark.parametrize(("oracle", "entry", "gap"), [(-3, -1, 1), (3, 4, WORST_GAP_DB)])
def test_a_bound_that_does_not_cross_still_counts_and_the_page_says_so(oracle, entry, gap):
    save(ONE, {"a": entry}, oracle=oracle)
    assert scores(ONE)["a"].value == pytest.approx(gap, abs=0.1)
    assert "On one the bound does not cross the target" in page(ONE)


def test_a_row_that_lacks_points_has_no_score_and_changes_no_other():
    save(ONE, {"whole": 1.5})
    before = scores(ONE)["whole"]
    Store(Path("out")).save(ONE, record(ONE, "short", waterfall(NEEDS, 0, XS[:3])))
    assert scores(ONE) == {"whole": before, "short": None}


def test_a_partial_folder_says_what_it_lacks_and_labels_its_own_mean():
    absent, changed, unbounded = (board(name, xs=XS, curves=[None]) for name in ("absent", "changed", "unbounded"))
    for table in (ONE, TWO, changed.model_copy(update={"goal": 0.2})):
        save(table, {"a": 1})
    save(unbounded, {"a": 1}, oracle=None)
    text = page(ONE, TWO, absent, changed, unbounded)
    assert re.findall("## (.*)", text)[:2] == ["No whole suite", "Suite frontier has no score yet"]
    assert re.search(r"lacks 3\. Not run: absent\. Run last with .*: changed\. Without the bound.*: unbounded\.", text)
    assert "benchmark run --scenario frontier\n" in text
    assert "It is the mean gap to oracle over changed, one, two." in text


def test_a_users_scenario_stays_out_of_the_suite_that_it_names():
    save(ONE, {"a": 1})
    save(board("mine", suite="frontier", xs=XS), {"a": "failed"})
    assert scores(ONE)["a"].value == pytest.approx(1, abs=0.1)
    assert "frontier<br><sub>not in its score" in page(ONE)


def test_merged_folders_make_a_whole_suite():
    save(ONE, {"a": 1})
    site_with_suite(ONE, TWO)
    save(TWO, {"a": 1}, folder="other")
    assert command("leaderboard", "other", "out", "--out", "both", "--no-figures").status == 0
    assert "## Suite frontier\n" in Path("both/ofdm-quick.md").read_text()


def test_a_folder_without_suites_keeps_its_bound():
    shutil.copytree(ROOT / "tests" / "format_1", "old")
    assert command("leaderboard", "old", "--no-figures").status == 0
    assert Site(Store(Path("old"))).standings[0].bound.series.label == "lrt"
    assert "Suite" not in Path("old/backscatter-quick.md").read_text()
