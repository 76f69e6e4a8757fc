"""Follows targets from frame to frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ambfunc import _native

_FIGURES = ("time_s", "range_m", "doppler_hz", "range_rate_mps")
_TRACK = [("frame", "i8"), ("track", "i8"), *[(name, "f8") for name in _FIGURES], ("seen", "?")]


def as_tracks(rows: list[tuple[Any, ...]]) -> NDArray[np.void]:
    return np.array(rows, _TRACK)


class Tracker:
    """Turns each frame's targets into tracks, which 3 hits in 5 frames confirm.

    The errors are the standard deviations of a target's figures. It expects accelerations of about
    `acceleration_mps2`, which change by as much within `manoeuvre_s`. If frames overlap, give
    their length as `frame_s`.
    """

    def __init__(
        self,
        range_error_m: float,
        rate_error_mps: float,
        *,
        acceleration_mps2: float = 3.0,
        manoeuvre_s: float = 60.0,
        frame_s: float | None = None,
    ) -> None:
        errors = (range_error_m, rate_error_mps)
        self._native = _native.Tracker(errors, (acceleration_mps2, manoeuvre_s), frame_s)

    def update(
        self, time_s: float, targets: NDArray[np.void] | Mapping[str, ArrayLike]
    ) -> NDArray[np.void]:
        """The confirmed tracks after the next frame's `targets`.

        Those have the columns `range_m` and `range_rate_mps`, as `detect` gives them. A track that
        was not `seen` in this frame is a prediction.
        """
        ranges, rates = (np.ravel(targets[name]).tolist() for name in ("range_m", "range_rate_mps"))
        return as_tracks(self._native.update(time_s, list(zip(ranges, rates, strict=True))))
