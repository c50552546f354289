"""Whole runs, on worker processes."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import SMALL, command, counts, detector, process, run, score, write

from benchmark import BadInput
from benchmark.report.results import COLUMNS

pytestmark = pytest.mark.usefixtures("no_figures")


def calls():
    """The batches that the helper has noted since the last look."""
    file = Path("calls.txt")
    count = len(file.read_text()) if file.exists() else 0
    file.unlink(missing_ok=True)
    return count


def test_a_file_outside_the_checkout_runs_is_cached_and_reruns_when_edited():
    arguments = [
        "run",
        "--scenario",
        "backscatter-qpsk",
        "--entry",
        "my_idea.py",
        "--entry",
        "lrt",
        "--set",
        "snr_db=4,10",
        "--set",
        "max_frames=48",
        "--no-published",
        "--no-latency",  # on a busy machine every run would time the entries again
    ]
    detector("my_idea.py", 'print("chatter")\nimport helper\nhelper.note()\nreturn llr')
    write("helper.py", 'def note():\n    open("calls" + ".txt", "a").write("x")\n')
    first = process(*arguments)
    assert (first.returncode, "my-idea" in first.stdout) == (0, True), first.stderr
    assert calls()
    table = pd.read_csv("results/backscatter-qpsk/results.csv")
    assert list(table.columns) == COLUMNS
    assert set(table.entry) == {"my-idea", "lrt"}
    assert "backscatter-qpsk/README.md" in Path("results/README.md").read_text()
    before = {path: path.stat().st_mtime_ns for path in Path("results").rglob("*.json") if path.name != "quick.json"}

    assert command(*arguments).status == 0
    assert calls() == 2  # the first batch of each point is replayed
    assert before == {path: path.stat().st_mtime_ns for path in before}

    write("helper.py", 'def note():\n    open("calls" + ".txt", "a").write("y")\n')
    assert command(*arguments).status == 0
    assert calls()
    Path("my_idea.py").write_text(Path("my_idea.py").read_text().replace("return llr", "return -llr"))
    assert command(*arguments).status == 0
    flipped = pd.read_csv("results/backscatter-qpsk/results.csv").query("entry == 'my-idea'").ber
    assert flipped.tolist() == pytest.approx((1 - table.query("entry == 'my-idea'").ber).tolist())


def test_counts_do_not_depend_on_workers_order_or_topping_up(monkeypatch):
    entries = ["ls", "perfect-csi", "no-transfer", "lmmse-adapted"]
    settings = {"ebno_db": [-2, -1.5, 2, 2.5, 6], "source_frames": 64, "min_frames": 64, "block_errors": 20}
    alone = run("ofdm-cdl-c", entries, settings | {"max_frames": 300}, workers=1, out="one")
    assert len(set(alone.frames)) > 2
    monkeypatch.setenv("BENCHMARK_CACHE", "other")
    run("ofdm-cdl-c", entries[::-1], settings | {"max_frames": 100}, workers=2, out="two")
    assert counts(run("ofdm-cdl-c", entries[::-1], settings | {"max_frames": 300}, workers=2, out="two")) == counts(
        alone
    )


def test_points_above_an_error_free_one_get_only_min_frames():
    table = score(
        "backscatter-qpsk", "lrt", {"snr_db": [0, 30, 40, 50], "min_frames": 32, "max_frames": 160, "block_errors": 60}
    )
    assert table.frames.tolist() == [64, 160, 32, 32]


def test_they_go_on_if_errors_appear():
    overloaded = detector("overloaded.py", "return llr if frames.data_samples.diff().abs().amin() > 1e-6 else 0 * llr")
    settings = {"ambient": "carrier", "zeta_db": 0, "snr_db": [30, 100], "min_frames": 16, "max_frames": 64}
    table = score("backscatter-qpsk", overloaded, settings)
    assert (table.frames.tolist(), table.block_errors.iloc[0] == 0) == ([64, 64], True)


def test_a_slow_entry_stops_at_its_own_limit_and_the_board_says_so():
    slow = detector("slow.py", "return llr", "NearestEnergy.frame_share = 0.25")
    table = run("backscatter-qpsk", [slow, "lrt"], {"snr_db": [4], "min_frames": 8, "max_frames": 80})
    assert dict(zip(table.entry, table.frames, strict=True)) == {"slow": 20, "lrt": 80}
    assert "limit 20 frames" in Path("results/backscatter-qpsk/README.md").read_text()


def test_broken_entries_get_their_own_traceback_and_no_score():
    broken = {
        "raises": ("return 1 / 0", ['raises.py", line 13, in detect', "ZeroDivisionError"]),
        "shape": ("return llr.T", ["shape [240, 16]", "[16, 240]"]),
        "nan": ("return llr * float('nan')", ["NaN"]),
        "forgets": ("pass", ["returned NoneType"]),
        "typo": ("return llr +", ["SyntaxError", "line 13"]),
    }
    entries = [word for name, (code, _) in broken.items() for word in ("--entry", detector(f"{name}.py", code))]
    result = command(
        "run", "--scenario", "backscatter-qpsk", *entries, "--entry", "lrt", "--set", "max_frames=16", "--no-published"
    )
    assert result.status == 1
    assert all(word in result.err for _, words in broken.values() for word in words), result.err
    assert "benchmark/e" not in result.err
    assert set(pd.read_csv("results/backscatter-qpsk/results.csv").entry) == {"lrt"}
    assert Path("results/backscatter-qpsk/README.md").read_text().count("failed: ") == len(broken)


def test_an_entry_that_cannot_run_a_scenario_is_marked_and_is_no_failure():
    settings = {"target.antennas": 4, "source_frames": 2, "snr_db": [10], "max_frames": 2}
    table = run("backscatter-qpsk", ["cmnet-frozen", "cmnet-dtl"], settings)
    assert (set(table.entry), table.attrs["failed"]) == ({"cmnet-dtl"}, {})
    assert (
        "not supported: its dense layers are for 8 antennas, not 4"
        in Path("results/backscatter-qpsk/README.md").read_text()
    )


def test_helpers_of_the_same_name_do_not_mix_and_numpy_results_count():
    for folder, sign in (("first", 1), ("second", -1)):
        write(f"{folder}/helper.py", f"SIGN = {sign}")
        detector(
            f"{folder}/{folder}.py",
            "import helper\nfrom . import helper as same\nreturn helper.SIGN * abs(same.SIGN) * llr.numpy()",
        )
    ber = score("backscatter-qpsk", ["first/first.py", "second/second.py"], SMALL).groupby("entry").ber.mean()
    assert ber["first"] == pytest.approx(1 - ber["second"])
    assert ber["first"] < 0.4


def test_a_weights_file_beside_the_entry_is_part_of_its_identity():
    entry = detector(
        "weighted.py",
        'from pathlib import Path\nreturn llr * int(Path(__file__).with_name("sign.safetensors").read_text())',
    )
    rates = []
    for sign in ("+1", "-1"):
        write("sign.safetensors", sign)
        rates.append(run("backscatter-qpsk", entry, SMALL).ber.mean())
    assert sum(rates) == pytest.approx(1)


def test_a_grid_of_parameters_on_validation_frames_leaves_the_board_alone():
    table = run("backscatter-qpsk", "svm[penalty=0.03|100]", SMALL, split="validation")
    assert set(table.entry) == {"svm[penalty=0.03]", "svm[penalty=100]"}
    assert [path.name for path in Path("results").iterdir()] == ["_validation"]
    on_test = score("backscatter-qpsk", "svm", SMALL).bit_errors.tolist()
    assert table[table.entry == "svm[penalty=0.03]"].bit_errors.tolist() != on_test


def test_a_subclass_of_a_built_in_entry_over_training_seeds():
    write("ablation.py", "from benchmark.detectors.protonet import Protonet\nclass Ablation(Protonet):\n    pass")
    table = run("backscatter-qpsk", ["ablation.py[epochs=1]", "lrt"], SMALL | {"source_frames": 4}, training_seeds=2)
    assert (table.bits / table.frames).tolist() == [240, 240, 480, 480]
    assert "2 training seeds" in Path("results/backscatter-qpsk/README.md").read_text()
    first, second = (pd.read_csv(path) for path in Path("results").rglob("*.losses.csv"))
    assert list(first.columns) == ["fit", "step", "loss"]
    assert first.loss.tolist() != second.loss.tolist()


def test_debug_reaches_a_breakpoint_and_stores_nothing():
    detector("stops.py", "breakpoint()\nreturn llr")
    arguments = ["--scenario", "backscatter-qpsk", "--entry", "stops.py", "--set", "max_frames=16", "--debug"]
    result = process("run", *arguments, input="p list(llr.shape)\nquit\n")
    assert "[16, 240]" in result.stdout
    assert not Path("results").exists()


def install(monkeypatch, entries):
    """As a package with entry points would be."""
    write("site/plug-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: plug\nVersion: 1")
    lines = "".join(f"{name} = {module}\n" for name, module in entries.items())
    write("site/plug-1.dist-info/entry_points.txt", f"[mismatch_bench.entries]\n{lines}")
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path("site").resolve())])


def test_installed_entries_run_and_a_broken_one_does_not_break_list(monkeypatch):
    detector("site/plug_good.py", "return llr", "\nNearestEnergy.author = 'A lab'")
    write("site/plug_bad.py", "import no_such_module")
    write("site/plug_worse.py", "import os; os._exit(3)")
    install(monkeypatch, {"good": "plug_good", "bad": "plug_bad", "worse": "plug_worse"})
    listed = command("list")
    assert listed.status == 0
    assert all(
        words in " ".join(listed.out.split())
        for words in ("Nearest pilot energy", "no_such_module", "status 3", "ofdm-cdl-c")
    )
    assert len(run("backscatter-qpsk", "good", SMALL)) == 2
    assert json.loads(next(Path("results").rglob("good.json")).read_text())["entry"]["author"] == "A lab"


def test_parameters_choose_among_namesakes():
    result = command("check", "no-transfer[backbone=compact]")
    assert (result.status, result.out.splitlines()[0]) == (0, "no-transfer[backbone=compact]: no mistakes found")
    both, settings = ["ofdm-cdl-c", "pusch-umi"], {"max_frames": 1, "source_frames": 4}
    assert set(score(both, "no-transfer[backbone=compact]", settings, latency=False).scenario) == {"ofdm-cdl-c"}
    with pytest.raises(BadInput, match="unknown parameter 'backbones'"):
        score(both, "no-transfer[backbones=compact]", settings)


def test_a_name_clash_is_an_error(monkeypatch):
    with pytest.raises(BadInput, match="the name 'svm' is taken"):
        run("backscatter-qpsk", detector("svm.py"))
    install(monkeypatch, {"lrt": "plug"})
    with pytest.raises(BadInput, match="the name 'lrt' is taken"):
        run("backscatter-qpsk", debug=True)


def test_a_run_prints_a_suites_score_only_while_its_scenarios_are_whole_and_unchanged():
    options = ["--entry", "oracle", "--entry", "pilot-lrt", "--set", "max_frames=32", "--workers", 1]
    options += ["--no-published", "--no-latency"]
    pair = ["--scenario", "backscatter-qpsk", "--scenario", "backscatter-gaussian"]
    rest = ["--scenario", "backscatter-rician", "--scenario", "backscatter-rician-gaussian"]
    assert "Not run: backscatter-rician, backscatter-rician-gaussian." in command("run", *pair, *options).out
    assert "mean gap to oracle over all of the suite's scenarios" in command("run", *rest, *options).out
    assert "Suite papers has no score yet" in command("run", *pair, *options, "--set", "target.antennas=4").out


def test_a_command_that_has_loaded_triton_ends_silently():
    pytest.importorskip("triton")
    code = "import triton; from benchmark.cli import main; main()"
    assert subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, check=True).stderr == b""
