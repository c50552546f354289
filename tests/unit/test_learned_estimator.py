import pytest
import torch
from benchmark.receivers.learned_estimator import cross_entropy
from support import close, link, observed
from torch.nn import functional

import benchmark
from benchmark import combine_and_demap, demap, modulate

BRIEF = {"source_frames": 512, "target_frames": 256}


@pytest.fixture(scope="module")
def entry():
    return benchmark.train("learned-estimator", "ofdm-cdl-c-to-umi", set=BRIEF)


def excess_loss(entry, grids):
    """Cross-entropy in nats a bit, minus that of perfect CSI. Near the waterfall, 0.045 is about 1 dB."""
    genie = combine_and_demap(grids, grids.channel, grids.true_noise_variance)
    own, bound = (
        functional.binary_cross_entropy_with_logits(llr, grids.bits) for llr in (benchmark.llrs(entry, grids), genie)
    )
    return float(own - bound)


def test_it_is_small_and_near_perfect_csi_after_brief_training(entry):
    assert sum(parameter.numel() for parameter in entry.network.parameters()) == 15_279
    assert 0 < excess_loss(entry, benchmark.frames("ofdm-cdl-c-to-umi", 64, snr_db=0)) < 0.015


def test_fine_tuning_helps_in_a_new_channel(entry):
    source = benchmark.train("learned-estimator", "ofdm-cdl-c-to-umi", set=BRIEF | {"target_frames": 1})
    grids = benchmark.frames("ofdm-cdl-c-to-umi", 64, snr_db=0)
    assert excess_loss(entry, grids) < 0.9 * excess_loss(source, grids)


@pytest.mark.parametrize(
    "keys",
    [
        {"antennas": 1},
        {"antennas": 4},
        {"modulation": "64qam"},
        {"pilot_symbols": [2]},
        {"pilot_symbols": [0, 3, 6, 9, 12]},
        {"subcarriers": 48, "guard_carriers": [0, 0]},
        {"subcarriers": 300},
    ],
    ids=str,
)
def test_one_model_serves_other_layouts(entry, keys):
    assert excess_loss(entry, observed(link("ofdm", **keys), 4)[0][:8]) < 0.04


@pytest.mark.parametrize("ebno_db", [-50, 100])
def test_any_snr_gives_finite_llrs(entry, ebno_db):
    assert benchmark.llrs(entry, observed(link("ofdm", modulation="16qam"), ebno_db)[0][:4]).isfinite().all()


def test_the_standalone_form_exports_and_gives_the_same_llrs(entry):
    grids = observed(link("ofdm", modulation="16qam"), 2)[0][:7]
    expected = benchmark.llrs(entry, grids)
    example, batch = (grids.y[:4].clone(), grids.noise_variance[:4].clone()), {0: torch.export.Dim.AUTO}
    program = torch.export.export(entry.standalone(grids), example, dynamic_shapes=(batch, batch))
    assert close(program.module()(grids.y, grids.noise_variance).detach(), expected, 1e-4)


def test_the_loss_is_the_bits_cross_entropy_for_qpsk():
    generator = torch.Generator().manual_seed(0)
    matched, gain = benchmark.complex_normal(3, 10, generator=generator), torch.rand(3, 10, generator=generator)
    bits = torch.randint(2, (3, 20), generator=generator).float()
    expected = functional.binary_cross_entropy_with_logits(demap(matched, gain, 2), bits)
    assert float(cross_entropy(matched, gain, bits, 2)) == pytest.approx(float(expected), rel=1e-5)


def test_the_loss_has_a_finite_gradient_on_sure_bits():
    bits, gain = torch.tensor([[1.0, 1, 1, 1]]), torch.tensor([[1000.0]])
    matched = (gain * modulate(bits, 4)).requires_grad_()
    cross_entropy(matched, gain, bits, 4).backward()
    assert matched.grad.isfinite().all()
