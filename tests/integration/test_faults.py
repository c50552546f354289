"""Whatever happens to a run, the same command ends with the counts of an undisturbed one."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

import pandas as pd
import psutil
import pytest
from support import COMMAND, SMALL, command, counts, detector, process, run, write

import benchmark
from benchmark import BadInput

pytestmark = pytest.mark.usefixtures("no_figures")
# `KILLS=20 pytest tests/integration/test_faults.py -k sigkill` is the long version.
KILLS = int(os.environ.get("KILLS", "2"))
LEARNER = """
import time
import torch
from benchmark import Detector, fit

def pause(stage):
    with open("stages" + ".log", "a") as log:
        log.write(stage)
    time.sleep(0.02)

def loss(network, frames):
    pause("t")
    return torch.nn.functional.mse_loss(network(frames.data_samples.abs().mean(3))[..., 0], 2 * frames.data_bits - 1)

def learn(network, source, steps):
    fit(network, loss, source.batches(2, frames=2 * steps), 1e-2)
    fit(network, loss, source.batches(2, frames=8), 1e-3)

class Learner(Detector):
    def pretrain(self, source):
        layers = torch.nn.Linear(8, 8), torch.nn.Dropout(), torch.nn.Linear(8, 1)
        self.network = source.train(torch.nn.Sequential(*layers), learn, steps=STEPS)

    def detect(self, frames):
        pause("s")
        return self.network(frames.data_samples.abs().mean(3))[..., 0]
