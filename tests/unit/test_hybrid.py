"""What `hybrid` does beyond one user in white noise. test_receivers.py has the plain case."""

import pytest
import torch
from benchmark.receivers._interference import is_coloured, outer_sums, whitener
from benchmark.receivers.irc import Irc
from support import close
from torch.nn import functional

import benchmark
from benchmark.phy.iq_imbalance import image_gain

SMALL = {"source_frames": 32, "target_frames": 64}
DENSE = {"modulation": "64qam", "code_rate": 0.75}


def trained(name, settings):
    return benchmark.train(name, "ofdm-cdl-c", set=SMALL | settings)


def information(llr, grids):
    """Bits for each coded bit. Near the code's threshold, 0.06 of it is worth about 1 dB."""
    return 1 - float(functional.binary_cross_entropy_with_logits(llr.clamp(-20, 20), grids.bits)) / 0.6931


def genie(grids):
    return benchmark.combine_and_demap(grids, grids.channel, grids.true_noise_variance)


def noise(*shape):
    return benchmark.complex_normal(*shape, generator=torch.Generator().manual_seed(0))


def test_white_noise_is_not_taken_for_interference_but_a_direction_or_a_band_is():
    white = noise(200, 4, 2, 116)
    assert is_coloured(white).sum() <= 4
    assert is_coloured(white[:, 1:] + 0.6 * white[:, :1]).all()
    assert is_coloured(white * torch.where(torch.arange(116) < 12, 2, 1)).all()


def test_the_whitener_whitens_an_interferer_whose_direction_turns_over_the_band():
    samples = noise(4, 5, 14, 118)
    direction = 3 * benchmark.phasor(0.004 * torch.outer(torch.arange(4.0), torch.arange(118.0)))  # [A, K]
    residual = 0.5 * (samples[:, 1:] + samples[:, :1] * direction[:, None])
    found = whitener(outer_sums(residual, residual), torch.full((118,), 14.0), torch.full((4,), 0.25))
    true = torch.eye(4) + direction.T[:, :, None] * direction.T[:, None].conj()
    assert benchmark.power(found @ true @ found - torch.eye(4)).mean() < 0.02


def test_the_target_teaches_the_interferers_pilots():
    settings = {"antennas": 4, "target.interferer_power_ratio": 2, "target.interferers": 2}
    settings |= {"target.interferer_pilots": "own"}
    entry, grids = trained("hybrid", settings), benchmark.frames("ofdm-cdl-c", 16, snr_db=3, set=settings)
    on_pilots = grids.pilots != 0
    # Joint detection is blind to a quarter turn of a whole sequence.
    alike = torch.stack(entry.site.pilots)[:, on_pilots] @ grids.interferer_symbols[0][:, on_pilots].mH
    assert close((alike.abs().amax(0) / on_pilots.sum()), torch.ones(2), 1e-4)
    assert information(benchmark.llrs(entry, grids), grids) > information(Irc().receive(grids), grids) + 0.04


def test_the_target_teaches_a_direction_that_contaminates_the_pilots():
    settings = {"antennas": 4, "target.interferer_power_ratio": 3, "target.interferer_angle_deg": 20}
    settings |= {"target.interferer_pilots": "ours", "subcarriers": 64}
    entry, grids = trained("hybrid", settings), benchmark.frames("ofdm-cdl-c", 16, snr_db=2, set=settings)
    direction = grids.interferer_channels[0, 0, :, 0, 0]
    assert (entry.site.clear_beams @ direction).norm() < 0.03 * direction.norm()
    assert grids.code.decode(benchmark.llrs(entry, grids)).valid.sum() >= 14


@pytest.mark.parametrize(
    ("device", "image"),
    [
        ({"target.iq_gain_db": 2, "target.iq_phase_deg": 10}, image_gain(2, 10)),
        ({"target.amplifier_load_ratio": 0.7}, 0),
    ],
)
def test_the_target_teaches_the_terminals_distortion(device, image):
    entry, grids = trained("hybrid", DENSE | device), benchmark.frames("ofdm-cdl-c", 8, snr_db=11, set=DENSE | device)
    assert abs(entry.site.coefficients[0] - image) < 0.01
    assert not entry.site.pilots
    assert grids.code.decode(benchmark.llrs(entry, grids)).valid.all()
    assert not grids.code.decode(genie(grids)).valid.any()


def test_a_clean_target_teaches_no_site():
    site = trained("hybrid", {"target.channel": "umi"}).site
    assert not site.disturbs_every_grid
    assert site.clear_beams is None


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCHMARK_CACHE", str(tmp_path_factory.mktemp("cache")))
        return trained("hybrid-frozen", {"source_frames": 128})


@pytest.mark.parametrize(
    ("settings", "ebno_db", "least_over_genie"),
    [
        ({"pilot_spacing": 6, "delay_spread_ns": 300}, 0, -0.02),
        ({"subcarriers": 600, "delay_spread_ns": 300}, 0, -0.01),
        ({"narrowband_power_ratio": 1, "narrowband_carriers": [30, 53]}, 1, 0.25),
        (DENSE | {"time_domain": True, "carrier_offset_hz": 2400, "pilot_symbols": [2, 5, 8, 11]}, 14, 0.05),
    ],
    ids=["comb", "wide", "narrowband", "leakage"],
)
def test_without_target_data_it_keeps_up_with_the_true_channel(frozen, settings, ebno_db, least_over_genie):
    grids = benchmark.frames("ofdm-cdl-c", 16, snr_db=ebno_db, set=settings)
    assert information(benchmark.llrs(frozen, grids), grids) > information(genie(grids), grids) + least_over_genie


def test_it_follows_a_fast_channel_from_one_pilot_symbol(frozen):
    settings = {"modulation": "16qam", "pilot_symbols": [2], "speed_mps": 120}
    grids = benchmark.frames("ofdm-cdl-c", 16, snr_db=4, set=settings)
    assert grids.code.decode(benchmark.llrs(frozen, grids)).valid.sum() >= 14
    assert grids.code.decode(Irc().receive(grids)).valid.sum() <= 6


def test_a_grids_llrs_do_not_depend_on_which_others_need_the_thorough_passes(frozen):
    kinds = ({}, {"interferer_power_ratio": 1}, {"speed_mps": 100}, {"speed_mps": 100, "interferer_power_ratio": 1})
    batches = [benchmark.frames("ofdm-cdl-c", 2, snr_db=4, set=kind) for kind in kinds]
    seen = [grids.visible(benchmark.Access.NONE, testing=True) for grids in batches]
    together = benchmark.llrs(frozen, benchmark.Grids.concatenate(seen))
    assert close(together, torch.cat([benchmark.llrs(frozen, grids) for grids in seen]), 1e-3)
