"""A recording as a lazy Dask array of maps, or as a table of detections.

Each task opens the files and reads only its own frames, so every worker has to see them under the
same absolute names.
"""

import threading
import uuid
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

try:
    import dask.array
    import dask.dataframe
    import pandas as pd
except ImportError as error:
    raise ImportError("ambfunc.dask needs Dask: install ambfunc[dask]") from error

from ambfunc import _keywords, _native
from ambfunc._arrays import as_pages
from ambfunc._keywords import channel_numbers, count, fields, given, without_align
from ambfunc._recordings import Name
from ambfunc._reports import as_table, warn

__all__ = ["axes", "detections", "maps"]

_FRAMES_PER_TASK = 8
_OWN_KEYWORDS = ("format", "num_channels", "channels", "frames_per_task")
_worker_thread = threading.local()


class _Job:
    """What a task has to know. It holds no open file and no plan, so it can go to any worker."""

    def __init__(self, names: tuple[Name, ...], keywords: Mapping[str, Any], detects: bool) -> None:
        vocabularies = ("caf", "framing", "detect") if detects else ("caf", "framing")
        settings = given(keywords, without_align(fields(*vocabularies, also=_OWN_KEYWORDS)))
        self.token = uuid.uuid4().hex
        self.names = [_native.absolute_name(name) for name in names]
        self.detects = detects
        per_task = settings.pop("frames_per_task", _FRAMES_PER_TASK)
        self.frames_per_task = count("frames_per_task", per_task)
        self.format = settings.pop("format", None)
        self.num_channels = count("num_channels", settings.pop("num_channels", None))
        self.channels = channel_numbers(settings.pop("channels", None))
        self.settings = {"frames": "all"} | settings
        if self.frames_per_task < 1:
            raise ValueError(f"frames_per_task is {self.frames_per_task}, but must be above 0")

    def __dask_tokenize__(self) -> str:
        return self.token

    def share_out(self) -> tuple[_native.SharedJob, list[range]]:
        """A plan that tells the sizes, and each task's frames. The client may have no GPU."""
        recordings = self._open()
        plan = self._plan(recordings, device="cpu", fft="auto")
        warn(
            [message for recording in recordings for message in recording.warnings] + plan.warnings
        )
        frames = range(plan.shape[2])
        return plan, [
            frames[first : first + self.frames_per_task]
            for first in frames[:: self.frames_per_task]
        ]

    def run(self, share: range) -> tuple[list[NDArray[Any]], list[tuple[Any, ...]]]:
        """Each thread of a worker keeps the plan of its latest job of each kind."""
        recordings = self._open()
        kept: dict[bool, tuple[str, _native.SharedJob]] = vars(_worker_thread).setdefault(
            "plans", {}
        )
        if self.detects not in kept or kept[self.detects][0] != self.token:
            kept[self.detects] = self.token, self._plan(recordings)
        maps, targets, messages = kept[self.detects][1].run(recordings, share.start, share.stop)
        warn(messages)
        return maps, targets

    def _open(self) -> list[_native.Recording]:
        return [_native.Recording(name, self.format, self.num_channels) for name in self.names]

    def _plan(self, recordings: list[_native.Recording], **changes: str) -> _native.SharedJob:
        return _native.SharedJob(
            recordings, self.channels, _keywords.encode(self.settings | changes), self.detects
        )


def _maps_of(share: range, job: _Job) -> NDArray[Any]:
    return as_pages(job.run(share)[0])


def _targets_of(share: range, job: _Job) -> pd.DataFrame:
    return pd.DataFrame(as_table(job.run(share)[1]))


def maps(*names: Name, **keywords: Unpack[_keywords.Archive]) -> dask.array.Array:
    """The maps of one recording with both signals, or of one for each: nfft × ncell × frames."""
    job = _Job(names, keywords, detects=False)
    plan, shares = job.share_out()
    name = f"ambfunc-maps-{job.token}"
    rows, columns, _ = plan.shape
    tasks = {(name, 0, 0, index): (_maps_of, share, job) for index, share in enumerate(shares)}
    return dask.array.Array(tasks, name, ((rows,), (columns,), tuple(map(len, shares))), plan.dtype)


def detections(
    *names: Name, **keywords: Unpack[_keywords.SearchedArchive]
) -> dask.dataframe.DataFrame:
    """Every frame's targets, with the columns of `ambfunc.detect`. No map leaves its worker."""
    job = _Job(names, keywords, detects=True)
    table: dask.dataframe.DataFrame = dask.dataframe.from_map(
        _targets_of,
        job.share_out()[1],
        args=[job],
        meta=pd.DataFrame(as_table([])),
        label="ambfunc-detections",
    )
    return table


def axes(*names: Name, **keywords: Unpack[_keywords.Archive]) -> dict[str, NDArray[np.float64]]:
    """The axes of what `maps` gives for the same arguments, as in `Plan.axes`."""
    return dict(_Job(names, keywords, detects=False).share_out()[0].axes())
