"""Each stage of the links, and each entry, on one thread."""

import time

import pytest
import torch
from baselines import StockLink, best_rate, cmnet_frame_by_frame, seconds, svm_frame_by_frame
from benchmark.receivers._grid_demapper import bit_loss
from benchmark.receivers._resnet import PaperResNet
from benchmark.receivers._surgery import resized
from benchmark.receivers._winograd import WinogradConv2d
from benchmark.receivers.ls import LeastSquares

import benchmark as mismatch
from benchmark.core.declaration import Declaration
from benchmark.core.domain import TrainingSet
from benchmark.core.hashing import Stream
from benchmark.evaluation.jobs import Prepare
from benchmark.evaluation.preparing import training_data
from benchmark.evaluation.scoring import Contestant, count_errors
from benchmark.plugins.registry import built_in_entries
from benchmark.plugins.tasks import TASKS

STREAM = Stream(0, "target", "validation")
pytestmark = pytest.mark.benchmark(max_time=0.3, min_rounds=3, warmup=True, warmup_iterations=1)


def link(task, **keys):
    return TASKS[task].link(TASKS[task].domain(**keys))


def beside(benchmark, report, ours, baseline, items):
    benchmark(ours)
    mine, theirs = benchmark.stats["min"] / items, seconds(baseline) / items
    benchmark.extra_info["baseline_seconds"] = theirs * items
    report(f"{mine * 1e6:,.1f} us each, baseline {theirs * 1e6:,.1f}: {theirs / mine:.3g}x")


@pytest.mark.parametrize("size", [1, 64])
@pytest.mark.parametrize("modulation", ["qpsk", "64qam"])
def test_encoder(benchmark, report, modulation, size):
    ours = link("ofdm", modulation=modulation)
    stock, bits = StockLink(ours.domain), torch.randint(2, (size, ours.code.k)).float()
    beside(benchmark, report, lambda: ours.code.encode(bits), lambda: stock.encoder(bits), size)


@pytest.mark.parametrize("keys", [{}, {"channel": "umi"}, {"modulation": "64qam"}, {"antennas": 8}], ids=str)
def test_transmitter_and_channel(benchmark, report, keys):
    ours = link("ofdm", **keys)
    stock = StockLink(ours.domain)
    beside(benchmark, report, lambda: ours.sample(STREAM, 0, (2, 2)), lambda: stock.send(64, 2.0), 64)


@pytest.mark.parametrize("size", [1, 64])
@pytest.mark.parametrize("modulation", ["qpsk", "64qam"])
def test_equaliser_and_demapper(benchmark, report, modulation, size):
    ours = link("ofdm", modulation=modulation)
    stock, grids = StockLink(ours.domain), ours.sample(STREAM, 0, (2, 2))[:size]
    _, y, noise = stock.send(size, 2.0)
    beside(benchmark, report, lambda: LeastSquares().receive(grids), lambda: stock.receive(y, noise), size)


@pytest.mark.parametrize(("modulation", "ebno_db", "batches"), [("qpsk", 2.2, 16), ("64qam", 6.25, 4)])
def test_decoder(benchmark, report, modulation, ebno_db, batches):
    ours = link("ofdm", modulation=modulation)
    stock, drawn = StockLink(ours.domain), [ours.draw(STREAM, index) for index in range(batches)]
    llr = torch.cat([LeastSquares().receive(ours.observe(each, torch.full((64,), ebno_db))) for each in drawn])
    bits = torch.cat([each.info_bits for each in drawn])
    failed = benchmark(lambda: (torch.cat([ours.code.decode(part).info_bits for part in llr.split(64)]) != bits).any(1))
    rate = 2 * len(llr) / benchmark.stats["min"]
    (_, _), (best, size) = rates = best_rate(lambda size: lambda: stock.decoder(llr[:size]), (1, 2, 4, 8, 16, 32, 64))
    same = (torch.cat([stock.decoder(part) for part in llr.split(size)]) != bits).any(1) == failed
    report(
        f"BLER {failed.float().mean():.2f}, the same outcome on {same.sum()} of {len(same)} blocks; "
        f"{rate:,.0f} a second "
        f"on two cores, Sionna {rates[0][0]:,.0f} on two threads and {best:,.0f} as two copies: "
        f"{rate / max(rates)[0]:.0f}x"
    )


