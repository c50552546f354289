"""A worker process: it reads jobs on standard input and answers on what was standard output."""

import contextlib
import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any, BinaryIO

from ..core.garbage import collect_rarely

# Only some jobs need these. The driver hears which, and has them imported once for all later workers.
SLOW_IMPORTS = ("numba", "benchmark.phy.sionna_phy", "torch._dynamo", "pytorch_lightning", "sklearn.svm")


def main() -> None:
    """Carry out jobs until the driver is gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver handles Ctrl-C
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # An entry's print() and input() must not touch the driver's messages.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    faulthandler.enable(all_threads=False)
    sys.path[:] = pickle.load(incoming)
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, messages), daemon=True).start()

    collect_rarely()

    import torch

    from .handlers import Handler

    torch.set_num_threads(1)

    def send(message: Any) -> None:
        try:
            pickle.dump(message, outgoing)
            outgoing.flush()
        except BrokenPipeError:
            os._exit(1)

    handler = Handler(send)
    while True:
        job, new, kept = pickle.loads(messages.get())
        handler.keep_only(kept)
        handler.trained |= new
        outcome = handler.handle(job)
        send((outcome, [name for name in SLOW_IMPORTS if name in sys.modules]))


def _listen(incoming: BinaryIO, messages: queue.SimpleQueue[bytes]) -> None:
    """Ends the worker as soon as its driver is gone, even in the middle of a job."""
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(incoming))
    os._exit(0)


if __name__ == "__main__":
    main()
