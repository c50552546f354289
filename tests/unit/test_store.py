import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, board, command, counts, record, run

from benchmark.core.files import folder_name, safe_name
from benchmark.report.site import Site
from benchmark.store.folder import Store
from benchmark.store.records import Record
from benchmark.store.tally import Tally

errors_per_frame = st.lists(st.sampled_from([0, 0, 0, 1, 7, 4000]), max_size=300).map(lambda x: np.array(x, np.int64))


@given(errors_per_frame, st.integers(0, 300))
def test_counts_survive_text_cutting_and_joining(errors, cut):
    tally, cut = Tally.from_lines(Tally.of(errors).to_lines()), min(cut, len(errors))
    assert tally.dense().tolist() == errors.tolist()
    assert Tally.join([tally.between(0, cut), tally.between(cut, 10**6)]).dense().tolist() == errors.tolist()


def test_error_free_frames_take_no_room():
    assert Tally.of(np.array([0] * 10**6 + [3, 1, 0])).to_lines() == ["-1000000 3 1 -1"]


@given(st.text(), st.text())
def test_file_names_stay_in_their_folder_and_apart(first, second):
    assert {(Path("/a") / name(first)).resolve().parent for name in (safe_name, folder_name)} == {Path("/a")}
    assert (safe_name(first).lower() == safe_name(second).lower()) == (first == second)


def test_a_folder_of_format_1_opens_whole():
    """tests/format_1 stands for what users have stored. Never regenerate it."""
    shutil.copytree(ROOT / "tests" / "format_1", "old")
    store = Store(Path("old"))
    (standing,) = Site(store).standings
    assert not store.damaged
    errors = {score.series.label: [c.errors.sum() for c in score.series.counts["ber"]] for score in standing.scores}
    assert errors == {"lrt": [700, 68], "ed": [3193, 2489]}
    assert standing.scores[0].series.records[0].latency.median_seconds > 0


def folder(name, table, *records):
    store = Store(Path(name))
    store.save_board(table)
    for each in records:
        store.save(table, each)


def test_merging_counts_no_frame_twice():
    table, errors = board(), np.arange(300) % 3
    folder("a", table, record(table, "both", {0: errors[:100], 1: errors}), record(table, "first", {0: [1], 1: [0]}))
    folder("b", table, record(table, "both", {0: errors[:200], 1: errors[:50]}))
    assert command("leaderboard", "a", "b", "a", "--out", "c", "--no-figures").status == 0
    (standing,) = Site(Store(Path("c"))).standings
    assert [counts.frames for counts in standing.find("both").series.counts["ber"]] == [200, 300]
    assert standing.find("first")


@pytest.mark.parametrize(
    ("other", "code", "field"),
    [
        (board(identity={"seed": 1, "target.name": "made-up"}), "", "seed is 0 in a, and 1 in b"),
        (board(), "new", "source_hash"),
    ],
)
def test_incomparable_records_are_not_merged(other, code, field):
    folder("a", board(), record(board(), "one", {0: [1]}))
    folder("b", other, record(other, "one", {0: [1]}, source_hash=code))
    result = command("leaderboard", "a", "b", "--out", "c")
    assert (result.status, field in result.err, Path("c").exists()) == (2, True, False), result.err


def test_another_seed_takes_over_the_page_and_loses_no_record():
    first, second = board(), board(seed=1, identity={"seed": 1})
    folder("a", first, record(first, "old", {0: [1]}))
    folder("a", second, record(second, "new", {0: [1]}))
    store = Store(Path("a"))
    assert [series.label for series in Site(store).standings[0].series] == ["new"]
    assert [each.entry.label for each in store.records(first)] == ["old"]


@given(st.integers(1, 5), errors_per_frame, st.integers(0, 60))
def test_samples_of_several_blocks_survive_text_cutting_and_joining(blocks, flat, cut):
    errors = flat[: len(flat) // blocks * blocks].reshape(-1, blocks)
    tally, cut = Tally.from_lines(Tally.of(errors).to_lines(), blocks), min(cut, len(errors))
    assert tally.frames == len(errors)
    assert tally.between(cut, 10**6).dense().tolist() == errors[cut:].ravel().tolist()
    assert Tally.join([tally.between(0, cut), tally.between(cut, 10**6)]).dense().tolist() == errors.ravel().tolist()


def test_every_field_of_a_format_1_record_is_migrated():
    for path in (ROOT / "tests" / "format_1").rglob("quick-*/*.json"):
        old, new = json.loads(path.read_text()), Record.read(path).model_dump(mode="json")
        assert (old["entry"].pop("whole_frame"), new["entry"]["columns"]) == (False, {"Decides": "per symbol"})
        assert old["entry"].items() <= new["entry"].items()
        assert (new["entry"]["version"], new["entry"]["built_in"]) == ("1", True)
        assert [(p["x"], p["errors"]) for p in old["points"]] == [(p["x"], p["errors"]) for p in new["points"]]
        assert new["latency"] == old.pop("latency") | {"x": old["points"][1]["x"], "busy": False, "updates": None}
        assert new["cost"] == old.pop("cost") | {"shipped_weights": []}
        assert all(old[key] == new[key] for key in old.keys() - {"format", "checksum", "entry", "points"})


def test_a_run_and_a_merge_meet_the_records_of_format_1():
    shutil.copytree(ROOT / "tests" / "format_1", "old")
    shutil.copytree("old", "results")
    (former,) = Store(Path("old")).boards()
    settings = {"snr_db": former.settings["target.snr_db"], "max_frames": 16}
    new = counts(run("backscatter-qpsk", "svm", settings, latency=False))
    shutil.copytree("results", "only-new", ignore=shutil.ignore_patterns("lrt.json", "ed.json"))
    assert command("leaderboard", "old", "only-new", "--no-figures").status == 0
    for name in ("results", "old"):
        (standing,) = Site(Store(Path(name))).standings
        errors = {score.series.label: [c.errors.sum() for c in score.series.counts["ber"]] for score in standing.scores}
        assert errors == {"lrt": [700, 68], "ed": [3193, 2489], "svm": [row[3] for row in new]}


def test_merging_keeps_earlier_tables_and_never_puts_old_code_before_new():
    earlier, table = board(seed=1, identity={"seed": 1}), board()
    old, new = (record(table, "one", {0: [1] * size}, version=v, source_hash=v) for size, v in ((99, "1"), (5, "2")))
    folder("a", earlier, record(earlier, "hidden", {0: [1]}))
    folder("a", table, old)
    folder("b", table, new)
    for order in ("ab", "ba"):
        assert command("leaderboard", *order, "--out", order, "--no-figures").status == 0
        assert [each.entry.version for each in Store(Path(order)).records(table)] == ["2"]
        assert [each.entry.label for each in Store(Path(order)).records(earlier)] == ["hidden"]
        assert [Record.read(path).entry.version for path in Path(order).rglob("earlier/*.json")] == ["1"]
    folder("c", table, record(table, "one", {}, version="1", source_hash="new").model_copy(update={"status": "failed"}))
    assert "source_hash" in command("leaderboard", "c", "a").err
