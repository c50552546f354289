"""The targets that our own entries were set."""

from benchmark.scenario.loading import built_in_scenarios
from benchmark.statistics.ranking import LEVEL, contest

from .backscatter_paper import GAUSSIAN, QPSK
from .claims import Claim, Evidence, Setting, gap, rate
from .measures import Measurement, exactly, rate_ratio
from .receiver_paper import UMI

SETTINGS = (Setting("Our claim", "standard"),)


def _errors_against_cmnet(evidence: Evidence) -> Measurement:
    ours, theirs = evidence.curves(QPSK, "semi-blind", "cmnet-dtl")
    return rate_ratio((ours, 10), (theirs, 10))


def _speed_against_cmnet(evidence: Evidence) -> Measurement:
    ours, theirs = evidence.latencies(QPSK, "semi-blind", "cmnet-dtl")
    ratio = ours.frames_per_second / theirs.frames_per_second
    return exactly(ratio, f"{ratio:.0f} times")


def _scenarios_lost_to_cmnet(evidence: Evidence) -> Measurement:
    names = [name for name in built_in_scenarios() if name.startswith("backscatter-")]
    pairs = zip(evidence.across("semi-blind", *names), evidence.across("cmnet-dtl", *names), strict=True)
    results = [contest(list(pair)) for pair in pairs]
    leads = [result.difference[0, 1] < 0 for result in results if result.p_value[0, 1] <= LEVEL]
    return exactly(leads.count(False), f"worse on {leads.count(False)} of {len(names)}, better on {leads.count(True)}")


CLAIMS = (
    Claim("semi-blind, QPSK source", "Less lrt, dB", gap(QPSK, "semi-blind", "lrt"), most=0.2),
    Claim("semi-blind, Gaussian source", "The same", gap(GAUSSIAN, "semi-blind", "lrt"), most=0.2),
    Claim("semi-blind, Rician fading", "The same", gap("backscatter-rician", "semi-blind", "lrt"), most=0.5),
    Claim(
        "semi-blind makes fewer errors than CMNet", "BER over cmnet-dtl's, at 10 dB", _errors_against_cmnet, most=0.25
    ),
    Claim("It is faster", "Frames a second over cmnet-dtl's", _speed_against_cmnet, least=50),
    Claim("It is nowhere worse", "Scenarios where cmnet-dtl is significantly better", _scenarios_lost_to_cmnet, most=0),
    Claim("hybrid, CDL-C", "Less perfect-csi, dB", gap("ofdm-cdl-c", "hybrid", "perfect-csi"), most=0.13),
    *(
        Claim(
            f"hybrid without target data, QPSK to {modulation.upper()}",
            "hybrid-frozen less perfect-csi, dB",
            gap(f"ofdm-qpsk-to-{modulation}", "hybrid-frozen", "perfect-csi"),
            most=0.5,
        )
        for modulation in ("16qam", "64qam")
    ),
    *(
        Claim(
            f"On UMi, from a hundredth of the data, hybrid has half the BLER of the paper's best transfer, at {x} dB",
            "BLER",
            rate(UMI, "hybrid", x),
            most=most,
        )
        for x, most in ((2, 2.5e-3), (8, 4.5e-4))
    ),
)
