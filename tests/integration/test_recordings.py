import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import sigmf
import torch
from support import SHARED_DATA, command, counts, link, score, write

from benchmark.core.hashing import Stream
from benchmark.plugins.tasks import TASKS

FRAMES, SYMBOLS, SAMPLES = 16, 40, 20
HEADER = "start_sample,samples_per_symbol,bits\n"
needs_data = pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the real recordings")


def simulated(antennas=4):
    """The first test batch at 12 dB, as one stream [samples, antennas], and its bits."""
    frames = link("backscatter", antennas=antennas, symbols_per_frame=SYMBOLS).sample(
        Stream(0, "target", "test"), 0, (12, 12)
    )
    stream = torch.cat([frames.pilot_samples, frames.data_samples], 1).mT.reshape(-1, antennas).numpy()
    bits = ["".join(map(str, row)) for row in torch.cat([frames.pilot_bits, frames.data_bits], 1).int().tolist()]
    write("labels.csv", HEADER + "".join(f"{SYMBOLS * SAMPLES * n},{SAMPLES},{row}\n" for n, row in enumerate(bits)))
    return stream, bits


def direct(antennas=4):
    settings = {"antennas": antennas, "symbols_per_frame": SYMBOLS, "snr_db": [12], "max_frames": FRAMES}
    return score("backscatter-qpsk", ["semi-blind", "svm"], settings).sort_values("entry").bit_errors.tolist()


def scenario(recording, labels="labels.csv", more=""):
    lines = f'task = "backscatter"\n[target]\nrecording = "{recording}"\n' + (
        f'labels = "{labels}"\n' if labels else ""
    )
    return write("mine.toml", lines + more)


def recorded(recording, labels="labels.csv"):
    return score(scenario(recording, labels), ["semi-blind", "svm"]).sort_values("entry").bit_errors.tolist()


