"""The tutorial's commands and the docs' code, from an installed package."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, command, score, write

import benchmark
from benchmark.plugins.tasks import TASKS
from benchmark.store.folder import Store

DOCS = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_INSTALLED = (".*", "__pycache__", "*.egg-info", "build", "results", "tests", "docs")
PUBLISHED = ("backscatter-qpsk", "ofdm-cdl-c", "pusch-umi")  # the records of the others would only take time
NOTEBOOK = """
import json, shlex, sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
import benchmark, benchmark.cli

def command(line):
    sys.argv = shlex.split(line)
    try:
        benchmark.cli.main()
    except SystemExit as stop:
        assert not stop.code, line

cells, package = json.loads(sys.argv[1]), sys.argv[2]
assert benchmark.__path__ == [package]
shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}), ipython_dir="..")
shell.user_ns["command"] = command
for cell in cells:
    shell.run_cell(cell, store_history=True).raise_error()
"""
# The tutorial has run the backscatter task. For the others, one point at which all frames fail is cheapest.
SHIPPED = """
assert benchmark.run("backscatter-qpsk", "protonet", set={"snr_db": [0]}, latency=False, out="shipped").ber[0] < 0.4
assert "shipped weights" in open("shipped/backscatter-qpsk/README.md").read()
for scenario, name in {"ofdm-cdl-c": "no-transfer[backbone=paper]", "pusch-umi": "no-transfer"}.items():
    entry, frames = benchmark.train(name, scenario), benchmark.frames(scenario, 2, snr_db=10)
    assert "shipped weights" in entry.describe()
    assert ((benchmark.llrs(entry, frames) > 0) != frames.bits).float().mean() < 0.1
benchmark.run("ofdm-cdl-c", "ls", set={"ebno_db": [-2.5]}, latency=False)
benchmark.run("pusch-umi", "no-transfer", set={"snr_db": [2]}, latency=False)
"""


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def call(*arguments, **options):
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def left_out(folder, names):
    if Path(folder) == ROOT / "leaderboard":
        return set(names) - {"__init__.py", "weights", *PUBLISHED}
    return shutil.ignore_patterns(*NOT_INSTALLED)(folder, names)


def install(folder):
    """A new environment with the wheel that pip makes from a git URL. It borrows the libraries of this one."""
    checkout, pip = folder / "checkout", [folder / "env/bin/python", "-m", "pip"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    shutil.copytree(ROOT, checkout, ignore=left_out)
    shutil.copy(ROOT / ".gitignore", checkout)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "core.compression=0"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
        call(*git, *arguments, cwd=checkout)
    venv.create(folder / "env", symlinks=True)
    site = next((folder / "env").glob("lib/*/site-packages"))
    (site / "libraries.pth").write_text("\n".join(path for path in sys.path if Path(path).name == "site-packages"))
    call(*pip, "wheel", *offline, "--wheel-dir", folder, f"git+{checkout.as_uri()}")
    call(*pip, "install", *offline, "--ignore-installed", "--no-compile", *folder.glob("*.whl"))
    shutil.rmtree(checkout)
    lend_compiled_loops(site / "benchmark")
    return site / "benchmark"


def lend_compiled_loops(package):
    """Numba takes its cache for valid if the source has the same size and time. Compiling would double the test."""
    for index in (ROOT / "benchmark").rglob("__pycache__/*.nbi"):
        source = index.parent.with_name(f"{index.name.partition('.')[0]}.py")
        if source.exists():
            installed = package / source.relative_to(ROOT / "benchmark")
            shutil.copystat(source, installed)
            installed.with_name("__pycache__").mkdir(exist_ok=True)
            for file in index.parent.glob(f"{index.stem}*.nb?"):
                shutil.copy(file, installed.with_name("__pycache__"))


def contents(package):
    return {
        path: path.stat().st_mtime_ns
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_tutorial_from_an_installed_package(tmp_path):
    package, work = install(tmp_path), tmp_path / "work"
    before = contents(package)
    write(work / "detectors/__init__.py", "raise SystemExit('a folder of the user was imported')")
    installing, *commands = (line for block in code_blocks("tutorial.md", "sh") for line in block.splitlines())
    assert "pip install" in installing
    # The commands that need torch share one process with the cells, which imports it once.
    call("sh", "-ec", commands[0], cwd=work, env=os.environ | {"PATH": f"{tmp_path / 'env/bin'}{os.pathsep}/bin"})
    cells = [*(f"command({line!r})" for line in commands[1:]), *code_blocks("tutorial.md", "python"), SHIPPED]
    out = call(tmp_path / "env/bin/python", "-I", "-c", NOTEBOOK, json.dumps(cells), package, cwd=work)
    assert contents(package) == before

    assert all(words in out for words in ("published", "semi-blind is better", "Wrote results", "1 reproduce, 0 do"))
    assert out.count("no mistakes found") == 2
    entries = pd.read_csv(work / "results/backscatter-qpsk/results.csv").entry
    assert {"my-idea", "lrt", "cmnet-dtl", "semi-blind"} <= set(entries)

    ours = benchmark.summary(entries="smoothing", out=work / "paper")
    assert len(ours) == 2
    assert ours[["rank", "gap_db", "macs", "source_before", "source_after"]].notna().all(axis=None)
    row = next(line for line in (work / "table.tex").read_text().splitlines() if line.startswith("Ours"))
    assert [bool(re.search(r"\d", cell)) for cell in row.split("&")[1:]] == 6 * [True], row
    assert all((work / name).read_bytes().startswith(b"%PDF") for name in ("ber.pdf", "umi.pdf"))
    assert float(re.search(r"Uncoded BER: (.*)", out)[1]) < 0.05

    store = Store(work / "results")
    origins = {board.task: {record.origin for record in store.records(board)} for board in store.existing_boards()}
    assert {task: "published" in found and len(found) == 2 for task, found in origins.items()} == dict.fromkeys(
        TASKS, True
    )


def test_the_documented_learned_entry_learns():
    entry = write("learned.py", next(code for code in code_blocks("entries.md", "python") if "source.train" in code))
    assert command("check", entry).status == 0
    settings = {"source_frames": 2000, "ebno_db": [1], "max_frames": 64}
    assert score("ofdm-cdl-c", [entry, "ls"], settings).set_index("entry").bler.to_dict() == pytest.approx(
        {"learned": 0, "ls": 1}, abs=0.1
    )


def test_the_documented_python_api():
    names = {}
    for code in code_blocks("python.md", "python"):
        exec(code, names)
    assert set(names["table"].entry) == {"oracle", "svm"}
    assert names["ranking"].set_index("entry").gap_db["svm"] == pytest.approx(names["difference"].difference_db[0])
    assert names["llr"].shape == names["frames"].data_bits.shape
    assert Path("figure.pdf").exists()


def test_every_public_name_exists_and_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in DOCS)
    assert [
        name for name in benchmark.__all__ if not (getattr(benchmark, name) and re.search(rf"[`.]{name}\b", text))
    ] == []


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
