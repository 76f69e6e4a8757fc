"""The keywords of each call. They come from the library's table of settings."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np

from ambfunc import _native

RealValues = Literal["magnitude", "power", "db"]


@dataclass(frozen=True)
class Call:
    """Which settings a call takes as keywords."""

    tasks: tuple[str, ...]
    without: tuple[str, ...] = ("detect",)
    """Groups and single settings of the tasks that it does not take."""
    own: Mapping[str, str] = field(default_factory=dict)
    """Its keywords that are no settings, with their types."""
    named: tuple[str, ...] = ()
    """Settings that are parameters of its function already."""


_FILES = {
    "format": "str | None",
    "num_channels": "int | None",
    "channels": "Sequence[int] | None",
}
_ARCHIVE = _FILES | {"frames_per_task": "int | None"}
_STREAMED = ("caf", "range_doppler", "exact")
_LIMITS = ("max_doppler", "max_range")
_ALIGNED = ("align", "offset")

CALLS = {
    "Running": Call(("detect",), without=("antennas", "map", "detect")),
    "Caf": Call(("caf",)),
    # A plan does not read its examples.
    "PlannedCaf": Call(("caf",), without=("detect", "align")),
    "Snapshots": Call(("snapshots",)),
    "Doppler": Call(("doppler",)),
    "RangeDoppler": Call(("range_doppler",)),
    "Exact": Call(("exact",), named=("sample_rate", "doppler_hz")),
    "Cancel": Call(("cancel",), named=("taps",)),
    "Detect": Call(("detect",), without=(), own={"start": "int | None", "hop": "int | None"}),
    "Radar": Call(("caf",), without=(), own=_FILES, named=_LIMITS),
    "Live": Call(("caf",), without=_ALIGNED),
    "LiveRadar": Call(("caf",), without=_ALIGNED, named=_LIMITS),
    "Archive": Call(_STREAMED, own=_ARCHIVE),
    "SearchedArchive": Call(_STREAMED, without=(), own=_ARCHIVE),
}
"""By the name of each one's class in `_keyword_types`."""


@cache
def settings_of(name: str) -> dict[str, tuple[str, str]]:
    """Each keyword of a call, with the setting that it stands for, and its type."""
    call = CALLS[name]
    lines = [line for task in call.tasks for line in _native.keywords(task)]
    # No call has a place for a check's verdict, and only targets have one for the noise.
    left_out = {"check", *call.without, *(["noise"] if "detect" in call.without else [])}
    known = {
        keyword: (setting, annotation)
        for keyword, setting, group, annotation in lines
        if not {keyword, group} & left_out
    }
    return known | {keyword: (keyword, annotation) for keyword, annotation in call.own.items()}


def given(name: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The settings for the keywords that are not None, if the call takes them all."""
    known = settings_of(name)
    if unknown := [keyword for keyword in keywords if keyword not in known]:
        names = ", ".join(sorted(known))
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}: this call takes {names}")
    return {known[keyword][0]: value for keyword, value in keywords.items() if value is not None}


def count(name: str, value: Any) -> Any:
    """A count that is no setting, as an int or None. It may come as `loadmat` gives it."""
    if value is None:
        return None
    number = np.asarray(value)
    if number.size != 1 or number.dtype.kind not in "iuf" or number < 0 or number % 1 != 0:
        raise ValueError(f"{name} is {value!r}, but must be a whole number that is not negative")
    return int(number.item())


def channel_numbers(value: Any) -> Any:
    """The keyword `channels` as a tuple, or None."""
    return None if value is None else tuple(count("channels", item) for item in np.ravel(value))


def _as_json(array: Any) -> Any:
    if isinstance(array, os.PathLike):
        return os.fspath(array)
    if np.iscomplexobj(array):
        return {"real": array.real, "imag": array.imag}
    return list(array) if isinstance(array, range) else array.tolist()


_ENCODER = json.JSONEncoder(allow_nan=False, default=_as_json)


def encode(settings: Mapping[str, Any]) -> str:
    """The settings as JSON, with NumPy's numbers as plain ones."""

    def one(name: str, value: Any) -> str:
        try:
            return f'"{name}": {_ENCODER.encode(value)}'
        except (AttributeError, TypeError, ValueError):
            raise ValueError(f"{name}: {value!r} is neither finite numbers nor a name") from None

    return "{" + ", ".join([one(name, value) for name, value in settings.items()]) + "}"
