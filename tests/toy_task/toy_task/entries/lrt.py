"""Knows the offset. Another task has an entry of this name too."""

from benchmark import Access
from toy_task.link import Slicer


class Lrt(Slicer):
    access, bound = Access.CHANNEL, True

    def slice(self, bursts):
        return bursts.y - bursts.offset
