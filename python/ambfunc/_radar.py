"""A whole passive radar: on a recording, or live on a radio's chunks."""

import json
import os
from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ambfunc import _keyword_types as types
from ambfunc import _native
from ambfunc._arrays import as_pages, lend_as, lend_dense
from ambfunc._keywords import channel_numbers, count, encode, given
from ambfunc._recordings import Name, Recording
from ambfunc._reports import as_table, warn
from ambfunc._tracking import as_tracks

_SIGNAL_NAMES = ("the reference", "the surveillance signal")


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of `Live`. A figure that is not known is NaN."""

    index: int
    map: NDArray[Any] | None
    targets: NDArray[np.void]
    """The strongest first."""
    tracks: NDArray[np.void]
    """As from `Tracker`, if they were asked for."""
    mid_time_s: float
    noise_db: float
    cancelled_db: float
    findings: dict[str, float]
    """`clipped`, `tuner_offset_hz`, `phase_noise_deg`, `blanked`, `notched`."""


@dataclass(frozen=True, eq=False)
class RadarResult:
    """What `radar` found. `mid_time_s`, `noise_db` and `cancelled_db` have an item a frame."""

    targets: NDArray[np.void]
    """By frame, the strongest first."""
    tracks: NDArray[np.void]
    """Each confirmed track in each frame, if they were asked for."""
    mid_time_s: NDArray[np.float64]
    noise_db: NDArray[np.float64]
    cancelled_db: NDArray[np.float64]
    findings: dict[str, NDArray[np.float64]]
    """Those of a `Frame`, with an item a frame."""
    maps: NDArray[Any] | None
    """Doppler × lags × frames, if they were asked for."""
    axes: dict[str, NDArray[np.float64]]
    settings: dict[str, Any]
    """The keywords with which `caf` makes the same maps."""
    detect_settings: dict[str, Any]
    """Those with which `ambfunc.dask.detections` then lists the same targets."""


def _as_frames(rows: list[tuple[Any, ...]]) -> list[Frame]:
    return [
        Frame(index, map, as_table(targets), as_tracks(tracks), time, noise, cancelled, dict(found))
        for index, map, targets, tracks, (time, noise, cancelled), found in rows
    ]


def _chosen(described: str, *, of_detection: bool) -> dict[str, Any]:
    groups = ("detect", "antennas")
    detection = {keyword for keyword, _, group, _ in _native.keywords("caf") if group in groups}
    # Only the calls that list targets take it.
    detection.add("noise")
    choices = json.loads(described).items()
    return {name: value for name, value in choices if (name in detection) == of_detection}


def _open(
    sources: list[Any], format: str | None, num_channels: int | None
) -> list[_native.Recording]:
    is_name = [isinstance(source, str | os.PathLike) for source in sources]
    if all(is_name):
        return _native.Recording.open_all(sources, format, num_channels)
    if format is not None or num_channels is not None:
        raise TypeError("format and num_channels describe files, so they need files' names")
    is_recording = [isinstance(source, Recording) for source in sources]
    if all(is_recording):
        return [recording._native for recording in sources]
    if len(sources) == 1 or any(is_name + is_recording):
        raise TypeError("radar takes two vectors, or one or two names, or one or two Recordings")
    return [
        _native.Recording.of_signal(lend_dense(signal), name)
        for signal, name in zip(sources, _SIGNAL_NAMES, strict=True)
    ]


def radar(
    reference: ArrayLike | Name | Recording,
    surveillance: ArrayLike | Name | Recording | None = None,
    *,
    max_doppler: float,
    max_range: float,
    maps: bool = False,
    tracks: bool = False,
    **keywords: Unpack[types.Radar],
) -> RadarResult:
    """The targets in every frame, up to `max_doppler` hertz and `max_range` metres of extra path.

    It takes two vectors, one recording with both signals, or one for each. It makes the other
    choices itself, and any keyword overrides its choice.
    """
    settings = given("Radar", {"max_doppler": max_doppler, "max_range": max_range, **keywords})
    channels = channel_numbers(settings.pop("channels", None))
    recordings = _open(
        [reference] if surveillance is None else [reference, surveillance],
        settings.pop("format", None),
        count("num_channels", settings.pop("num_channels", None)),
    )
    rows, (axes, described), messages = _native.radar(
        recordings, channels, encode(settings), maps, tracks
    )
    warn(messages)
    frames = _as_frames(rows)
    pages = [frame.map for frame in frames if frame.map is not None]
    return RadarResult(
        targets=np.concatenate([frame.targets for frame in frames]),
        tracks=np.concatenate([frame.tracks for frame in frames]),
        mid_time_s=np.array([frame.mid_time_s for frame in frames]),
        noise_db=np.array([frame.noise_db for frame in frames]),
        cancelled_db=np.array([frame.cancelled_db for frame in frames]),
        findings={
            fault: np.array([each.findings[fault] for each in frames])
            for fault in frames[0].findings
        },
        maps=as_pages(pages) if maps else None,
        axes=dict(axes),
        settings=_chosen(described, of_detection=False),
        detect_settings=_chosen(described, of_detection=True),
    )


class Live:
    """Collects chunks of aligned signals, and gives back results as frames fill.

    It computes what `caf` does with these keywords, and with `targets` also what `detect` does.
    `channels` counts the reference too. Threads take turns with it.
    """

    def __init__(
        self,
        *,
        maps: bool = True,
        targets: bool = False,
        channels: int = 2,
        **keywords: Unpack[types.Live],
    ) -> None:
        self._native = _native.Live(
            encode(given("Live", keywords)), "caf", channels, maps, targets, False
        )

    @classmethod
    def radar(
        cls,
        *,
        max_doppler: float,
        max_range: float,
        maps: bool = False,
        tracks: bool = False,
        channels: int = 2,
        **keywords: Unpack[types.LiveRadar],
    ) -> Self:
        """One that computes what `radar` does. It needs `sample_rate`."""
        settings = given(
            "LiveRadar", {"max_doppler": max_doppler, "max_range": max_range, **keywords}
        )
        live = cls.__new__(cls)
        live._native = _native.Live(encode(settings), "radar", channels, maps, True, tracks)
        return live

    def push(self, reference: ArrayLike, surveillance: ArrayLike, *more: ArrayLike) -> list[Frame]:
        """Adds as many samples to each signal, and returns the frames that they complete.

        A chunk that is refused changes nothing.
        """
        dtype = "complex128" if self._native.is_double else "complex64"
        chunks = [lend_as(chunk, dtype) for chunk in (reference, surveillance, *more)]
        rows, messages = self._native.push(chunks)
        warn(messages)
        return _as_frames(rows)

    @property
    def axes(self) -> dict[str, NDArray[np.float64]]:
        """The maps' axes, as in `Plan.axes`."""
        return dict(self._native.describe()[0])

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords with which `caf` makes the same maps. A radar's taps come with frame 0."""
        return _chosen(self._native.describe()[1], of_detection=False)
