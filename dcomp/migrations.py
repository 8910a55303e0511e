"""How estimators and oracles are pickled, and how the pickles of earlier releases are opened.

A pickle names one function, `blank`, and the public name of a class. What was fitted is in it as the bytes of its
versioned file. So this module and that function never move, and everything else may.

The releases 043ff4c and 0b2c9b3 pickled their objects as they were, and so named internal modules. All that such
pickles need is here, and tests/released holds some of each kind.
"""

import abc
import copy
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterable
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, Self

from dcomp.errors import InputError

Fields = dict[str, Any]

#: Each move of a package, module or class that those releases pickled, in the order in which they were made.
#: While a module of `_NAMED_MODULES` exists, it must offer the classes that the pickles look for in it.
MOVED = [
    ("dcomp.space.oracle.Coordinates", "dcomp.migrations.Coordinates"),
    ("dcomp.boosting.model.Model", "dcomp.boosting.model.BoostedModel"),
    ("dcomp.boosting.state.State", "dcomp.boosting.state.BoostingState"),
    ("dcomp.space.validation", "dcomp.space.fitting.validation"),
    *((f"dcomp.{name}", f"dcomp.models.{name}") for name in ("boosting", "embedding", "hierarchy", "space")),
    *((f"dcomp.{name}", f"dcomp.data.{name}") for name in ("oracles", "table")),
]

_NAMED_MODULES = {
    "dcomp.boosting": ("calibration", "estimator", "model", "state"),
    "dcomp.embedding": ("estimator",),
    "dcomp.hierarchy": ("estimator", "tree"),
    "dcomp.oracles": ("active", "active_memory", "active_store", "distances", "points", "ratings"),
    "dcomp.space": ("estimator", "features", "model", "oracle", "prediction", "terms", "validation"),
    "dcomp.table": ("block", "question_sample"),
}

#: The attributes that a class has gained since its first release, each with the value for a pickle that lacks it.
_GAINED: dict[str, Fields] = {
    "dcomp:Hierarchy": {"via": None, "n_resamples": 0, "resample_by": "question"},
    "dcomp:Tree": {"_labels": None, "_support": None},
    "dcomp:TripletBoost": {"via": None},
    "dcomp.oracles:Active": {
        "kind": None,
        "both_orders": False,
        "concurrency": 1,
        "retries": 0,
        "_log": [],
        "_store": None,
        "_purpose": "chosen",
        "_spare_answers": 0,
        "_skipped": [],
        "_has_answered": False,
    },
}

_FORMAT_KEY, _FORMAT = "dcomp pickle format", 1


class AsFile(NamedTuple):
    """An attribute that a pickle holds under `key`, as the bytes of its file. `parse` also gets the file's name."""

    attribute: str
    key: str
    pieces: Callable[[Any], Iterable[Any]]
    parse: Callable[[bytes, str], Any]


class Pickled:
    """A public class whose pickles outlast the modules. It comes first among the bases."""

    _public_name: ClassVar[str]
    _as_file: ClassVar[AsFile | None] = None

    @classmethod
    def _packed(cls, fields: Fields) -> Fields:
        """The attributes, with each object of an internal class replaced by a file's bytes or by plain values."""
        if (file := cls._as_file) and file.attribute in fields:
            fields[file.key] = b"".join(file.pieces(fields.pop(file.attribute)))
        return fields

    @classmethod
    def _unpacked(cls, fields: Fields) -> Fields:
        if (file := cls._as_file) and file.key in fields:
            fields[file.attribute] = file.parse(fields.pop(file.key), "in this pickle")
        return fields

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # A user's subclass has no public name of ours, and is named as pickle names any class.
        return blank, (vars(type(self)).get("_public_name", type(self)),), self.__getstate__()

    def __getstate__(self) -> Fields:
        return self._packed(dict(vars(self))) | {_FORMAT_KEY: _FORMAT}

    def __setstate__(self, state: Fields) -> None:
        fields, name = dict(state), self._public_name
        if (version := fields.pop(_FORMAT_KEY, 0)) > _FORMAT:
            raise InputError(
                f"This pickle has format {version}, from a newer dcomp. This one reads up to format {_FORMAT}: "
                "upgrade dcomp."
            )
        fields = self._unpacked(fields) if version else _FROM_RELEASED.get(name, dict)(fields)
        vars(self).update(copy.deepcopy(_GAINED.get(name, {})) | fields)

    def __copy__(self) -> Self:
        """It shares what was fitted, which `copy` would otherwise write out and read again."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


def blank(kind: str | type) -> Any:
    """An object without attributes, for pickle to fill."""
    return object.__new__(pkgutil.resolve_name(kind) if isinstance(kind, str) else kind)


def _space(fields: Fields) -> Fields:
    """It also held what follows from its model."""
    derived = {"_coordinates", "n_components_", "similarity_", "prior_weight_", "found_signal_", "lapse_"}
    derived |= {"held_out_", "raters_", "dimensions_"}
    return {name: value for name, value in fields.items() if name not in derived}


def _classifier(fields: Fields) -> Fields:
    if "_model" in fields:
        fields.setdefault("via_reason_", "the model was trained that way")
        if "books" in (state := vars(fields["_model"].state)):
            state["accumulators"] = state.pop("books")
    return fields


def _active(fields: Fields) -> Fields:
    return fields | {"_lock": threading.RLock()}


_FROM_RELEASED: dict[str, Callable[[Fields], Fields]] = {
    "dcomp:Space": _space,
    "dcomp:TripletBoost": _classifier,
    "dcomp.oracles:Active": _active,
}


class Coordinates(abc.ABC):  # noqa: B024  # Only with the base of every oracle can it become one.
    """What `Space.draws` gave. It becomes a posterior without variance. A space's own is dropped."""

    def __setstate__(self, fields: Fields) -> None:
        kind, means = pkgutil.resolve_name(_today("dcomp.space.posterior.Posterior")), fields["means"]
        drawn = kind.of(means, 0 * means, items=fields["items"])
        self.__class__ = kind
        vars(self).update(vars(drawn), link=drawn.link._replace(dot=fields["ceiling"] > 0))


class _FormerModules:
    """Stands in for each module that the old pickles name, if Python finds no such module any more."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.rpartition(".")
        if name in _NAMED_MODULES or module in _NAMED_MODULES.get(package, ()):
            return ModuleSpec(name, self, is_package=name in _NAMED_MODULES)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_moved, module.__name__)


def _today(path: str) -> str:
    for old, new in MOVED:
        if f"{path}.".startswith(f"{old}."):
            path = new + path.removeprefix(old)
    return path


def _moved(module: str, name: str) -> Any:
    path = _today(former := f"{module}.{name}")
    # Only classes, so that code which still imports anything else from here fails.
    if path == former or not name[0].isupper():
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return pkgutil.resolve_name(path)


def find_former_modules() -> None:
    """A plain `pickle.load` imports dcomp before any of its modules, and so finds this in place."""
    sys.meta_path.append(_FormerModules())
