"""Times a reused Python plan, and the repeated one-line call, at the standard size.

Set the times beside the CAF rows of `cargo bench -- --alone CAF`.

Usage: python benches/python_plan.py [numpy] [cupy] [torch] [link]

`link` is NumPy arrays with `device="cuda"`, beside a bare upload that needs CuPy.
"""

import importlib
import itertools
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import ambfunc
import numpy as np
from numpy.typing import NDArray

SAMPLES = 1014 * 2048
FRAMES = 16


def seconds(call: Callable[[], object], finish: Callable[[], object]) -> float:
    """The median time of a call, in rounds of about 20 ms."""

    def one_round(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        finish()
        return (time.perf_counter() - start) / calls

    one_round(1)
    calls = max(1, round(0.02 / one_round(2)))
    return statistics.median(one_round(calls) for _ in range(15))


@cache
def noise() -> list[NDArray[np.complex64]]:
    """Two signals of samples × frames."""
    parts = np.random.default_rng(0).standard_normal((2, FRAMES, 2 * SAMPLES), np.float32)
    return [signal.T for signal in parts.view(np.complex64)]


def times(library: str) -> Iterator[tuple[str, float]]:
    xp = importlib.import_module(library)
    place = {"device": "cuda"} if library == "torch" else {}
    finish = {"numpy": lambda: None, "cupy": lambda: xp.cuda.Device().synchronize()}.get(
        library
    ) or xp.cuda.synchronize
    reference, surveillance = (xp.asarray(signal.T, **place).T for signal in noise())
    plan = ambfunc.plan_caf(reference, surveillance, device="cpu" if library == "numpy" else None)

    def time_of(inputs: list[tuple[Any, Any]], keeps_out: bool) -> float:
        rotated = itertools.cycle(inputs)
        out = plan(*inputs[0]) if keeps_out else None
        return seconds(lambda: plan(*next(rotated), out=out), finish)

    # On a GPU single frames take turns, so that none stays in its cache.
    singles = [
        (reference[:, frame], surveillance[:, frame])
        for frame in range(1 if library == "numpy" else FRAMES)
    ]
    for result, keeps_out in (("out=", True), ("a new array", False)):
        yield f"{FRAMES} frames, {result}", time_of([(reference, surveillance)], keeps_out) / FRAMES
        yield f"one frame a call, {result}", time_of(singles, keeps_out)
    yield "`caf` on one frame", seconds(lambda: ambfunc.caf(*singles[0]), finish)


def times_over_the_link() -> Iterator[tuple[str, float]]:
    def time_of(call: Callable[[], object]) -> float:
        return seconds(call, lambda: None)

    signals = noise()
    frames = itertools.cycle(zip(*(signal.T for signal in signals), strict=True))
    yield "`caf` on one frame", time_of(lambda: ambfunc.caf(*next(frames), device="cuda"))
    plan = ambfunc.plan_caf(*signals, device="cuda")
    maps = plan(*signals)
    yield "one frame a call, out=", time_of(lambda: plan(*next(frames), out=maps[..., 0]))
    yield f"{FRAMES} frames, out=", time_of(lambda: plan(*signals, out=maps)) / FRAMES

    cupy = importlib.import_module("cupy")
    pinned = importlib.import_module("cupyx").zeros_pinned(2 * SAMPLES, np.complex64)
    pinned[:SAMPLES], pinned[SAMPLES:] = next(frames)
    on_gpu = cupy.empty(pinned.shape, pinned.dtype)
    stream = cupy.cuda.Stream(non_blocking=True)
    upload = seconds(lambda: on_gpu.set(pinned, stream), stream.synchronize)
    yield "a bare upload from pinned memory", upload


if __name__ == "__main__":
    for library in sys.argv[1:] or ["numpy"]:
        try:
            for workload, each in times_over_the_link() if library == "link" else times(library):
                print(f"| {library}, {workload} | {1e6 * each:.1f} µs a frame |", flush=True)
        except Exception as error:
            print(f"{library}: {error!r}", file=sys.stderr)
