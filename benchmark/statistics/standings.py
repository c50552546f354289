"""A table's records, scored and ranked."""

import math
from dataclasses import dataclass
from functools import cached_property

from ..store.records import Board, Record
from .ranking import ranks
from .scores import CurveScore, Statistic, score
from .series import Series, series_of


@dataclass(frozen=True)
class Standing:
    """One curve of a board."""

    board: Board
    curve: float | None
    scores: list[CurveScore]
    """Best first, genies included."""
    unscored: list[Series]

    @property
    def series(self) -> list[Series]:
        return [score.series for score in self.scores] + self.unscored

    @cached_property
    def ranks(self) -> dict[str, int]:
        ranked = [score for score in self.scores if not score.series.entry.access.is_genie]
        return dict(zip((score.series.label for score in ranked), ranks(ranked), strict=True))

    @cached_property
    def bound(self) -> CurveScore | None:
        return next((score for score in self.scores if score.series.entry.bound), None)

    def gap_db(self, score: CurveScore) -> Statistic | None:
        return score.snr_above(self.bound) if self.bound and score.snr else None

    def find(self, label: str) -> CurveScore | None:
        return next((score for score in self.scores if score.series.label == label), None)


def standings(board: Board, records: list[Record]) -> list[Standing]:
    found = []
    for curve in sorted({record.curve for record in records}, key=lambda curve: curve or 0):
        every = series_of(record for record in records if record.curve == curve)
        scores = _best_first([score(series, board) for series in every if not series.problem])
        found.append(Standing(board, curve, scores, [series for series in every if series.problem]))
    return found


def _best_first(scores: list[CurveScore]) -> list[CurveScore]:
    """By the paired gap to the genie where there is one, since it does not depend on which frames an entry met."""
    bound = next((score for score in scores if score.series.entry.bound), None)

    def order(score: CurveScore) -> tuple[float, float, str]:
        gap = score.snr_above(bound) if bound else None
        if bound and bound.snr and gap and score.snr:
            return bound.snr.value + gap.value, score.mean_log.value, score.series.label
        return score.snr.value if score.snr else math.inf, score.mean_log.value, score.series.label

    return sorted(scores, key=order)
