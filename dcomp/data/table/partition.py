"""How to get one block of a table, inside whichever task needs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

from dask.delayed import Delayed

from dcomp.base.runtime.tasks import current_client, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.selection.conditions import Condition

Built = TypeVar("Built")
Load = Callable[..., Block]


class PerClient(Generic[Built]):
    """Part of a graph, built on first use, and again for each client: a table outlives its clusters."""

    def __init__(self, build: Callable[[], Built]) -> None:
        self._build = build
        self._built: dict[str | None, Built] = {}

    def get(self) -> Built:
        client = current_client()
        owner = client.id if client else None
        if owner not in self._built:
            self._built[owner] = self._build()
        return self._built[owner]

    def __reduce__(self) -> tuple[Any, ...]:
        return PerClient, (self._build,)


class Computed(NamedTuple):
    """The result of one of some tasks, such as one part of a shuffle."""

    tasks: PerClient[list[Delayed]]
    position: int = 0

    def node(self) -> Delayed:
        return self.tasks.get()[self.position]


class Fetched:
    """A value that the workers read for themselves, so that it does not pass through the scheduler."""

    def __init__(self, name: str, fetch: Callable[[], Any]) -> None:
        self._fetch, self._node = fetch, task(name, fetch)

    def node(self) -> Delayed:
        return self._node

    def getter(self) -> Callable[[], Any]:
        return self._fetch


Input = Shared | Fetched | Computed | Delayed


def nodes(inputs: Sequence[Input]) -> list[Delayed]:
    return [value if isinstance(value, Delayed) else value.node() for value in inputs]


@runtime_checkable
class Skipping(Protocol):
    """A `load` that may know, without reading them, that some of its files have no row for a condition."""

    def narrowed(self, conditions: Sequence[Condition]) -> Load | None:
        """The load without those files, or None if that leaves none."""


class Partition(NamedTuple):
    """`load(carried, *inputs)` gives the block with just the carried columns named. It is picklable."""

    load: Load
    inputs: tuple[Input, ...] = ()

    @classmethod
    def holding(cls, block: Block) -> "Partition":
        return cls.given(Shared(block, "rows"))

    @classmethod
    def given(cls, block: Input) -> "Partition":
        """The partition whose block, with all carried columns, is an input."""
        return cls(_select, (block,))

    @property
    def held(self) -> Block | None:
        """The block, if it lies in the caller's memory."""
        return self.inputs[0].value if self.load is _select and isinstance(self.inputs[0], Shared) else None

    def then(self, step: Load, needs: Sequence[str] = (), inputs: Sequence[Input] = ()) -> "Partition":
        """This partition after `step(block, *inputs)`, which may look at the carried columns in `needs`.

        The step must treat each row on its own, and leave the values of carried columns as they are.
        """
        return Partition(_Stepped(self.load, len(self.inputs), step, tuple(needs)), (*self.inputs, *inputs))

    def narrowed(self, conditions: Sequence[Condition]) -> "Partition | None":
        """The partition without rows that are known to fail the conditions, or None if all do."""
        load = _narrowed(self.load, conditions)
        return None if load is None else Partition(load, self.inputs)

    def apply(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], carried: Sequence[str]
    ) -> Delayed:
        """One task that loads the block and calls the function, so that no block waits in memory."""
        call = partial(_load_then_call, self.load, tuple(carried), function)
        return task(name, call, nodes(self.inputs), *args)


@dataclass(frozen=True)
class _Stepped:
    load: Load
    n_inputs: int
    step: Load
    needs: tuple[str, ...]

    def __call__(self, carried: Sequence[str], *inputs: Any) -> Block:
        block = self.load(tuple(dict.fromkeys([*carried, *self.needs])), *inputs[: self.n_inputs])
        return self.step(block, *inputs[self.n_inputs :]).carrying(carried)

    def narrowed(self, conditions: Sequence[Condition]) -> Load | None:
        load = _narrowed(self.load, conditions)
        return None if load is None else replace(self, load=load)


def _narrowed(load: Load, conditions: Sequence[Condition]) -> Load | None:
    return load.narrowed(conditions) if isinstance(load, Skipping) else load


def _select(carried: Sequence[str], block: Block) -> Block:
    return block.carrying(carried)


def _load_then_call(
    load: Load, carried: tuple[str, ...], function: Callable[..., Any], inputs: list[Any], *args: Any
) -> Any:
    return function(load(carried, *inputs), *args)
