import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, board, command, record

from benchmark.core.files import folder_name, safe_name
from benchmark.report.site import Site
from benchmark.store.folder import Store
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
