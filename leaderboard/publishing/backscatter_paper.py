"""Liu, Wei, Ng, Yuan and Liang, "Deep Transfer Learning for Signal Detection in Ambient Backscatter Communications"."""

from collections.abc import Callable
from dataclasses import replace

from benchmark.statistics.intervals import Estimate
from benchmark.store.records import Latency

from .claims import Claim, Evidence, Measure, Setting, gap, gap_between, rate
from .measures import Measurement, factor, largest, log_rates, rate_ratio

QPSK, GAUSSIAN = "backscatter-qpsk", "backscatter-gaussian"
SWEEPS = ("gaussian", "samples", "antennas", "zeta", "distance")
TWINS = {QPSK: "backscatter-rician"} | {f"backscatter-{name}": f"backscatter-rician-{name}" for name in SWEEPS}
SETTINGS = (Setting("Rayleigh", "standard"), Setting("Rician, in phase", "standard", TWINS))
DETECTORS = ("lrt", "cmnet-dtl", "ed", "svm")


def _spread_at_six_antennas(evidence: Evidence) -> Measurement:
    best, *others = evidence.curves("backscatter-antennas", *DETECTORS)
    return largest({other.series.label: rate_ratio((other, 6), (best, 6)) for other in others})


def _fall(scenario: str, first: float, last: float) -> Measure:
    def measure(evidence: Evidence) -> Measurement:
        curves = evidence.curves(scenario, *DETECTORS)
        return largest({curve.series.label: rate_ratio((curve, last), (curve, first)) for curve in curves})

    return measure


def _slope_against_lrt(evidence: Evidence) -> Measurement:
    curves = evidence.curves("backscatter-samples", "cmnet-dtl", "lrt")
    ours_last, ours_first, best_last, best_first = log_rates(*((curve, x) for curve in curves for x in (40, 10)))
    return factor(ours_last - ours_first - (best_last - best_first))


def _milliseconds(seconds: Callable[[Latency], float]) -> Measure:
    """CMNet's work does not depend on the channel, so three scenarios are three repeats of one timing."""

    def measure(evidence: Evidence) -> Measurement:
        plain = replace(evidence, setting=SETTINGS[0])
        repeats = [plain.latencies(scenario, "cmnet-dtl")[0] for scenario in (QPSK, GAUSSIAN, TWINS[QPSK])]
        low, middle, high = sorted(1e3 * seconds(latency) for latency in repeats)
        return Measurement(Estimate(middle, low, high), f"{middle:.1f} ms; three passes: {low:.1f} to {high:.1f}")

    return measure


CLAIMS = (
    Claim("CMNet is close to the LRT", "cmnet-dtl less lrt, dB", gap(QPSK, "cmnet-dtl", "lrt"), most=1),
    Claim("Also under a Gaussian source", "The same", gap(GAUSSIAN, "cmnet-dtl", "lrt"), most=1),
    Claim("CMNet gains 4 dB over the SVM", "svm less cmnet-dtl, dB", gap(QPSK, "svm", "cmnet-dtl"), least=3),
    Claim("CMNet beats the energy detector", "ed less cmnet-dtl, dB", gap(QPSK, "ed", "cmnet-dtl"), least=0),
    Claim("The SVM is slightly worse than that", "svm less ed, dB", gap(QPSK, "svm", "ed"), least=0, most=2),
    Claim("All are close at M = 6", "Largest BER over that of lrt", _spread_at_six_antennas, most=2),
    *(
        Claim(
            f"A Gaussian source is slightly worse than QPSK for {name}",
            f"{entry}, Gaussian less QPSK, dB",
            gap_between(entry, GAUSSIAN, QPSK),
            least=0,
            most=2,
        )
        for name, entry in (("the LRT", "lrt"), ("CMNet", "cmnet-dtl"))
    ),
    Claim("Every BER falls with N", "Largest BER ratio, N = 100 to 10", _fall("backscatter-samples", 10, 100), most=1),
    Claim("CMNet's falls as fast as the LRT's", "Its ratio over lrt's, N = 40 to 10", _slope_against_lrt, most=2),
    Claim("Every BER falls with M", "Largest BER ratio, M = 16 to 2", _fall("backscatter-antennas", 2, 16), most=1),
    Claim("Every BER falls with zeta", "Largest BER ratio, -5 to -20 dB", _fall("backscatter-zeta", -20, -5), most=1),
    Claim(
        "CMNet reaches BER 1e-2 at 2 m",
        "BER of cmnet-dtl",
        rate("backscatter-distance", "cmnet-dtl", 2),
        most=0.0125,
    ),
    Claim(
        "Detection takes 2.6 ms",
        "Median for 240 symbols on one CPU thread, ms",
        _milliseconds(lambda latency: latency.median_seconds),
        most=3.25,
    ),
    Claim(
        "A whole frame would fit into that time",
        "Detection and adaptation, ms",
        _milliseconds(lambda latency: latency.median_seconds + (latency.adapt_seconds or 0)),
        most=3.25,
    ),
)
