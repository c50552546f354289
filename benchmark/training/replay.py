"""Reading a recipe cannot tell all that it depends on, so stored weights are checked by taking its first step again."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook

from ..core.copying import copy_sharing, pickled
from .session import Session, Training


class _FirstStep(BaseException):
    """Ends a replay. It is no Exception, so that it passes a recipe's own handlers."""


def takes_first_step(training: Training, session: Session, expected: list[float] | None, tolerance: float) -> bool:
    """Whether the recipe's first optimiser step, taken on a copy of the network, has the `expected` signature."""

    def stop(optimiser: torch.optim.Optimizer) -> None:
        raise _FirstStep(signature(optimiser))

    if expected is None:
        return True  # it takes no optimiser step, and could be replayed only as a whole
    started, originals = time.process_time(), (training.network, training.settings)
    try:
        with at_each_step(stop):
            training.run(*copy_sharing(originals, pickled(originals)[1]))
    except _FirstStep as step:
        return all(math.isclose(*pair, rel_tol=tolerance) for pair in zip(step.args[0], expected, strict=True))
    finally:
        training.network.zero_grad()
        session.saved_seconds -= time.process_time() - started
    return False


@contextlib.contextmanager
def at_each_step(action: Callable[[torch.optim.Optimizer], object]) -> Iterator[None]:
    """Call `action` after each step of any optimiser."""

    def hook(optimiser: torch.optim.Optimizer, *_: object) -> None:
        action(optimiser)

    with register_optimizer_step_post_hook(hook):
        yield


def signature(optimiser: torch.optim.Optimizer) -> list[float]:
    """The total size of the weights after a step, and that of the gradients behind it."""
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    return [total_size(weights), total_size(weight.grad.to_dense() for weight in weights if weight.grad is not None)]


def total_size(tensors: Iterable[Tensor]) -> float:
    """The sum of all magnitudes."""
    return sum(float((each.detach().abs() if each.dtype != torch.bool else each).double().sum()) for each in tensors)
