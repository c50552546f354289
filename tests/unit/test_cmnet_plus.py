import copy

import pytest
import torch
from benchmark.detectors._aligned_covariances import aligned, whitened_covariances
from benchmark.detectors.cmnet_plus import RidgeOutput
from benchmark.detectors.lrt import Lrt
from support import close, joined, link, observed

import benchmark
from benchmark import NotSupported


@pytest.fixture(scope="module")
def entry():
    return benchmark.train("cmnet-plus", "backscatter-qpsk", set={"source_frames": 32})


def error_rate(entry, frames):
    return float(((benchmark.llrs(entry, frames) > 0) != frames.data_bits.bool()).float().mean())


@pytest.mark.parametrize("ambient", ["qpsk", "gaussian"])
def test_after_brief_training_it_beats_the_lrt_at_2_db_less(entry, ambient):
    frames, noisier = (joined(observed(link("backscatter", ambient=ambient), snr_db, 2)) for snr_db in (10, 8))
    assert error_rate(entry, frames) < error_rate(Lrt(), noisier)


def test_the_network_decides(entry):
    blind = copy.deepcopy(entry)
    blind.network.convolutions[2].weight.zero_()
    assert error_rate(blind, observed(link("backscatter"), 16)[0][:4]) > 0.4


def test_a_frames_llrs_depend_on_no_other_frame(entry):
    frames = observed(link("backscatter"), 6)[0][:3]
    assert close(benchmark.llrs(entry, frames[2]), benchmark.llrs(entry, frames)[2:], 1e-5)


@pytest.mark.parametrize("snr_db", [-50, 100])
def test_any_snr_gives_finite_llrs(entry, snr_db):
    frames = observed(link("backscatter"), snr_db)[0][:4]
    assert benchmark.llrs(entry, frames).isfinite().all()
    assert error_rate(entry, frames) == pytest.approx(0.5 if snr_db < 0 else 0, abs=0.06 if snr_db < 0 else 0)


def test_silence_gives_finite_llrs(entry):
    frames = observed(link("backscatter"), 10)[0][:1]
    silent = frames.replace(pilot_samples=0 * frames.pilot_samples, data_samples=0 * frames.data_samples)
    assert benchmark.llrs(entry, silent).isfinite().all()


@pytest.mark.parametrize(
    "keys", [{"antennas": 1}, {"samples_per_symbol": 1}, {"symbols_per_frame": 3, "pilots": 2}], ids=str
)
def test_it_works_on_the_smallest_frames(keys):
    settings = {"symbols_per_frame": 60, "zeta_db": -10, "source_frames": 8} | keys
    entry = benchmark.train("cmnet-plus", "backscatter-qpsk", set=settings)
    assert error_rate(entry, benchmark.frames("backscatter-qpsk", 32, snr_db=40, set=settings)) < 0.15


def test_other_antennas_are_refused_with_a_reason(entry):
    with pytest.raises(NotSupported, match="8 antennas, not 4"):
        entry.detect(observed(link("backscatter", antennas=4), 10)[0])


def test_alignment_puts_the_contrast_into_two_real_elements():
    frames = observed(link("backscatter"), 10)[0]
    for samples, bits in zip(frames.data_samples, frames.data_bits, strict=True):
        labels = 2 * bits - 1
        contrast = (labels[:, None] * aligned(whitened_covariances(samples), labels)[:, :, 0]).mean(0)
        assert (contrast[:2].real > 0).all()
        assert max(contrast[:2].imag.abs().max(), contrast[2:].abs().max()) < 1e-3


def test_the_refit_gives_the_llrs_of_two_gaussian_classes():
    generator = torch.Generator().manual_seed(0)
    labels = 2.0 * (torch.arange(20_000) % 2) - 1
    hidden = torch.zeros(20_000, 128)
    hidden[:, 0] = labels + torch.randn(20_000, generator=generator)
    assert close(RidgeOutput(hidden).refitted_llr(labels), 2 * hidden[:, 0], 0.1)
