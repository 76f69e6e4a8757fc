"""The Rust module. Arrays go in as DLPack capsules, and settings as a JSON object."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "Comparison",
    "Job",
    "Live",
    "Plan",
    "Recording",
    "Tracker",
    "absolute_name",
    "ambgfun",
    "compare",
    "compare_calls",
    "detect",
    "fft",
    "find_call",
    "free_plans",
    "keywords",
    "radar",
    "read",
    "shift",
    "window",
    "xcorr",
]

_Lent: TypeAlias = tuple[object, int | None]
_Axes: TypeAlias = list[tuple[str, NDArray[np.float64]]]
_Targets: TypeAlias = list[tuple[str, bool, list[float]]]
_Tracks: TypeAlias = list[tuple[Any, ...]]
_Findings: TypeAlias = list[tuple[str, float]]
_Frames: TypeAlias = list[
    tuple[int, NDArray[Any] | None, _Targets, _Tracks, list[float], _Findings]
]
_Description: TypeAlias = tuple[_Axes, str]

@final
class Comparison:
    @property
    def error(self) -> float: ...
    @property
    def tolerance(self) -> float: ...
    @property
    def causes(self) -> list[str]: ...
    def __bool__(self) -> bool: ...

@final
class Live:
    is_double: bool
    def __new__(
        cls, fields: str, call: str, channels: int, maps: bool, targets: bool, tracks: bool
    ) -> Self: ...
    def describe(self) -> _Description: ...
    def push(self, chunks: list[_Lent]) -> tuple[_Frames, list[str]]: ...

@final
class Tracker:
    def __new__(
        cls, errors: tuple[float, float], agility: tuple[float, float], frame_s: float | None
    ) -> Self: ...
    def update(self, time_s: float, hits: list[tuple[float, float]]) -> _Tracks: ...

@final
class Plan:
    device: str
    dtype: str
    shape: list[int]
    warnings: list[str]
    examples: list[tuple[list[int], str]]
    def __new__(
        cls, task: str, inputs: list[_Lent], fields: str, replica: _Lent | None
    ) -> Self: ...
    def axes(self) -> _Axes: ...
    def shape_for(self, inputs: list[_Lent]) -> list[int]: ...
    def run(self, inputs: list[_Lent], out: _Lent) -> list[str]: ...

@final
class Recording:
    channels: int
    samples: int | None
    sample_rate: float | None
    carrier: float | None
    warnings: list[str]
    def __new__(
        cls,
        name: str | os.PathLike[str],
        format: str | None,
        num_channels: int | None,
        config: str | os.PathLike[str] | None = None,
    ) -> Self: ...
    @staticmethod
    def open_all(
        names: list[str | os.PathLike[str]], format: str | None, num_channels: int | None
    ) -> list[Recording]: ...
    @staticmethod
    def of_signal(signal: _Lent, name: str) -> Recording: ...
    def late_warning(self) -> str | None: ...
    def read(self, start: int, count: int | None) -> NDArray[Any]: ...

@final
class Job:
    dtype: str
    shape: list[int]
    warnings: list[str]
    def __new__(
        cls,
        call: str,
        recordings: list[Recording],
        channels: Sequence[int] | None,
        fields: str,
        replica: _Lent | None,
        detects: bool,
    ) -> Self: ...
    def axes(self) -> _Axes: ...
    def run(self, first: int, end: int) -> tuple[list[NDArray[Any]], _Targets, list[str]]: ...

def absolute_name(name: str | os.PathLike[str]) -> str: ...
def ambgfun(
    signals: list[_Lent],
    fields: str,
    cut: tuple[str | None, list[float] | None],
    lend_result: Callable[[list[int], str], _Lent],
) -> _Axes: ...
def compare(arrays: list[_Lent], tolerance: float | None, values: str | None) -> Comparison: ...
def compare_calls(
    question: tuple[str, list[_Lent], _Lent | None, str],
    maps: list[_Lent],
    tolerance: float | None,
    values: str | None,
) -> Comparison: ...
def find_call(
    question: tuple[str, list[_Lent], _Lent | None, str], map: _Lent, tolerance: float | None
) -> tuple[tuple[str, float, list[str]] | None, str]: ...
def detect(
    map: _Lent,
    plan: Plan | None,
    fields: str,
    places: tuple[int | None, int | None],
    wanted: list[bool],
) -> tuple[_Targets, list[NDArray[Any] | None]]: ...
def fft(
    x: _Lent, n: int | None, dim: int | None, is_inverse: bool, is_symmetric: bool, fields: str
) -> NDArray[Any]: ...
def free_plans() -> int: ...
def keywords(task: str) -> list[tuple[str, str, str, str]]: ...
def radar(
    recordings: list[Recording],
    channels: Sequence[int] | None,
    fields: str,
    maps: bool,
    tracks: bool,
) -> tuple[_Frames, _Description, list[str]]: ...
def read(
    name: str | os.PathLike[str],
    format: str | None,
    num_channels: int | None,
    shape: Sequence[int] | None,
) -> tuple[NDArray[Any], list[str]]: ...
def shift(x: _Lent, dim: int | None, is_inverse: bool) -> NDArray[Any]: ...
def window(name: str, n: int, is_periodic: bool, fields: str) -> NDArray[Any]: ...
def xcorr(
    x: _Lent, y: _Lent | None, maxlag: int | None, scale: str | None, fields: str
) -> tuple[NDArray[Any], _Axes]: ...