""".replace("STEPS", str(25 * KILLS))


def arguments(out):
    frames = 16 * 25 * KILLS
    settings = ["symbols_per_frame=20", "snr_db=0,10", f"min_frames={frames}", f"max_frames={frames}"]
    return [
        "run",
        "--scenario",
        "backscatter-qpsk",
        "--entry",
        "learner.py",
        "--entry",
        "lrt",
        "--out",
        out,
        "--workers",
        "2",
        "--no-latency",
        *(f"--set={each}" for each in settings),
    ]


def start(out):
    write("learner.py", LEARNER)
    environment = os.environ | {"BENCHMARK_CACHE": "cache", "BENCHMARK_SAVE_SECONDS": "0.05"}
    return subprocess.Popen(
        [*COMMAND, *arguments(out)],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(out):
    """The same command, in this process, whose workers start at once."""
    write("learner.py", LEARNER)
    with mock.patch.dict(os.environ, BENCHMARK_CACHE="cache"):
        result = command(*arguments(out))
    assert result.status == 0, result.err
    return counts(pd.read_csv(f"{out}/backscatter-qpsk/results.csv"))


def work(stage):
    return Path("stages.log").read_text().count(stage) if Path("stages.log").exists() else 0


def wait_for(condition, running):
    deadline = time.monotonic() + 120
    while not condition():
        assert running.poll() is None, running.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def assert_all_end(workers):
    deadline = time.monotonic() + 30
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.01)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("undisturbed")):
        return finish("out"), work("t"), work("s")


def test_sigkill_in_training_and_in_scoring(undisturbed):
    expected, steps, batches = undisturbed
    chooser = random.Random(0)
    for kill in range(KILLS):
        stage = "t" if kill < KILLS / 2 else "s"
        moment = work(stage) + chooser.randint(25, 45)
        with start("out") as running:
            wait_for(lambda stage=stage, moment=moment: work(stage) >= moment, running)
            time.sleep(chooser.uniform(0, 0.02))
            workers = psutil.Process(running.pid).children(recursive=True)
            os.killpg(running.pid, signal.SIGKILL) if kill % 2 else running.kill()
        assert_all_end(workers)
    assert finish("out") == expected
    # It went on from where it was, and did not start again.
    assert work("t") < steps + 10 * KILLS
    assert work("s") < batches + 20 * KILLS


def test_interruptions_leave_no_worker_and_can_be_resumed(undisturbed):
    def interrupt(running, send):
        workers = psutil.Process(running.pid).children(recursive=True)
        send()
        _, errors = running.communicate(timeout=60)
        assert (running.returncode, "Interrupted" in errors, "Traceback" in errors) == (130, True, False), errors
        assert not any(worker.is_running() for worker in workers)

    with start("out") as running:
        wait_for(lambda: work("t") > 15, running)
        interrupt(running, lambda: os.killpg(running.pid, signal.SIGINT))
    with start("out") as running:
        wait_for(lambda: work("s") > 20, running)
        interrupt(running, running.terminate)
    assert finish("out") == undisturbed[0]


def test_a_killed_worker_is_replaced(undisturbed):
    with start("out") as running:
        wait_for(lambda: work("t") > 20, running)
        for worker in psutil.Process(running.pid).children(recursive=True):
            worker.kill()
        _, errors = running.communicate(timeout=300)
    assert running.returncode == 0, errors
    assert counts(pd.read_csv("out/backscatter-qpsk/results.csv")) == undisturbed[0]


def test_two_runs_share_a_folder_and_a_cache(undisturbed):
    with start("out") as other:
        wait_for(lambda: work("t") > 0, other)
        assert finish("out") == undisturbed[0]
        assert other.wait(timeout=300) == 0
    assert counts(pd.read_csv("out/backscatter-qpsk/results.csv")) == undisturbed[0]
    assert work("t") - undisturbed[1] in (0, 1)  # the run that finds the weights checks them with one step


def test_a_full_disk_stops_the_run_and_damages_nothing():
    import resource

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    asked = [
        "run",
        "--scenario",
        "backscatter-qpsk",
        "--entry",
        detector("a.py"),
        "--set",
        "snr_db=0,4",
        "--no-published",
        "--no-latency",  # on a busy machine it warns
    ]
    result = process(*asked, preexec_fn=little_room, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert (result.returncode, "is kept" in result.stderr, "Traceback" in result.stderr) == (3, True, False), (
        result.stderr
    )
    assert not list(Path("results").rglob("*.partial"))
    again = command(*asked)
    assert (again.status, again.err) == (0, "")
    expected = run("backscatter-qpsk", "a.py", {"snr_db": [0, 4]}, debug=True)
    assert counts(pd.read_csv("results/backscatter-qpsk/results.csv")) == counts(expected)


def test_entries_that_hang_exit_crash_or_exhaust_memory_fail_alone():
    faults = {
        "hangs": ("import time; time.sleep(1e6)", "no sign of life"),
        "exits": ("import sys; sys.exit(0)", "SystemExit"),
        "dies": ("import os; os._exit(7)", "status 7"),
        "segfaults": ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
        "hoards": ("import time; hoard = [b'x' * 10**8 for _ in range(15)]; time.sleep(1e6)", "GB of memory"),
    }
    entries = [detector(f"{name}.py", code) for name, (code, _) in faults.items()]
    table = run("backscatter-qpsk", [*entries, detector("sound.py")], SMALL, workers=2, timeout=10, memory_gb=1.2)
    assert counts(table) == counts(run("backscatter-qpsk", "sound.py", SMALL, debug=True))
    failed = table.attrs["failed"]["backscatter-qpsk"]
    assert {name: words in failed[name] for name, (_, words) in faults.items()} == dict.fromkeys(faults, True), failed


def test_a_damaged_record_is_named_and_recomputed_and_a_newer_one_is_refused(capsys):
    expected = counts(run("backscatter-qpsk", "lrt", SMALL))
    path = next(Path("results").rglob("lrt.json"))
    whole = path.read_text()
    edited = json.loads(whole)
    edited["points"][0]["errors"] = ["-48"]
    for damaged in (whole[:500], json.dumps(edited)):
        path.write_text(damaged)
        assert counts(run("backscatter-qpsk", "lrt", SMALL)) == expected
        assert f"{path} is damaged" in capsys.readouterr().err
        assert path.with_suffix(".damaged").read_text() == damaged
    path.write_text(whole.replace('"format": 2', '"format": 3'))
    with pytest.raises(BadInput, match="Upgrade mismatch-bench"):
        run("backscatter-qpsk", "lrt", SMALL)
    assert '"format": 3' in path.read_text()


@pytest.mark.parametrize(
    "name", ["README.md", "index.html", "backscatter-qpsk/results.csv", "backscatter-qpsk/quick.png"]
)
def test_the_users_own_files_are_never_overwritten(name):
    own = write(f"mine/{name}", "my own work")
    result = command("run", "--scenario", "backscatter-qpsk", "--entry", "lrt", "--out", "mine")
    assert (result.status, name in result.err, own.read_text()) == (2, True, "my own work")


def test_cache_shows_and_clears_only_its_own_files(monkeypatch):
    monkeypatch.setenv("BENCHMARK_CACHE", "cache")
    own = write("cache/weights/mine.safetensors", "my own work")
    benchmark.train("protonet", "backscatter-qpsk", set={"source_frames": 1})
    assert "learn_episodes on backscatter" in command("cache").out
    assert "Removed 1 files" in command("cache", "--clear").out
    assert list(own.parent.glob("*.safetensors")) == [own]
