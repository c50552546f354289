"""Frames as an entry sees them: named tensors, without those that its access does not allow."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import torch
from torch import Tensor

from .access import Access


class Batch:
    """Index it like a tensor's first axis to get some of its frames."""

    shared: ClassVar[tuple[str, ...]]
    """The fields without a frame axis."""
    needs: ClassVar[dict[str, Access]]
    """The least access that shows a field in the target domain."""
    answer: ClassVar[str]
    """The field that holds the sent bits, which no test frame has."""

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __len__(self) -> int:
        return next((len(value) for name, value in vars(self).items() if name not in self.shared), 0)

    def __getitem__(self, frames: int | slice | Tensor | list[int]) -> Self:
        index = [frames] if isinstance(frames, int) else frames
        return self._map(lambda name, value: value if name in self.shared else value[index])

    def __repr__(self) -> str:
        fields = (f"{name}={list(v.shape) if isinstance(v, Tensor) else v}" for name, v in vars(self).items())
        return f"{type(self).__name__}({', '.join(fields)})"

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, Tensor))

    @property
    def llr_shape(self) -> tuple[int, ...]:
        """The shape of the LLRs that an entry returns for this batch; its first axis is the samples."""
        raise NotImplementedError

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Self:
        """The same fields on `device`."""
        return self._map(lambda _, value: value.to(device, non_blocking=non_blocking))

    def clone(self) -> Self:
        """A copy that shares no tensor with this batch."""
        return self._map(lambda _, value: value.clone())

    def replace(self, **fields: Any) -> Self:
        """This batch with `fields` changed or added."""
        return type(self)(**vars(self) | fields)

    def without(self, field: str) -> Self:
        """This batch with one field left out."""
        return type(self)(**{name: value for name, value in vars(self).items() if name != field})

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        """The frames of all `batches`, in order."""

        def join(name: str, first: Tensor) -> Tensor:
            return first.clone() if name in cls.shared else torch.cat([vars(batch)[name] for batch in batches])

        return batches[0]._map(join)

    def visible(self, access: Access, *, testing: bool) -> Self:
        """The fields that `access` allows. Those that are not the received signal are copies, of no larger tensor."""
        allowed = {
            name: value
            for name, value in vars(self).items()
            if access.includes(self.needs.get(name, Access.NONE)) and not (testing and name == self.answer)
        }
        copied = {*self.needs, *self.shared}
        return type(self)(**allowed)._map(lambda name, value: value.clone() if name in copied else value)

    def _map(self, change: Callable[[str, Tensor], Tensor]) -> Self:
        return type(self)(**{name: change(name, v) if isinstance(v, Tensor) else v for name, v in vars(self).items()})

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name == self.answer:
                raise AttributeError(f"'{name}' is withheld: only labelled training frames have it")
            if name in self.needs:
                raise AttributeError(f"'{name}' is withheld: it needs `access = Access.{self.needs[name].name}`")
            raise AttributeError(f"{type(self).__name__} has no '{name}'; it has {', '.join(vars(self))}", name=name)
