"""Gradient training. Lightning takes seconds to import, so only a call of `fit` brings it in."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.optim import Adam, Optimizer


def fit(
    network: nn.Module,
    loss: Callable[[Any, Any], Tensor],
    batches: Sequence[Any],
    learning_rate: float,
    *,
    decay: bool = True,
    optimiser: Callable[[list[nn.Parameter], float], Optimizer] | None = None,
) -> None:
    """Take one step on `loss(network, batch)` for each of `batches`, on the network's device.

    The steps are Adam's, or those of `optimiser(trainable parameters, learning_rate)`, such as `torch.optim.AdamW`.
    With `decay`, every learning rate warms up over the first 3% of the steps and then falls to zero along a cosine.
    The network stays in the mode that it is in; `TrainingData.train` hands it over in training mode.
    SIGINT and SIGTERM act as they do outside the call. Inside `TrainingData.train`, an interrupted call resumes from
    its last checkpoint.
    """
    from .lightning_loop import Fitting

    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    make_optimiser = optimiser or partial(Adam, foreach=True)
    Fitting(network, loss, batches, make_optimiser(trainable, learning_rate), decay).run()
