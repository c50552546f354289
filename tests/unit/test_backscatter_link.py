"""The backscatter link's physics against closed forms."""

import math

import pytest
import torch
from scipy import special
from support import VALIDATION, close, joined, link, mean_power, observed

from benchmark import power
from benchmark.tasks.backscatter.ambient import constellation, draw_ambient
from benchmark.tasks.backscatter.domain import BackscatterDomain
from benchmark.tasks.backscatter.fading import draw_channels


def channels(frames=20_000, **keys):
    return draw_channels(BackscatterDomain(**keys), frames, torch.Generator().manual_seed(0))


def samples(snr_db=10, **keys):
    frames = observed(link("backscatter", **keys), snr_db)[0]
    return torch.cat([frames.pilot_samples, frames.data_samples], 1)


@pytest.mark.parametrize("fading", ["rayleigh", "cascaded", "rician"])
def test_gain_and_zeta_are_as_stated(fading):
    direct, reflected = channels(fading=fading, zeta_db=-13)
    assert mean_power(direct) == pytest.approx(1, rel=0.01)
    assert mean_power(reflected) == pytest.approx(10**-1.3, rel=0.03)


@pytest.mark.parametrize(
    ("keys", "kurtosis"), [({}, 2), ({"fading": "cascaded"}, 4), ({"fading": "rician"}, 142 / 121)]
)
def test_each_fading_has_its_fourth_moment(keys, kurtosis):
    gains = power(channels(zeta_db=0, **keys)[1])
    assert float(gains.square().mean() / gains.mean() ** 2) == pytest.approx(kurtosis, rel=0.04)


def test_lines_of_sight_have_their_share_angle_and_phase():
    direct, reflected = channels(fading="rician", rician_k=3, path_angle_deg=30, path_phase_deg=90, zeta_db=0)
    expected = 0.75 * torch.tensor([1j, -1, -1j, 1] * 2)
    assert close((reflected * direct.conj()).mean((0, 1)), expected, 0.03)


def test_spatial_correlation_is_exponential():
    direct = channels(spatial_correlation=0.8)[0][:, 0]
    assert close((direct * direct[:, 2:3].conj()).mean(0), 0.8 ** (torch.arange(8) - 2).abs() + 0j, 0.04)


@pytest.mark.parametrize("cycles", [0.3, 5])
def test_doppler_gives_clarkes_autocorrelation(cycles):
    direct = channels(2000, doppler_cycles_per_frame=cycles)[0]
    expected = torch.tensor(special.j0(2 * math.pi * cycles * torch.arange(250).numpy() / 250))
    assert ((direct * direct[:, :1].conj()).mean((0, 2)) - expected).abs().max() < 0.03


def test_distance_follows_the_papers_path_loss():
    assert 10 * math.log10(BackscatterDomain(distance_m=2).zeta) == pytest.approx(-39.65, abs=0.02)


@pytest.mark.parametrize(
    ("ambient", "points", "kurtosis"),
    [
        *(("carrier", 1, 1), ("bpsk", 2, 1), ("qpsk", 4, 1), ("3psk", 3, 1), ("16psk", 16, 1), ("8qam", 8, 13 / 9)),
        *(
            ("16qam", 16, 1.32),
            ("32qam", 32, 1.31),
            ("128qam", 128, 1.343),
            ("gaussian", None, 2),
            ("ofdm", None, 1.98),
        ),
    ],
)
def test_sources_have_unit_power_and_their_kurtosis(ambient, points, kurtosis):
    powers = power(draw_ambient(ambient, 40, 5000, torch.Generator().manual_seed(0)))
    assert float(powers.mean()) == pytest.approx(1, rel=0.01)
    assert float(powers.square().mean()) == pytest.approx(kurtosis, rel=0.02)
    table = constellation(ambient)
    assert points == (None if table is None else len(set(table.tolist())))


def test_the_ofdm_source_repeats_its_prefix():
    wave = draw_ambient("ofdm", 40, 5000, torch.Generator().manual_seed(0))
    assert float((wave[:, 64:] * wave[:, :-64].conj()).mean().real) == pytest.approx(16 / 80, abs=0.01)


