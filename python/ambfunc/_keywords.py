"""The keywords of each call. The library says which there are. The classes are for mypy."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from ambfunc import _native

Correlation = Literal["linear", "block", "circular"]
RealValues = Literal["magnitude", "power", "db"]


class Running(TypedDict, total=False):
    device: str | None
    precision: Literal["single", "double"] | None


class Values(Running, total=False):
    values: Literal["complex"] | RealValues | None
    above: float | None


class Transform(Values, total=False):
    nfft: int | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    fft: Literal["auto", "cufft"] | None


class Layout(TypedDict, total=False):
    nblock: int | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None


class Doppler(Transform, Layout, total=False):
    pass


class Signals(Layout, Running, total=False):
    block_len: int | None
    ncell: int | None
    first_lag: int | None
    correlation: Correlation | None
    sample_rate: float | None
    carrier: float | None
    cpi: float | None
    remove_dc: bool | None
    balance_iq: bool | None
    tune: float | None
    bandwidth: float | None
    cancel: int | None
    cancel_batches: int | None
    cancel_doppler: int | None
    cancel_first_lag: int | None
    cancel_range: float | None
    cancel_window: float | None
    cancel_lead_in: bool | None


class Limits(TypedDict, total=False):
    max_doppler: float | None
    max_range: float | None


class Caf(Signals, Transform, total=False):
    keystone: bool | None
    clean: int | None


class RangeDoppler(Transform, total=False):
    correlation: Correlation | None
    pulse_len: int | None
    range_window: str | ArrayLike | None
    range_nfft: int | None
    mti: int | None
    sample_rate: float | None
    prf: float | None
    carrier: float | None
    sweep_slope: float | None


class Exact(Values, total=False):
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "circular"] | None
    carrier: float | None
    doppler_dim: int | None


class Pacing(TypedDict, total=False):
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None


class Framing(Pacing, total=False):
    offset: int | None


class Planned(Caf, Limits, Framing, total=False):
    pass


class Streamed(Planned, total=False):
    align: bool | None


class Snapshots(Signals, Limits, Framing, total=False):
    align: bool | None


class Cancel(Running, total=False):
    first_lag: int | None
    batches: int | None
    doppler: int | None


class Cfar(TypedDict, total=False):
    method: Literal["ca", "go", "so", "os"] | None
    pfa: float | None
    factor: float | None
    rank: int | None
    edges: Literal["test", "skip", "wrap"] | None
    guard: tuple[int, int] | Literal["auto"] | None
    train: tuple[int, int] | None
    exclude_doppler: int | None
    exclude_lags: int | None
    min_doppler: float | None
    min_range: float | None


class Detect(Cfar, Running, total=False):
    values: RealValues | None
    doppler_dim: int | None
    start: int | None
    hop: int | None


class Files(TypedDict, total=False):
    format: str | None
    num_channels: int | None
    channels: tuple[int, int] | None


class Archive(Planned, Files, total=False):
    frames_per_task: int | None


class SearchedArchive(Archive, Cfar, total=False):
    pass


class Radar(Caf, Framing, Cfar, Files, total=False):
    align: bool | None


class LiveRadar(Caf, Pacing, Cfar, total=False):
    pass


class Live(LiveRadar, Limits, total=False):
    pass


@cache
def fields(*vocabularies: str, also: tuple[str, ...] = ()) -> dict[str, str]:
    """Each keyword of a call, with the setting that it stands for. `also` are the call's own."""
    known = dict(pair for name in (*vocabularies, "running") for pair in _native.keywords(name))
    # A call returns its array alone, so it has no place for a check's verdict.
    known.pop("check", None)
    return known | {name: name for name in also}


def without_align(known: Mapping[str, str]) -> dict[str, str]:
    """For a call whose frames are placed before the samples are seen."""
    return {name: field for name, field in known.items() if name != "align"}


def given(keywords: Mapping[str, Any], known: Mapping[str, str]) -> dict[str, Any]:
    """The settings for the keywords that are not None, if all are `known`."""
    if unknown := keywords.keys() - known.keys():
        names = ", ".join(sorted(known))
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}: this call takes {names}")
    return {known[name]: value for name, value in keywords.items() if value is not None}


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


def _as_list(array: Any) -> Any:
    return list(array) if isinstance(array, range) else array.tolist()


def encode(settings: Mapping[str, Any]) -> str:
    """The settings as JSON, with NumPy's numbers as plain ones."""

    def one(name: str, value: Any) -> str:
        try:
            text = json.dumps(value, allow_nan=False, default=_as_list)
        except (AttributeError, TypeError, ValueError):
            raise ValueError(f"{name}: {value!r} is neither real and finite nor a name") from None
        return f'"{name}": {text}'

    return "{" + ", ".join(one(name, value) for name, value in settings.items()) + "}"
