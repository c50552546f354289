"""Liu, Wei, Ng, Yuan and Liang, "Deep Transfer Learning for Signal Detection in Ambient Backscatter Communications"."""

from collections.abc import Callable

from benchmark.statistics.intervals import Estimate
from benchmark.store.records import Latency

from .claims import Claim, Evidence, Measure, Setting, gap, gap_between, rate
from .measures import Measurement, factor, largest, log_rates, rate_ratio

QPSK, GAUSSIAN = "backscatter-qpsk", "backscatter-gaussian"
SWEEPS = ("gaussian", "samples", "antennas", "zeta", "distance")
TWINS = {QPSK: "backscatter-rician"} | {f"backscatter-{name}": f"backscatter-rician-{name}" for name in SWEEPS}
SETTINGS = (Setting("Rayleigh", "standard"), Setting("Rician, in phase", "standard", TWINS))
TIMING_SETTINGS = (Setting("Time on one CPU thread", "standard"),)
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
    """CMNet's work does not depend on the channel, so three scenarios are three passes of one timing.

    Their range stands in the place of an interval.
    """

    def measure(evidence: Evidence) -> Measurement:
        repeats = [evidence.latencies(scenario, "cmnet-dtl")[0] for scenario in (QPSK, GAUSSIAN, TWINS[QPSK])]
        low, middle, high = sorted(1e3 * seconds(latency) for latency in repeats)
        return Measurement(
            Estimate(middle, low, high), f"{middle:.1f} ms; the three passes took {low:.1f} to {high:.1f} ms"
        )

    return measure


CLAIMS = (
    *(
        Claim(
            f"CMNet is close to the LRT under a {source} source",
            f'"almost the same" (Fig. 7{part})',
            "cmnet-dtl minus lrt, dB",
            gap(scenario, "cmnet-dtl", "lrt"),
            most=1,
        )
        for source, part, scenario in (("QPSK", "a", QPSK), ("Gaussian", "b", GAUSSIAN))
    ),
    Claim(
        "CMNet gains over the SVM", "4 dB (Fig. 7a)", "svm minus cmnet-dtl, dB", gap(QPSK, "svm", "cmnet-dtl"), least=3
    ),
    Claim(
        "CMNet beats the energy detector",
        '"substantially" (Fig. 7a)',
        "ed minus cmnet-dtl, dB",
        gap(QPSK, "ed", "cmnet-dtl"),
        least=0,
    ),
    Claim(
        "The SVM is slightly worse than the energy detector",
        '"slightly worse" (Fig. 7a)',
        "svm minus ed, dB",
        gap(QPSK, "svm", "ed"),
        least=0,
        most=2,
    ),
    Claim(
        "All detectors are close at M = 6",
        '"perform closely" (Fig. 8b)',
        "Largest BER over that of lrt",
        _spread_at_six_antennas,
        most=2,
    ),
    *(
        Claim(
            f"A Gaussian source is slightly worse than QPSK for {name}",
            '"slightly worse" (Fig. 7b)',
            f"{entry}, Gaussian minus QPSK, dB",
            gap_between(entry, GAUSSIAN, QPSK),
            least=0,
            most=2,
        )
        for name, entry in (("the LRT", "lrt"), ("CMNet", "cmnet-dtl"))
    ),
    Claim(
        "Every BER falls with N",
        '"decreases" (Fig. 8a)',
        "Largest ratio of the BER at N = 100 to that at 10",
        _fall("backscatter-samples", 10, 100),
        most=1,
    ),
    Claim(
        "CMNet's BER falls with N as fast as the LRT's",
        '"the same slope" (Fig. 8a)',
        "The ratio of the BER at N = 40 to that at 10, cmnet-dtl's over lrt's",
        _slope_against_lrt,
        most=2,
    ),
    Claim(
        "Every BER falls with M",
        '"Similar results" to those over N (Fig. 8b)',
        "Largest ratio of the BER at M = 16 to that at 2",
        _fall("backscatter-antennas", 2, 16),
        most=1,
    ),
    Claim(
        "Every BER falls with zeta",
        '"decreases" (Fig. 9a)',
        "Largest ratio of the BER at -5 dB to that at -20 dB",
        _fall("backscatter-zeta", -20, -5),
        most=1,
    ),
    Claim(
        "CMNet works at 2 m",
        "1e-2 (Fig. 9b)",
        "BER of cmnet-dtl",
        rate("backscatter-distance", "cmnet-dtl", 2),
        most=0.0125,
    ),
)
TIMING_CLAIMS = (
    Claim(
        "Detection is fast",
        "2.6 ms on a GPU",
        "Detection of 240 symbols, ms",
        _milliseconds(lambda latency: latency.median_seconds),
        most=3.25,
    ),
    Claim(
        "A frame's adaptation fits into that time too",
        "2.6 ms on a GPU; it gives no time for adaptation",
        "Detection and adaptation, ms",
        _milliseconds(lambda latency: latency.median_seconds + (latency.adapt_seconds or 0)),
        most=3.25,
    ),
)
