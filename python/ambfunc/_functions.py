"""One call for each of the command's computations."""

from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from ambfunc import _keyword_types as types
from ambfunc import _native
from ambfunc._arrays import Array, Loan, host_copy
from ambfunc._keywords import count, encode, given
from ambfunc._plans import Plan, computed
from ambfunc._reports import as_table


def caf(reference: Array, surveillance: Array, **keywords: Unpack[types.Caf]) -> Array:
    """The range-Doppler map of two signals: nfft × ncell.

    Many maps come on a third axis: from two matrices of samples × frames, or from long signals
    with `frames`. A surveillance matrix beside a vector reference gives a map for each channel.
    """
    return computed("caf", [reference, surveillance], given("Caf", keywords))


def snapshots(reference: Array, surveillance: Array, **keywords: Unpack[types.Snapshots]) -> Array:
    """The snapshot matrix that `caf` transforms: a row for each block, a column for each lag."""
    return computed("snapshots", [reference, surveillance], given("Snapshots", keywords))


def range_doppler(
    echo: Array, replica: Array = None, **keywords: Unpack[types.RangeDoppler]
) -> Array:
    """Range × Doppler, from samples × pulses. Without a `replica` the radar is FMCW."""
    pulse = None if replica is None else host_copy(replica)
    return computed("range_doppler", [echo], given("RangeDoppler", keywords), pulse)


def exact(
    reference: Array,
    surveillance: Array,
    *,
    sample_rate: float,
    doppler_hz: Array,
    **keywords: Unpack[types.Exact],
) -> Array:
    """The CAF over the whole reference, with a row for each of the shifts `doppler_hz`."""
    needed = {"sample_rate": sample_rate, "doppler_hz": doppler_hz}
    return computed("exact", [reference, surveillance], given("Exact", {**needed, **keywords}))


def doppler(snapshots: Array, **keywords: Unpack[types.Doppler]) -> Array:
    """MATLAB's `fftshift(fft(snap_shot, 2^nextpow2(Nblock), 1), 1)`, for a matrix or its pages."""
    return computed("doppler", [snapshots], given("Doppler", keywords))


def cancel(
    reference: Array, surveillance: Array, *, taps: int, **keywords: Unpack[types.Cancel]
) -> Array:
    """The surveillance signal without its least-squares fit by `taps` copies of the reference."""
    settings = given("Cancel", {"taps": taps, **keywords})
    return computed("cancel", [reference, surveillance], settings)


def detect(
    map: Array,
    *,
    plan: Plan | None = None,
    mask: NDArray[np.bool_] | None = None,
    threshold: NDArray[np.floating] | None = None,
    **keywords: Unpack[types.Detect],
) -> NDArray[np.void]:
    """The targets that CFAR finds in a map or its pages: by frame, the strongest first.

    The `plan` that made the map tells its axes, its values and its frames' times. Give `start` and
    `hop` for pages that were cut otherwise. `mask` is filled with the decision for each cell, and
    `threshold` with the level that it had to pass. The channels of an array are searched
    together: each target comes once, with its bearing, and the mask has no axis of channels.
    """
    filled = {"mask": mask, "threshold": threshold}
    settings = given("Detect", keywords)
    start, hop = (count(name, settings.pop(name, None)) for name in ("start", "hop"))
    native = plan._native if plan else None
    with Loan() as loan:
        wanted = [array is not None for array in filled.values()]
        targets, cells = _native.detect(
            loan.lend(map), native, encode(settings), (start, hop), wanted
        )
    copies = [
        (name, array, result)
        for (name, array), result in zip(filled.items(), cells, strict=True)
        if array is not None and result is not None
    ]
    for name, array, result in copies:
        if np.shape(array) != result.shape:
            raise ValueError(
                f"the {name}'s shape is {np.shape(array)}, but the map's is {result.shape}"
            )
    for _, array, result in copies:
        array[...] = result
    return as_table(targets)
