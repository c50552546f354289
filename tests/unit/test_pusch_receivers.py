"""The references and classical entries of the PUSCH link."""

import math

import pytest
import torch
from benchmark.receivers.pusch._despreading import despread
from benchmark.receivers.pusch._known_slots import KnownSlots
from benchmark.receivers.pusch.irc import Irc
from benchmark.receivers.pusch.lmmse_ml import Covariances, WienerFilter
from benchmark.receivers.pusch.ls_lmmse import LsLmmse
from benchmark.receivers.pusch.oracle import Oracle
from benchmark.receivers.pusch.perfect_lmmse import PerfectLmmse
from benchmark.receivers.pusch.perfect_ml import PerfectMl
from pusch_support import information, slots_at
from support import close

from benchmark import phasor


@pytest.mark.parametrize(("users", "dmrs_type", "length", "additional"), [(2, 1, 1, 1), (4, 2, 1, 2), (6, 1, 2, 0)])
def test_ls_lmmse_gives_the_llrs_of_sionnas_default_receiver(users, dmrs_type, length, additional):
    from sionna.phy import nr

    keys = {"dmrs_type": dmrs_type, "dmrs_length": length, "dmrs_additional_position": additional}
    slots = slots_at(8, 2, prbs=2, users=users, antennas=6, **keys)
    configs = []
    for port in [0, 2, 1, 3, 4, 6][:users] if dmrs_type == 1 else [0, 2, 4, 1]:
        config = nr.PUSCHConfig(nr.CarrierConfig(n_size_grid=2, subcarrier_spacing=30))
        config.dmrs.config_type, config.dmrs.length, config.dmrs.additional_position = dmrs_type, length, additional
        config.dmrs.num_cdm_groups_without_data, config.dmrs.dmrs_port_set = dmrs_type + 1, [port]
        configs.append(config)
    sionna = nr.PUSCHReceiver(nr.PUSCHTransmitter(configs, device="cpu"), device="cpu")
    y, noise = slots.y[:, None], slots.noise_variance
    expected = sionna._mimo_detector(y, *sionna._channel_estimator(y, noise), noise)[:, :, 0]
    assert torch.allclose(LsLmmse().receive(slots).clamp(-20, 20), expected.clamp(-20, 20), atol=1e-2)


def test_the_wiener_filter_is_the_textbook_formula():
    slots, lags = slots_at(5, 1, prbs=1), torch.arange(576)[:, None] - torch.arange(576)
    covariances = Covariances(torch.sinc(0.05 * lags[:14, :14]) * phasor(0.1 * lags[:14, :14]), 1 / (1 + 0.1j * lags))
    dmrs = despread(slots)
    channel, error = WienerFilter(covariances).estimate(slots, dmrs, 1, torch.tensor([2.0]))

    whole = 2 * torch.kron(covariances.over_time, covariances.over_frequency[:12, :12].contiguous())
    means = torch.kron(torch.eye(14)[dmrs.symbols].mean(1), torch.eye(12)[dmrs.carriers[1]].mean(1)).cfloat()
    noise = slots.noise_variance / 4 * torch.eye(len(means))
    weights = whole @ means.T @ torch.linalg.inv(means @ whole @ means.T + noise)
    assert close(channel.flatten(2), dmrs.estimates[:, 1].flatten(2) @ weights.T, 1e-3)
    assert close(error.flatten(), (whole - weights @ means @ whole).diagonal().real, 1e-3)


def test_more_knowledge_gives_more_information():
    slots = slots_at(5, 16, prbs=4)
    found = [information(entry().receive(slots), slots) for entry in (LsLmmse, Irc, PerfectLmmse, PerfectMl, Oracle)]
    assert found == sorted(found)


def test_irc_rejects_a_cell_whose_dmrs_collides():
    slots = slots_at(12, 8, prbs=8, interferer_power_ratio=3, interferer_pilots="own")
    assert information(Irc().receive(slots), slots) > 0.6 > 0 > information(PerfectMl().receive(slots), slots)


@pytest.mark.parametrize(
    "keys",
    [
        {"interferer_power_ratio": 1},
        {"narrowband_power_ratio": 1, "narrowband_carriers": (4, 20)},
        {"amplifier_load_ratio": 1},
        {"iq_gain_db": 2, "iq_phase_deg": 15},
        {"adc_bits": 2},
        {"time_domain": True, "speed_mps": 200, "carrier_offset_hz": 2000, "phase_noise_linewidth_hz": 300},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_the_oracles_detector_allows_for_each_impairment(keys):
    slots = slots_at(8, 4, prbs=4, **keys)
    llr = KnownSlots(slots).llrs(None)
    assert information(llr, slots) > information(PerfectMl().receive(slots), slots) + 0.03
    expected_errors = (-llr.abs()).sigmoid().mean()
    assert math.isclose(((llr > 0) != slots.bits).float().mean(), expected_errors, rel_tol=0.3)


def test_a_user_that_passes_its_crc_is_cancelled_for_the_other():
    slots = slots_at(14, 24, prbs=4, antennas=1, channel="awgn", user_power_db=(10, 0))
    assert slots.code.decode(Oracle().receive(slots)).valid.all()
    assert not slots.code.decode(PerfectLmmse().receive(slots)).valid[:, 1].any()
