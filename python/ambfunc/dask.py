"""A recording as a lazy Dask array of maps, or as a table of detections.

Each worker opens the files and reads only its own frames, so it has to see them under the same
absolute names.
"""

import threading
import uuid
from collections.abc import Mapping
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

try:
    import dask.array
    import dask.dataframe
    import pandas as pd
except ImportError as error:
    raise ImportError("ambfunc.dask needs Dask: install ambfunc[dask]") from error

from ambfunc import _keyword_types as types
from ambfunc import _native
from ambfunc._arrays import Array, as_pages, host_copy, lend_dense
from ambfunc._keywords import channel_numbers, count, encode, given
from ambfunc._recordings import Name
from ambfunc._reports import as_table, warn

__all__ = ["axes", "detections", "maps"]

_FRAMES_PER_TASK = 8
_worker_thread = threading.local()

Task = Literal["caf", "range_doppler", "exact", "radar"]


class _Job:
    """What a task has to know. It holds no open file and no plan, so it can go to any worker."""

    def __init__(
        self,
        names: tuple[Name, ...],
        task: Task,
        replica: Array,
        keywords: Mapping[str, Any],
        detects: bool,
    ) -> None:
        settings = given("SearchedArchive" if detects else "Archive", keywords)
        if replica is not None and task != "range_doppler":
            raise TypeError("only the task 'range_doppler' takes a replica")
        self.token = uuid.uuid4().hex
        self.names = [_native.absolute_name(name) for name in names]
        self.task = task
        self.replica = None if replica is None else host_copy(replica)
        self.detects = detects
        per_task = settings.pop("frames_per_task", _FRAMES_PER_TASK)
        self.frames_per_task = count("frames_per_task", per_task)
        self.format = settings.pop("format", None)
        self.num_channels = count("num_channels", settings.pop("num_channels", None))
        self.channels = channel_numbers(settings.pop("channels", None))
        self.config = settings.get("config")
        # With a .cfg every frame is taken anyway, and "all" would turn off its check of the length.
        self.settings = settings if self.config else {"frames": "all"} | settings
        if self.frames_per_task < 1:
            raise ValueError(f"frames_per_task is {self.frames_per_task}, but must be above 0")

    def __dask_tokenize__(self) -> str:
        return self.token

    def share_out(self) -> tuple[_native.Job, list[range]]:
        """A plan that gives the sizes, and each task's frames. The client may have no GPU."""
        plan = self._plan(device="cpu", fft="auto")
        warn(plan.warnings)
        frames = range(plan.shape[-1])
        return plan, [
            frames[first : first + self.frames_per_task]
            for first in frames[:: self.frames_per_task]
        ]

    def run(self, share: range) -> tuple[list[NDArray[Any]], NDArray[np.void]]:
        """Each thread of a worker keeps the plan of its latest job of each kind."""
        kept: dict[bool, tuple[str, _native.Job]] = vars(_worker_thread).setdefault("plans", {})
        if self.detects not in kept or kept[self.detects][0] != self.token:
            kept[self.detects] = self.token, self._plan()
        maps, targets, messages = kept[self.detects][1].run(share.start, share.stop)
        warn(messages)
        return maps, as_table(targets)

    def _plan(self, **changes: str) -> _native.Job:
        recordings = [
            _native.Recording(name, self.format, self.num_channels, self.config)
            for name in self.names
        ]
        replica = None if self.replica is None else lend_dense(self.replica)
        fields = encode(self.settings | changes)
        return _native.Job(self.task, recordings, self.channels, fields, replica, self.detects)


def _maps_of(share: range, job: _Job) -> NDArray[Any]:
    return as_pages(job.run(share)[0])


def _targets_of(share: range, job: _Job) -> pd.DataFrame:
    return pd.DataFrame(job.run(share)[1])


def maps(
    *names: Name, task: Task = "caf", replica: Array = None, **keywords: Unpack[types.Archive]
) -> dask.array.Array:
    """The maps that a `task` makes of one recording or several, with the frames on the last axis.

    `range_doppler` needs `pulse_len` and `pulses`, and `exact` takes `frame_len`.
    """
    job = _Job(names, task, replica, keywords, detects=False)
    plan, shares = job.share_out()
    name = f"ambfunc-maps-{job.token}"
    *whole, _ = plan.shape
    first = (name, *[0] * len(whole))
    tasks = {(*first, index): (_maps_of, share, job) for index, share in enumerate(shares)}
    chunks = (*[(length,) for length in whole], tuple(map(len, shares)))
    return dask.array.Array(tasks, name, chunks, plan.dtype)


def detections(
    *names: Name,
    task: Task = "caf",
    replica: Array = None,
    **keywords: Unpack[types.SearchedArchive],
) -> dask.dataframe.DataFrame:
    """Every frame's targets, with the columns of `ambfunc.detect`. No map leaves its worker."""
    job = _Job(names, task, replica, keywords, detects=True)
    plan, shares = job.share_out()
    table: dask.dataframe.DataFrame = dask.dataframe.from_map(
        _targets_of,
        shares,
        args=[job],
        meta=pd.DataFrame(as_table(plan.run(0, 0)[1])),
        label="ambfunc-detections",
    )
    return table


def axes(
    *names: Name, task: Task = "caf", replica: Array = None, **keywords: Unpack[types.Archive]
) -> dict[str, NDArray[np.float64]]:
    """The axes of what `maps` gives for the same arguments, as in `Plan.axes`."""
    return dict(_Job(names, task, replica, keywords, detects=False).share_out()[0].axes())
