"""Uyoata and Adeogun, "On Transfer Learning for a Fully Convolutional Deep Neural SIMO Receiver"."""

import math

from benchmark.statistics.scores import Statistic

from .claims import RANKING_SEEDS, Claim, Evidence, Measure, Setting, gap, gap_between, rate
from .measures import Measurement, decibels_above, factor, largest, log_rates, rate_ratio

UMI, MIXTURE = "ofdm-cdl-c-to-umi", "ofdm-cdl-mix-to-umi"
SETTINGS = (Setting("Compact ResNet", "standard"), Setting("The paper's ResNet", "paper"))
# BLER at 2 dB, read off the paper's Fig. 8 to about 20%.
FIGURE_8 = {
    "no-transfer": 0.27,
    "feature-extraction": 0.011,
    "scratch": 0.009,
    "partial-finetune": 0.0075,
    "full-finetune": 0.005,
    "scratch-full": 0.0011,
}


def _partial_against_rivals(scenario: str) -> Measure:
    def measure(evidence: Evidence) -> Measurement:
        partial, *rivals = evidence.curves(scenario, "partial-finetune", "full-finetune", "feature-extraction")
        return largest({f"less {rival.series.label}": decibels_above(partial, rival, 1e-2) for rival in rivals})

    return measure


def _mixture_gain(evidence: Evidence) -> Measurement:
    single, mixed = evidence.across("no-transfer", UMI, MIXTURE)
    return rate_ratio((single, 2), (mixed, 2))


def _distance_from_figure_8(evidence: Evidence) -> Measurement:
    factors = {}
    for curve in evidence.curves(UMI, *FIGURE_8):
        (ours,) = log_rates((curve, 2))
        apart = ours.values - math.log10(FIGURE_8[curve.series.label])
        name, sign = ("worse", 1) if apart[0] > 0 else ("better", -1)
        factors[f"{curve.series.label}, {name}"] = factor(Statistic(sign * apart, ours.seeds))
    return largest(factors)


def _ranking(
    statement: str, quantity: str, measure: Measure, least: float = -math.inf, most: float = math.inf
) -> Claim:
    return Claim(statement, quantity, measure, least, most, RANKING_SEEDS)


CLAIMS = (
    Claim(
        "On CDL-C the network has BLER 7.4e-3 at -1 dB (Sionna's tutorial)",
        "BLER of no-transfer",
        rate("ofdm-cdl-c", "no-transfer", -1),
        most=0.0148,
    ),
    Claim("Fig. 8's six curves, at 2 dB", "Largest factor between ours and theirs", _distance_from_figure_8, most=2),
    *(
        _ranking(
            f"Partial fine-tuning is best {change}",
            "partial-finetune less the best other transfer, dB",
            _partial_against_rivals(scenario),
            most=-0.1,
        )
        for change, scenario in (
            ("from QPSK to 16QAM", "ofdm-qpsk-to-16qam"),
            ("from QPSK to 64QAM", "ofdm-qpsk-to-64qam"),
            ("from 30 to 60 kHz", "ofdm-30-to-60-khz"),
            ("from 30 to 120 kHz", "ofdm-30-to-120-khz"),
        )
    ),
    _ranking(
        "For 64QAM it is 0.5 dB from full training, at BLER 1e-3",
        "partial-finetune less scratch-full, dB",
        gap("ofdm-qpsk-to-64qam", "partial-finetune", "scratch-full", 1e-3),
        most=0.625,
    ),
    _ranking(
        "For 120 kHz it is 0.2 dB from that",
        "The same",
        gap("ofdm-30-to-120-khz", "partial-finetune", "scratch-full"),
        most=0.25,
    ),
    Claim(
        "60 kHz works reasonably unadapted",
        "no-transfer less scratch-full, dB",
        gap("ofdm-30-to-60-khz", "no-transfer", "scratch-full"),
        most=1,
    ),
    *(
        _ranking(
            f"On UMi, {kind} fine-tuning beats training on the budget alone",
            f"scratch less {kind}-finetune, dB",
            gap(UMI, "scratch", f"{kind}-finetune"),
            least=0,
        )
        for kind in ("full", "partial")
    ),
    _ranking(
        "Full beats partial by 0.5 dB, at BLER 2e-2",
        "partial-finetune less full-finetune, dB",
        gap(UMI, "partial-finetune", "full-finetune", 2e-2),
        least=0.375,
    ),
    _ranking(
        "Full fine-tuning beats full training by 0.4 dB",
        "scratch-full less full-finetune, dB",
        gap(UMI, "scratch-full", "full-finetune"),
        least=0.3,
    ),
    _ranking(
        "A CDL mixture cuts the unadapted BLER five times, at 2 dB",
        "BLER of no-transfer, CDL-C over mixture",
        _mixture_gain,
        least=3.75,
    ),
    _ranking(
        "It helps only without target data",
        "full-finetune, CDL-C less mixture, dB",
        gap_between("full-finetune", UMI, MIXTURE),
        most=0.25,
    ),
    Claim(
        "UMi to CDL needs no adaptation",
        "no-transfer less scratch-full, dB",
        gap("ofdm-umi-to-cdl", "no-transfer", "scratch-full"),
        most=0.5,
    ),
    *(
        Claim(
            statement,
            "partial-finetune less scratch-full, dB",
            gap("ofdm-target-budget", "partial-finetune", "scratch-full", level, curve=35),
            most=1.25,
        )
        for statement, level in (
            ("35% of the data comes within about 1 dB, at BLER 1e-3", 1e-3),
            ("The same at BLER 1e-2, above the compact network's floor", 1e-2),
        )
    ),
)
