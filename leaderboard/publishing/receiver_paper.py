"""Uyoata and Adeogun, "On Transfer Learning for a Fully Convolutional Deep Neural SIMO Receiver"."""

import math
from functools import partial

from benchmark.statistics.statistic import Statistic

from .claims import RANKING_SEEDS, Claim, Evidence, Measure, Setting, gap, gap_between, rate
from .measures import Measurement, decibels_above, factor, largest, log_rates, rate_ratio

UMI, MIXTURE = "ofdm-cdl-c-to-umi", "ofdm-cdl-mix-to-umi"
SETTINGS = (
    Setting("Compact ResNet", "standard"),
    Setting("The paper's ResNet", "standard", parameters="[backbone=paper]"),
)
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
        ours, *rivals = evidence.curves(scenario, "partial-finetune", "full-finetune", "feature-extraction")
        return largest({f"against {rival.series.entry.name}": decibels_above(ours, rival, 1e-2) for rival in rivals})

    return measure


def _mixture_gain(evidence: Evidence) -> Measurement:
    single, mixed = evidence.across("no-transfer", UMI, MIXTURE)
    return rate_ratio((single, 2), (mixed, 2))


def _distance_from_figure_8(evidence: Evidence) -> Measurement:
    factors = {}
    for curve in evidence.curves(UMI, *FIGURE_8):
        (ours,) = log_rates((curve, 2))
        apart = ours.values - math.log10(FIGURE_8[curve.series.entry.name])
        name, sign = ("worse", 1) if apart[0] > 0 else ("better", -1)
        factors[f"{curve.series.entry.name}, {name}"] = factor(Statistic(sign * apart, ours.spread))
    return largest(factors)


# For claims that rank strategies.
_ranking = partial(Claim, seeds=RANKING_SEEDS)

CLAIMS = (
    Claim(
        "The network decodes CDL-C at -1 dB",
        "7.4e-3 (Sionna's tutorial)",
        "BLER of no-transfer",
        rate("ofdm-cdl-c", "no-transfer", -1),
        most=0.0148,
    ),
    Claim(
        "The six BLERs on UMi at 2 dB are those of Fig. 8",
        ", ".join(f"{name} {bler:g}" for name, bler in FIGURE_8.items()),
        "Largest factor between ours and the paper's",
        _distance_from_figure_8,
        most=2,
    ),
    *(
        _ranking(
            f"Partial fine-tuning is best {change}",
            f'"superior performance" (Fig. {figure})',
            "partial-finetune minus the best other transfer, dB",
            _partial_against_rivals(scenario),
            most=-0.1,
        )
        for change, figure, scenario in (
            ("from QPSK to 16QAM", 4, "ofdm-qpsk-to-16qam"),
            ("from QPSK to 64QAM", 5, "ofdm-qpsk-to-64qam"),
            ("from 30 to 60 kHz", 6, "ofdm-30-to-60-khz"),
            ("from 30 to 120 kHz", 7, "ofdm-30-to-120-khz"),
        )
    ),
    _ranking(
        "For 64QAM, partial fine-tuning comes near full training, at BLER 1e-3",
        "0.5 dB (Fig. 5)",
        "partial-finetune minus scratch-full, dB",
        gap("ofdm-qpsk-to-64qam", "partial-finetune", "scratch-full", 1e-3),
        most=0.625,
    ),
    _ranking(
        "For 120 kHz, partial fine-tuning comes near full training",
        "0.2 dB (Fig. 7)",
        "partial-finetune minus scratch-full, dB",
        gap("ofdm-30-to-120-khz", "partial-finetune", "scratch-full"),
        most=0.25,
    ),
    Claim(
        "60 kHz works unadapted",
        '"reasonable performance" (Fig. 6)',
        "no-transfer minus scratch-full, dB",
        gap("ofdm-30-to-60-khz", "no-transfer", "scratch-full"),
        most=1,
    ),
    *(
        _ranking(
            f"On UMi, {kind} fine-tuning beats training on the budget alone",
            '"some performance improvement" (Fig. 8)',
            f"scratch minus {kind}-finetune, dB",
            gap(UMI, "scratch", f"{kind}-finetune"),
            least=0,
        )
        for kind in ("full", "partial")
    ),
    _ranking(
        "On UMi, full fine-tuning beats partial, at BLER 2e-2",
        "about 0.5 dB (Fig. 8)",
        "partial-finetune minus full-finetune, dB",
        gap(UMI, "partial-finetune", "full-finetune", 2e-2),
        least=0.375,
    ),
    _ranking(
        "On UMi, full fine-tuning beats full training",
        "0.4 dB (the text on Fig. 8)",
        "scratch-full minus full-finetune, dB",
        gap(UMI, "scratch-full", "full-finetune"),
        least=0.3,
    ),
    _ranking(
        "A CDL mixture cuts the unadapted BLER on UMi, at 2 dB",
        "nearly 5 (Fig. 9)",
        "BLER of no-transfer, CDL-C over mixture",
        _mixture_gain,
        least=3.75,
    ),
    _ranking(
        "The mixture does not help after fine-tuning",
        'It "only improves" without target data (Fig. 9)',
        "full-finetune, CDL-C minus mixture, dB",
        gap_between("full-finetune", UMI, MIXTURE),
        most=0.25,
    ),
    Claim(
        "UMi to CDL needs no adaptation",
        'It "does not need any target dataset"; no figure',
        "no-transfer minus scratch-full, dB",
        gap("ofdm-umi-to-cdl", "no-transfer", "scratch-full"),
        most=0.5,
    ),
    *(
        Claim(
            f"35% of the data comes near full training, at BLER {words}",
            "nearly 1 dB at BLER 1e-3 (Fig. 10)",
            "partial-finetune minus scratch-full, dB",
            gap("ofdm-target-budget", "partial-finetune", "scratch-full", level, curve=35),
            most=1.25,
        )
        for level, words in ((1e-3, "1e-3"), (1e-2, "1e-2, above the compact network's floor"))
    ),
)
