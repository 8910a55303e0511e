"""The second stage of a fit: terms for each value of a column, around a common space that stays as it is.

A pilot task learns the axes and the priors. If it saw the whole table, its terms are the result. Otherwise the
table is shuffled by value, and a task for each shard fits that shard's values.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Codes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import carried_name
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, name_some
from dcomp.models.space.model import Model
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.terms.axes import telling_axes, turned
from dcomp.models.space.terms.kernels import FIRST_WEIGHT
from dcomp.models.space.terms.model import Terms, cell_keys, values_and_items
from dcomp.models.space.terms.offsets import Offsets, fit_offsets, learn_offsets
from dcomp.models.space.terms.residuals import Residuals
from dcomp.models.space.terms.units import Rows, Units, numbered
from dcomp.models.space.terms.weighting import Prior, fit_terms, learn_terms, pooled_terms

PILOT_ROWS, _PILOT_ROWS_AN_ITEM = 250_000, 20
# A value's terms are fitted to at most so many rows.
_VALUE_ROWS, _VALUE_ROWS_AN_ITEM = 500_000, 50
# Values are fitted together while their matrices of information have so many entries, and their rows are so few.
_ENTRIES, _PILOT_VALUES, _ROWS_AT_ONCE = 2**21, 3000, 2**15


# Each Newton step of a shard is a pass over a large table, so they end sooner than the pilot's.
_ROUGHLY_SETTLED = 5e-4


class _Setting(NamedTuple):
    """`values` and `lapses` are by unit."""

    model: Model
    values: Codes
    lapses: Doubles
    may_turn: bool


class _Learnt(NamedTuple):
    """`variances` are those of each item's offsets."""

    turn: Doubles | None
    pooled: Doubles
    prior: Prior
    variances: Doubles


class _Fitted(NamedTuple):
    values: Codes
    logs: Doubles
    offsets: Offsets


def units_by(table: Comparisons, by: object) -> Units:
    """The units of a column that a user named, which must have two values or more."""
    if not isinstance(by, str):
        raise InputError(f"`by=` takes the name of one carried column, not {by!r}.")
    units = Units.of(table, carried_name(table, by))
    values = units.naming.values.index[np.unique(units.values)]
    if len(values) < 2:
        found = f"only the value {name_some(values)}" if len(values) else "no value"
        raise InputError(
            f'The column "{by}" has {found} in these answers, so there is nothing to tell apart. '
            "Give `by=` a column with two values or more."
        )
    return units


def lapses_by_unit(common: Posterior, units: Units) -> Doubles:
    raters = units.naming.raters
    return np.append([] if raters is None else common.lapses_of(raters.index), common.lapse)[units.raters]


def residuals_of(common: Posterior, rows: Rows, lapses: Doubles) -> Residuals:
    """The rows' codes are the posterior's, and `lapses` is by unit."""
    return Residuals(rows.choices, common, lapses[rows.units])


def with_terms(model: Model, table: Comparisons, units: Units, seed: int, *, may_turn: bool = True) -> Model:
    """The model with terms for the values of the units. The table is in the kind that was asked."""
    n_terms, n_items = FIRST_WEIGHT + model.n_components, len(model.items)
    logs, parts = np.zeros((units.n_values, n_terms), np.float32), []
    if model.found_signal:
        lookup, setting = codes_of(model.items, table.items), _setting(model, units, may_turn)
        most_rows, most_values = max(PILOT_ROWS, _PILOT_ROWS_AN_ITEM * n_items), _ENTRIES // n_terms**2
        shares = units.sample(units.values, most_rows, seed, min(most_values, _PILOT_VALUES))
        pilot = task("learn-terms", _pilot, units.gather(table, shares, lookup, seed), setting.node())
        learnt, *parts = compute(pilot, "Fitting terms")
        model = model if learnt.turn is None else turned(model, learnt.turn)
        if (shares < 1).any():
            most_rows = max(_VALUE_ROWS, _VALUE_ROWS_AN_ITEM * n_items)
            shares = np.minimum(1, most_rows / units.by_value(units.rows)[units.values])
            shared = _setting(model, units).node(), Shared(learnt, "terms").node()
            shards = units.shards(table, shares, lookup, seed)
            fitted = compute([task("fit-terms", _shard, rows, *shared) for rows in shards], "Fitting terms")
            parts = [part for shard in fitted for part in shard]
        for part in parts:
            logs[part.values] = part.logs - learnt.pooled
    keys = np.concatenate([np.zeros(0, np.uint64), *(part.offsets.keys for part in parts)])
    offsets = np.concatenate([model.means[:0], *(part.offsets.offsets for part in parts)])
    labels, order = units.naming.values, np.argsort(keys)
    return replace(model, terms=Terms(labels.column, labels.index, logs, keys[order], offsets[order]))


def _setting(model: Model, units: Units, may_turn: bool = False) -> Shared:
    lapses = lapses_by_unit(model.posterior, units)
    return Shared(_Setting(replace(model, terms=None), units.values, lapses, may_turn), "space")


def _pilot(rows: Rows, setting: _Setting) -> tuple[_Learnt, *tuple[_Fitted, ...]]:
    model = setting.model
    n_terms = FIRST_WEIGHT + model.n_components
    values, owners = numbered(setting.values[rows.units])
    if len(values) < 2:
        # Nothing tells the values apart, so each gets the common terms.
        prior = Prior(np.zeros(n_terms), np.full(n_terms, 1e-12))
        return (_Learnt(None, prior.means, prior, np.zeros(len(model.items))),)
    residuals, turn = residuals_of(model.posterior, rows, setting.lapses), None
    if setting.may_turn and model.n_components > 1 and not model.nonnegative:
        turn = telling_axes(residuals, owners, pooled_terms(residuals, FIRST_WEIGHT), model.n_components)
    if turn is not None:
        residuals = residuals_of(turned(model, turn).posterior, rows, setting.lapses)
    pooled = pooled_terms(residuals, n_terms)
    logs, prior = learn_terms(residuals, owners, len(values), pooled)
    offsets, variances = learn_offsets(residuals, logs, owners)
    return _Learnt(turn, pooled, prior, variances), _fitted(values, logs, offsets)


def _shard(rows: Rows, setting: _Setting, learnt: _Learnt) -> list[_Fitted]:
    by_row, parts, start = setting.values[rows.units], [], 0
    residuals = residuals_of(setting.model.posterior, rows, setting.lapses)
    ends = np.flatnonzero(np.diff(by_row, append=-1)) + 1
    most_values = max(_ENTRIES // len(learnt.pooled) ** 2, 1)
    while len(ends):
        n_values = int(np.clip(ends.searchsorted(start + _ROWS_AT_ONCE), 1, most_values))
        own, ends = ends[:n_values], ends[n_values:]
        owners = np.arange(n_values, dtype=np.int32).repeat(np.diff(own, prepend=start))
        part, start = residuals.part(slice(start, own[-1])), own[-1]
        logs = fit_terms(part, owners, n_values, learnt.prior, _ROUGHLY_SETTLED)
        parts.append(_fitted(by_row[own - 1], logs, fit_offsets(part, logs, owners, learnt.variances)))
    return parts


def _fitted(values: Codes, logs: Doubles, offsets: Offsets) -> _Fitted:
    owners, items = values_and_items(offsets.keys)
    return _Fitted(values, logs, offsets._replace(keys=cell_keys(values[owners], items)))
