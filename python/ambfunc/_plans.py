"""Plans, for repeated calls and for the axes."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ambfunc import _keyword_types as types
from ambfunc import _native
from ambfunc._arrays import Array, Lent, Loan, host_copy
from ambfunc._keywords import encode, given
from ambfunc._reports import warn

# What a forked child inherits may be in the middle of a run, so it is neither used nor freed.
_inherited: list[_native.Plan] = []


class Plan:
    """Work that one of the `plan_` functions has prepared.

    It keeps its buffers, and threads take turns with it. It can be pickled, and another process
    then plans anew.
    """

    def __init__(
        self, task: str, arrays: list[Array], settings: Mapping[str, Any], replica: Array = None
    ) -> None:
        with Loan() as loan:
            inputs = [loan.lend(array) for array in arrays]
            native = _native_plan(task, inputs, settings, replica, loan)
        self._recipe = task, native.examples, {**settings, "device": native.device}, replica
        self._planned = os.getpid(), native

    def __reduce__(self) -> tuple[Any, ...]:
        return _plan_again, self._recipe

    @property
    def _native(self) -> _native.Plan:
        if self._planned[0] != os.getpid():
            _inherited.append(self._planned[1])
            self._planned = _plan_again(*self._recipe)._planned
        return self._planned[1]

    def __call__(self, *arrays: Array, out: Array = None) -> Array:
        """The result for arrays like the planned ones, with any number of frames, in `out`."""
        if not arrays:
            raise TypeError("a plan is called with the signals, or with its matrix")
        native = self._native
        with Loan() as loan:
            return _run(native, [loan.lend(array) for array in arrays], out, loan)

    @cached_property
    def axes(self) -> dict[str, NDArray[np.float64]]:
        """The axes that are known, such as `doppler_bin`, `lag`, `doppler_hz` and `range_m`."""
        return dict(self._native.axes())

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one frame's map."""
        return tuple(self._native.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the map's cells."""
        return np.dtype(self._native.dtype)

    @property
    def device(self) -> str:
        """`cpu` or `cuda:N`."""
        return self._native.device

    def __repr__(self) -> str:
        return f"<ambfunc.Plan for {'×'.join(map(str, self.shape))} {self.dtype} on {self.device}>"


def _native_plan(
    task: str, inputs: list[Lent], settings: Mapping[str, Any], replica: Array, loan: Loan
) -> _native.Plan:
    pulse = None if replica is None else loan.lend(replica)
    return _native.Plan(task, inputs, encode(settings), pulse)


def _run(native: _native.Plan, inputs: list[Lent], out: Array, loan: Loan) -> Array:
    if out is None:
        out = loan.empty(native.shape_for(inputs), native.dtype)
    warn(native.run(inputs, loan.lend(out, writes=True)))
    return out


def computed(
    task: str, arrays: list[Array], settings: Mapping[str, Any], replica: Array = None
) -> Array:
    """Plans and runs at once. It is quicker than a `Plan`, as it lends each array only once."""
    with Loan() as loan:
        inputs = [loan.lend(array) for array in arrays]
        native = _native_plan(task, inputs, settings, replica, loan)
        warn(native.warnings)
        return _run(native, inputs, None, loan)


def _plan_again(
    task: str, examples: list[tuple[list[int], str]], settings: Mapping[str, Any], replica: Array
) -> Plan:
    stand_ins = [np.broadcast_to(np.zeros((), dtype), shape) for shape, dtype in examples]
    return Plan(task, stand_ins, settings, replica)


def planned(
    task: str, arrays: list[Array], settings: Mapping[str, Any], replica: Array = None
) -> Plan:
    plan = Plan(task, arrays, settings, replica)
    warn(plan._native.warnings)
    return plan


def plan_caf(reference: Array, surveillance: Array, **keywords: Unpack[types.PlannedCaf]) -> Plan:
    """A plan for `caf` on signals of this length, type and place. Their samples are not read."""
    settings = given("PlannedCaf", keywords)
    return planned("caf", [reference, surveillance], settings)


def plan_doppler(snapshots: Array, **keywords: Unpack[types.Doppler]) -> Plan:
    """A plan for `doppler` on matrices of this shape, type and place. The cells are not read."""
    return planned("doppler", [snapshots], given("Doppler", keywords))


def plan_range_doppler(
    echo: Array, replica: Array = None, **keywords: Unpack[types.RangeDoppler]
) -> Plan:
    """A plan for `range_doppler` on echoes of this shape, type and place. It keeps the replica."""
    settings = given("RangeDoppler", keywords)
    return planned(
        "range_doppler", [echo], settings, None if replica is None else host_copy(replica)
    )


def plan_exact(
    reference: Array,
    surveillance: Array,
    *,
    sample_rate: float,
    doppler_hz: Array,
    **keywords: Unpack[types.Exact],
) -> Plan:
    """A plan for `exact` on signals of these lengths, types and place."""
    needed = {"sample_rate": sample_rate, "doppler_hz": doppler_hz}
    return planned("exact", [reference, surveillance], given("Exact", {**needed, **keywords}))
