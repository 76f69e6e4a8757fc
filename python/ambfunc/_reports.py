"""Gives the library's warnings and targets their Python forms."""

import inspect
import warnings
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def as_table(columns: list[tuple[str, bool, list[float]]]) -> NDArray[np.void]:
    """Targets as a structured array."""
    dtype = [(name, "i8" if has_indices else "f8") for name, has_indices, _ in columns]
    table = np.empty(len(columns[0][2]), dtype)
    for name, _, figures in columns:
        table[name] = figures
    return table


def warn(messages: Iterable[str]) -> None:
    """Each points at the line that called into this package."""
    for message in messages:
        frame = inspect.currentframe()
        level = 1
        while frame and frame.f_globals.get("__name__", "").startswith("ambfunc."):
            frame = frame.f_back
            level = level + 1
        warnings.warn(message, stacklevel=level)