def test_the_signal_is_equation_1_and_the_snr_is_as_stated():
    (frames,) = observed(link("backscatter", ambient="carrier"), 7)
    expected = frames.direct_channel + frames.data_bits[..., None] * frames.backscatter_channel
    assert mean_power(frames.data_samples - expected[..., None]) == pytest.approx(10**-0.7, rel=0.01)
    assert frames.pilot_bits[0].tolist() == [0, 1] * 5


@pytest.mark.parametrize(("offset", "ppm"), [(0.25, 0), (-0.25, 0), (0, 2000)])
def test_timing_errors_mix_in_the_neighbouring_bit(offset, ppm):
    chosen = link("backscatter", ambient="carrier", timing_offset_symbols=offset, clock_drift_ppm=ppm)
    (frames,) = observed(chosen, 100)
    reflecting = ((frames.data_samples.mean(3) - frames.direct_channel) / frames.backscatter_channel).real.mean(2)
    share, bits = offset + ppm * 1e-6 * (torch.arange(11, 249) + 1), frames.data_bits
    neighbour = bits[:, 2:] if offset >= 0 else bits[:, :-2]
    expected = (1 - share.abs()) * bits[:, 1:-1] + share.abs() * neighbour
    assert (reflecting[:, 1:-1] - expected).abs().max() < 0.03


def test_carrier_offset_turns_every_sample():
    wave = samples(100, ambient="carrier", zeta_db=-80, carrier_offset_cycles_per_sample=0.01)[:, :, 0].flatten(1)
    assert ((wave[:, 1:] / wave[:, :-1]).angle() - 2 * math.pi * 0.01).abs().max() < 2e-3


def test_quantisation_noise_is_a_twelfth_of_the_step_squared():
    clean, coarse = samples(ambient="gaussian"), samples(ambient="gaussian", adc_bits=7, adc_headroom_db=20)
    step = 10 * math.sqrt(mean_power(clean[0]) / 2) / 64
    assert mean_power(coarse[0] - clean[0]) == pytest.approx(2 * step**2 / 12, rel=0.03)
    assert len(torch.view_as_real(samples(adc_bits=2, adc_headroom_db=3)[0]).unique()) == 4


def test_the_second_source_has_its_power_and_is_independent():
    keys = {"symbols_per_frame": 20, "zeta_db": -10}
    clean, disturbed = (
        joined(observed(link("backscatter", **keys, interferer_power_ratio=ratio), 100, 40)).data_samples
        for ratio in (0, 0.3)
    )
    assert mean_power(disturbed - clean) == pytest.approx(0.3 * (1 + 0.1 / 2), rel=0.05)
    assert abs(((disturbed - clean) * clean.conj()).mean()) < 0.005


def test_impulses_have_their_rate_and_power():
    noise = link("backscatter", impulse_probability=0.05, impulse_power_db=30).draw(VALIDATION, 0).noise
    energies = power(noise).mean(2) / 2
    assert float((energies > 20).float().mean()) == pytest.approx(0.05, rel=0.05)
    assert float(energies[energies > 20].mean()) == pytest.approx(1001, rel=0.03)


@pytest.mark.parametrize(
    "key",
    [
        *("spatial_correlation", "timing_offset_symbols", "clock_drift_ppm", "carrier_offset_cycles_per_sample"),
        *("interferer_power_ratio", "impulse_probability"),
    ],
)
def test_a_vanishing_impairment_gives_the_clean_link(key):
    assert torch.equal(samples(**{key: 0}), samples())
    assert close(samples(**{key: 1e-10}), samples(), 1e-3)


def test_no_doppler_and_an_ideal_converter_give_the_clean_link():
    assert torch.equal(samples(doppler_cycles_per_frame=0, adc_bits=0), samples())
    assert close(samples(adc_bits=16, adc_headroom_db=20), samples(), 1e-3)
    direct = channels(10, doppler_cycles_per_frame=1e-9)[0]
    assert close(direct, direct[:, :1].expand_as(direct), 1e-4)
