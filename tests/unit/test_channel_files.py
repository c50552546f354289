from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from support import SHARED_DATA, close, command, link, score, write

from benchmark.core.hashing import Stream
from benchmark.evaluation.boards import board_of
from benchmark.scenario.loading import load_scenario

FREQUENCIES = (np.arange(128) - 64) * 30e3
USED = np.r_[5:64, 65:122]
_random = np.random.default_rng(0)
GAINS = _random.normal(size=(100, 2, 3, 2)) @ [1, 1j]  # [snapshots, antennas, paths]
DELAYS = _random.uniform(0, 1e-6, (100, 3))
WIFI = {"subcarriers": 64, "guard_carriers": [4, 3], "subcarrier_spacing_khz": 312.5}


def responses(frequencies=FREQUENCIES):
    return GAINS @ np.exp(-2j * np.pi * DELAYS[..., None] * frequencies)


def drawn(name, split="test", index=0, **keys):
    return link("ofdm", channel="file", channel_file=name, **keys).draw(Stream(0, "target", split), index).channel


def save_hdf5(name, **arrays):
    with h5py.File(name, "w") as file:
        file.update(arrays)


FORMS = {
    "used.npz": lambda name: np.savez(name, h=responses()[..., USED] * 1e-25),
    "time.mat": lambda name: scipy.io.savemat(name, {"H": np.repeat(responses()[:, :, None], 14, 2)}),
    "sionna.h5": lambda name: save_hdf5(name, h=responses()[:, None, :, None, None, None]),
    "dense.npz": lambda name: np.savez(
        name, h=responses(dense := np.linspace(2e6, -2e6, 1500)), frequencies_hz=dense + 3.5e9
    ),
    "paths.npz": lambda name: np.savez(name, a=GAINS, tau=DELAYS),
    "cir.mat": lambda name: scipy.io.savemat(
        name, {"a": GAINS[:, None, :, None, None, :, None], "tau": DELAYS[:, None, None]}
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_channels(name):
    np.savez("plain.npz", h=responses())
    FORMS[name](name)
    assert close(drawn(name), drawn("plain.npz"), 1e-3)


def test_axes_in_another_order_can_be_named():
    np.savez("plain.npz", h=responses())
    np.savez("turned.npz", h=responses().T)
    assert torch.equal(drawn("turned.npz", channel_axes=["subcarrier", "antenna", "snapshot"]), drawn("plain.npz"))


def test_the_splits_are_contiguous_and_a_budget_limits_the_snapshots():
    np.savez("plain.npz", h=responses())
    known = torch.from_numpy(responses()[..., USED]).flatten(1).to(torch.complex64)

    def snapshots(split, index=0):
        channels = drawn("plain.npz", split, index)[:, :, 0, USED].flatten(1)
        return ((channels @ known.mH).abs() / known.norm(dim=1)).argmax(1).tolist()

    assert snapshots("train") == [*range(60), *range(4)]
    assert set(snapshots("validation")) == set(range(60, 80))
    assert set(snapshots("test", 5)) == set(range(80, 100))


def test_the_board_tells_twins_from_new_channels_and_counts_runs():
    fresh = _random.normal(size=(500, 2, 128, 2)) @ [1, 1j]
    np.savez("fresh.npz", h=fresh)
    np.savez("twins.npz", h=fresh[0] + 0.1 * np.repeat(fresh[:50], 10, 0))
    new, twins = (link("ofdm", channel="file", channel_file=name).layout() for name in ("fresh.npz", "twins.npz"))
    assert ("has not met" in new.notes[0], new.period) == (True, 100)
    assert ("the same site" in twins.notes[0], twins.period) == (True, 5)


def site(name="site.npz", folder="."):
    return write(f"{folder}/site.toml", f'task = "ofdm"\n[target]\nchannel = "file"\nchannel_file = "{name}"')


def test_the_files_content_is_the_identity_and_its_place_is_not():
    Path("elsewhere").mkdir()
    tables = []
    for folder, name, scale in ((".", "site.npz", 1), ("elsewhere", "Copy.npz", 1), (".", "site.npz", 2)):
        np.savez(f"{folder}/{name}", h=scale * responses())
        tables.append(board_of(load_scenario(site(name, folder)), 0, "test", None).table)
    assert tables[0] == tables[1] != tables[2]


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"h": responses()[..., :56]}, "56 subcarriers"),
        ({"h": responses()[..., 32:96], "frequencies_hz": FREQUENCIES[32:96]}, "does not cover"),
        ({"h": responses()[..., ::2], "frequencies_hz": FREQUENCIES[::2]}, "does not cover"),
        ({"h": responses().swapaxes(1, 2)}, "channel_axes"),
        ({"h": responses().real}, "real-valued"),
        ({"h": responses() * np.where(np.arange(128) == 9, np.nan, 1)}, "NaN"),
        ({"h": responses()[:, :1]}, "Lower antennas"),
        ({"h": responses()[:10]}, "too few"),
        ({"h": np.repeat(responses()[:, :, None], 5, 2)}, "time steps"),
        ({"up": responses(), "down": responses()}, "channel_variable"),
        ({"a": GAINS, "tau": DELAYS * 1e9}, "seconds"),
    ],
)
def test_bad_files_are_refused_with_the_cause(arrays, words):
    np.savez("site.npz", **arrays)
    result = command("run", "--scenario", site(), "--entry", "ls", "--debug")
    assert (result.status, "site.npz" in result.err, words in result.err) == (2, True, True), result.err


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the measured Wi-Fi channels")
def test_measured_wifi_channels():
    settings = WIFI | {"sweep.ebno_db": [-3, 0], "source_frames": 256, "target_frames": 64, "max_frames": 128}
    table = score(site(SHARED_DATA / "wifi_channels.npz"), ["perfect-csi", "hybrid"], settings)
    assert (table[table.x == -3].bler.min() > 0.9, table[table.x == 0].bler.max() < 0.1) == (True, True)
    wifi = link("ofdm", channel="file", channel_file=str(SHARED_DATA / "wifi_channels.npz"), **WIFI)
    assert "the same site" in wifi.layout().notes[0]