@pytest.mark.parametrize("keys", [{}, {"ambient": "gaussian"}, {"antennas": 2}, {"samples_per_symbol": 40}], ids=str)
def test_a_million_tag_symbols_with_lrt(benchmark, report, keys):
    ours, entry = link("backscatter", **keys), mismatch.train("lrt", "backscatter-qpsk")
    batches = 10**6 // (16 * ours.domain.frame_symbols)
    numbers = 2 * ours.draw(STREAM, 0).noise.numel()

    def count():
        for index in range(batches):
            count_errors(Contestant(entry, "cpu"), ours, ours.draw(STREAM, index), 10.0, 16, 0)

    def time_noise():
        """Before each round, so that both meet the machine in the same state."""
        started = time.perf_counter()
        for _ in range(batches):
            torch.randn(numbers)
        noise.append(time.perf_counter() - started)

    noise = []
    benchmark.pedantic(count, setup=time_noise, rounds=3)
    taken = benchmark.stats["min"]
    report(f"{taken:.2f} s, torch.randn {min(noise):.2f} s: {taken / min(noise):.2f} times the cost")


@pytest.mark.parametrize("size", [1, 16])
def test_cmnet_adaptation(benchmark, report, size):
    entry, frames = mismatch.train("cmnet-dtl", "backscatter-qpsk"), mismatch.frames("backscatter-qpsk", size)
    beside(benchmark, report, lambda: entry.adapt(frames), lambda: cmnet_frame_by_frame(entry, frames), size)


@pytest.mark.parametrize("size", [1, 16])
def test_svm(benchmark, report, size):
    entry, frames = mismatch.train("svm", "backscatter-qpsk"), mismatch.frames("backscatter-qpsk", size)
    beside(
        benchmark, report, lambda: (entry.adapt(frames), entry.detect(frames)), lambda: svm_frame_by_frame(frames), size
    )


def test_training(benchmark, report):
    """Against the same steps on one ready batch, with neither simulator nor Lightning."""
    network = mismatch.train("no-transfer", "ofdm-cdl-c", set={"source_frames": 4}).network.requires_grad_().train()
    content = TrainingSet(TASKS["ofdm"].domain(), 512, (-5, 10))
    job = Prepare("", None, Declaration(label="", name="", task="ofdm"), content, None, 0, "quick", "cpu", None)
    grids, adam = training_data(job, "source").draw(4), torch.optim.Adam(network.parameters(), foreach=True)

    def bare():
        for _ in range(128):
            adam.zero_grad()
            bit_loss(network, grids).backward()
            adam.step()

    beside(
        benchmark,
        report,
        lambda: mismatch.fit(network, bit_loss, training_data(job, "source").batches(4), 1e-3),
        bare,
        512,
    )


@pytest.mark.parametrize("size", ["one", "batch"])
@pytest.mark.parametrize("spec", built_in_entries(), ids=lambda spec: spec.name)
def test_entry(benchmark, report, spec, size):
    """Against the genie, which is as little work as an entry can do."""
    scenario = TASKS[spec.task].trial_scenario
    genie = {"backscatter": "lrt", "ofdm": "perfect-csi", "pusch": "perfect-lmmse"}[spec.task]
    name = (
        f"{spec.name}[epochs=1]"
        if spec.name.endswith(("finetune", "extraction", "lora", "-training")) or spec.name == "scratch"
        else spec.name
    )
    entry, floor = (mismatch.train(each, scenario, set={"source_frames": 64}) for each in (name, genie))
    frames = mismatch.frames(scenario, 1 if size == "one" else link(spec.task).batch_size)
    beside(benchmark, report, lambda: mismatch.llrs(entry, frames), lambda: mismatch.llrs(floor, frames), len(frames))


def test_hybrid_against_the_papers_network(benchmark, report):
    hybrid = mismatch.train("hybrid", "ofdm-cdl-c")
    paper = mismatch.train("no-transfer[backbone=paper]", "ofdm-cdl-c", set={"source_frames": 1})
    grids = mismatch.frames("ofdm-cdl-c", 64, snr_db=-1)
    with torch.no_grad():
        beside(benchmark, report, lambda: hybrid.receive(grids), lambda: paper.receive(grids), 64)


@pytest.mark.parametrize(("trains", "size"), [(False, 1), (False, 4), (True, 4)])
def test_the_papers_network_in_float32(benchmark, report, trains, size):
    grids = mismatch.frames("ofdm-cdl-c", size)
    ours, plain = (PaperResNet(2, grids.pilots.shape, 2).to(memory_format=torch.channels_last) for _ in range(2))
    for name, layer in list(plain.named_modules()):
        if isinstance(layer, WinogradConv2d):
            plain.set_submodule(name, resized(layer).to(memory_format=torch.channels_last))

    @torch.set_grad_enabled(trains)
    def run(network):
        planes = network(grids.y, grids.noise_variance, grids.pilots)
        if trains:
            planes.square().mean().backward()

    beside(benchmark, report, lambda: run(ours), lambda: run(plain), size)
