"""Takes the budget's mean for the offset."""

from benchmark import Access
from toy_task.link import Slicer


class Calibrated(Slicer):
    access = Access.UNLABELLED

    def calibrate(self, target):
        self.offset = target.draw().y.mean()

    def slice(self, bursts):
        return bursts.y - self.offset