def save_v73(path, values):
    """As MATLAB does: HDF5 behind a 512-byte header, with the axes reversed and complex numbers as pairs."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["x"] = np.rec.fromarrays([values.T.real, values.T.imag], names="real,imag")
        file["x"].attrs["MATLAB_class"] = np.bytes_("single")


def save_sigmf(stream, datatype, bits=(), archive=None):
    kind = np.dtype(
        {"le": "<", "be": ">"}.get(datatype[-2:], "") + datatype[1] + str(int(datatype[2:].split("_")[0]) // 8)
    )
    pairs = np.stack([stream.real, stream.imag], -1).astype(float)
    if kind.kind != "f":
        half = 2 ** (8 * kind.itemsize - 1)
        pairs = np.rint(pairs / np.abs(pairs).max() * (half - 1)) + half * (kind.kind == "u")
    pairs.astype(kind).tofile("r.sigmf-data")
    about = {"core:datatype": datatype, "core:num_channels": stream.shape[1], "core:sample_rate": 1e6}
    about["core:extensions"] = [{"name": "mismatch", "version": "1.0.0", "optional": True}]
    file = sigmf.SigMFFile(data_file="r.sigmf-data", global_info=about)
    file.add_capture(0)
    for number, row in enumerate(bits):
        file.add_annotation(number * SYMBOLS * SAMPLES, SYMBOLS * SAMPLES, {"mismatch:bits": row})
    file.archive(archive) if archive else file.tofile("r.sigmf-meta")


WRITERS = {
    "r.npy": lambda x: np.save("r.npy", x),
    "antennas-first.npy": lambda x: np.save("antennas-first.npy", x.T),
    "tiny.npy": lambda x: np.save("tiny.npy", x.astype(complex) * 1e-40),
    "huge.npy": lambda x: np.save("huge.npy", x * 1e25),
    "r.npz": lambda x: np.savez("r.npz", rate=1e6, iq=x),
    "packed.npz": lambda x: np.savez_compressed("packed.npz", iq=x),
    "r.mat": lambda x: scipy.io.savemat("r.mat", {"rate": 1e6, "iq": x, "note": "a remark of some length"}),
    "v73.mat": lambda x: save_v73("v73.mat", x),
    "r.sigmf-meta": lambda x: save_sigmf(x, "cf32_le"),
    "r.sigmf-data": lambda x: save_sigmf(x, "cf64_be"),
    "r.sigmf": lambda x: save_sigmf(x, "cf32_be", archive="r.sigmf"),
    "r.sigmf.gz": lambda x: save_sigmf(x, "cf64_le", archive="r.sigmf.gz"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_frames_written_and_read_back_give_the_same_counts(name):
    WRITERS[name](simulated()[0])
    assert recorded(name) == direct()
    assert min(direct()) > 0


def test_raw_complex64():
    simulated(1)[0].tofile("r.cfile")
    assert recorded("r.cfile") == direct(1)


@pytest.mark.parametrize("datatype", ["ci32_le", "ci16_le", "ci16_be", "ci8", "cu32_be", "cu16_le", "cu8"])
def test_integer_sigmf_with_labels_in_its_annotations(datatype):
    stream, bits = simulated()
    save_sigmf(stream, datatype, bits)
    assert recorded("r.sigmf-meta", None) == pytest.approx(direct(), abs=4 if "8" in datatype else 0)


def test_frames_may_differ_in_length_and_have_fractional_symbols():
    random, parts, rows, start = np.random.default_rng(0), [], [], 0
    for symbols, rate in ((300, 7.37), (90, 12.5)):
        bits = np.r_[[0, 1] * 5, random.integers(2, size=symbols)]
        parts.append(1 + 0.5j * bits[(np.arange(int(len(bits) * rate) + 1) / rate).astype(int).clip(max=len(bits) - 1)])
        rows.append(f"{start},{rate},{''.join(map(str, bits))}\n")
        start += len(parts[-1])
    np.save("r.npy", np.concatenate(parts) + 0.01 * random.normal(size=start))
    write("labels.csv", HEADER + "".join(rows))
    table = score(scenario("r.npy"), ["semi-blind", "svm", "lrt"])
    assert table[["entry", "frames", "bits", "bit_errors"]].to_numpy().tolist() == [
        [name, 2, 390, 0] for name in ("semi-blind", "svm")
    ]


def test_added_noise_is_relative_to_the_recordings_power():
    np.save("r.npy", simulated()[0] * 300)
    chosen = TASKS["backscatter"].link(TASKS["backscatter"].domain(recording="r.npy", labels="labels.csv"))
    drawn = chosen.draw(Stream(0, "target", "test"), 0)
    noise = chosen.observe(drawn, torch.full((16,), 7.0)).data_samples - drawn.signal[:, 10:]
    assert float(noise.abs().square().mean() / drawn.signal.abs().square().mean()) == pytest.approx(10**-0.7, rel=0.02)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(";20;", ";20,0;"),
        lambda text: "Frames of my capture\n\n" + text.upper().replace(",", "\t") + "\t\t\n\n",
        lambda text: "\n".join(",".join(f'"{cell}"' for cell in line.split(",")[::-1]) for line in text.split()),
        lambda text: text.replace(",20,", ",20,'").replace("start_sample", "Start Sample"),
    ],
)
def test_labels_as_people_save_them(change):
    np.save("r.npy", simulated()[0])
    Path("labels.csv").write_bytes(change(Path("labels.csv").read_text()).encode())
    assert recorded("r.npy") == direct()


def refusal(path):
    result = command("run", "--scenario", path, "--entry", "svm", "--debug")
    assert (result.status, len(result.err.splitlines())) == (2, 1), result.err
    return result.err


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("12700,20," + "01" * 20, "past the end"),
        ("0,20," + "0" * 10 + "01" * 15, "both a 0 and a 1"),
        ("0,20,1.01010E+39", "spreadsheet"),
        ("0,20," + "10" * 7 + "1" + "0" * 25, "spreadsheet"),
        ("0,20," + "10" * 7 + "1" + "0" * 9 + "\n800,20," + "10" * 7 + "0" * 10, "rounded"),
        ("0,20,0101", "no data"),
        ("5.000,20," + "01" * 20, "start_sample"),
        ("0,20,5," + "01" * 20, "more cells"),
        ("0,nan," + "01" * 20, "samples_per_symbol"),
        ("0,20," + "01" * 20 + "\n0,20," + "01" * 20, "overlaps"),
    ],
)
def test_bad_labels_are_refused_with_their_line(row, words):
    np.save("r.npy", simulated()[0])
    write("labels.csv", HEADER + row)
    assert all(word in refusal(scenario("r.npy")) for word in ("labels.csv, line", words))


def cut(path, count):
    Path(path).write_bytes(Path(path).read_bytes()[:-count])


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("r.npy", lambda x: np.save("r.npy", x.real), "real-valued"),
        ("r.npy", lambda x: np.save("r.npy", np.where(np.arange(len(x))[:, None] == 900, np.nan, x)), "NaN"),
        ("r.npy", lambda x: np.save("r.npy", x.reshape(-1, 400)), "ambiguous"),
        ("r.npy", lambda x: np.save("r.npy", np.array([{"iq": x}])), "no numeric array"),
        ("r.npz", lambda x: np.savez("r.npz", before=x, after=x), "recording_variable"),
        *((name, lambda x, name=name: cut(name, 1000), "truncated") for name in ("r.npy", "r.npz", "r.mat", "v73.mat")),
        ("r.sigmf-meta", lambda x: cut("r.sigmf-data", 3), "truncated"),
        ("r.sigmf-meta", lambda x: (2 * x).tofile("r.sigmf-data"), "checksum"),
    ],
)
def test_bad_recordings_are_refused_with_the_cause(name, spoil, words):
    stream = simulated()[0]
    WRITERS[name](stream)
    spoil(stream)
    assert all(word in refusal(scenario(name)) for word in (name, words))


def test_detect_needs_only_the_pilots():
    stream, bits = simulated()
    np.save("r.npy", stream)
    write(
        "pilots.csv", HEADER + "".join(f"{SYMBOLS * SAMPLES * n},{SAMPLES},{row[:10]}\n" for n, row in enumerate(bits))
    )
    arguments = ["detect", "r.npy", "--entry", "semi-blind", "--labels", "pilots.csv", "--trust-labels"]
    assert "--symbols" in command(*arguments).err
    assert command(*arguments, "--symbols", SYMBOLS).status == 0
    found = pd.read_csv("detected.csv")
    assert sum(int(bits[row.frame][row.symbol]) != row.bit for row in found.itertuples()) == direct()[0]
    assert ((found.llr > 0) == found.bit).all()
    assert "exists already" in command(*arguments, "--symbols", SYMBOLS).err


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and /proc")
def test_a_large_recording_is_not_held_in_memory():
    with Path("large.cfile").open("wb") as file:
        for frame in range(100):
            file.seek(frame * 2**22)
            np.full(2**13, 1 + 1j, np.complex64).tofile(file)
    write("labels.csv", HEADER + "".join(f"{frame * 2**19},2048,{'01' * 60}\n" for frame in range(99)))
    code = """if True:
        import resource
        from benchmark.plugins.tasks import TASKS
        from benchmark.tasks.backscatter import recorded_link
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        TASKS["backscatter"].link(TASKS["backscatter"].domain(recording="large.cfile", labels="labels.csv"))
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 100_000  # kB, of 400,000


@needs_data
def test_a_real_rfid_capture():
    path = scenario(SHARED_DATA / "rfid_signal.mat", SHARED_DATA / "rfid_frames.csv")
    assert counts(score(path, ["semi-blind", "svm", "lrt"])) == [("semi-blind", 0, 3, 0, 0), ("svm", 0, 3, 0, 0)]
    noisy = score(path, ["semi-blind", "svm"], {"sweep.snr_db": [10, 20, 30], "min_frames": 96, "max_frames": 96})
    assert noisy.groupby("entry").ber.diff().max() < 0
    clean = score(path, "semi-blind", {"sweep.snr_db": [60], "min_frames": 96, "max_frames": 96})
    assert (clean.frames.item(), clean.bler.item()) == (96, 0)
    assert clean.bler_high.item() > 0.7  # three frames, however often they are used


@needs_data
def test_a_real_valued_sigmf_recording_is_refused():
    assert "real-valued" in refusal(scenario(SHARED_DATA / "sigmf_logo.sigmf-meta", None))
