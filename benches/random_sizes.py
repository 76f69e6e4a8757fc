"""Times Python plans at random sizes, beside the same job in PyTorch and in SciPy.

A case's lead is the fastest peer's time over ours. SciPy runs only on the CPU, and PyTorch
wherever it is installed. Each result has to match the peer's, or the run fails. The floor is the
time of a copy that moves as many bytes as the inputs and the result have.

Usage: python benches/random_sizes.py cpu|cuda [--seed N] [--count N] [--double] [--int16]
"""

import argparse
import importlib
import importlib.util
import math
import random
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ambfunc
import numpy as np
import scipy.fft

Array = Any
Job = Callable[..., Array]

# The cells of a case's largest array. Small cases get as many pages as make this up.
CELLS = {"cpu": 1 << 23, "cuda": 1 << 25}
# Samples in a millisecond of GNSS, at the rates of common front ends.
CODE_LENS = [2046, 2048, 4000, 4092, 5000, 8184, 10000, 12000, 16368, 25000, 38192]
# Both sides round, so this is wider than the tolerance against an exact result.
MOST_ERROR = {"single": 1e-5, "double": 1e-11}


class SciPy:
    """The few operations that the jobs need."""

    def __init__(self, precision: str) -> None:
        self.real = np.dtype("f4" if precision == "single" else "f8")
        self.complex = np.result_type(self.real, "c8")

    def constant(self, values: Array) -> Array:
        return values.astype(self.complex if np.iscomplexobj(values) else self.real)

    def borrow(self, samples: Array) -> Array:
        return samples

    def floats(self, samples: Array) -> Array:
        return samples.astype(self.real) if samples.dtype == np.int16 else samples

    def fft(self, x: Array, axis: int, n: int | None = None) -> Array:
        return scipy.fft.fft(x, n, axis, workers=-1)

    def fft2(self, x: Array) -> Array:
        return scipy.fft.fft2(x, overwrite_x=True, workers=-1)

    def ifft(self, x: Array) -> Array:
        return scipy.fft.ifft(x, overwrite_x=True, workers=-1)

    def fftshift(self, x: Array, axis: int) -> Array:
        return scipy.fft.fftshift(x, axis)


class PyTorch(SciPy):
    def __init__(self, precision: str, device: str) -> None:
        super().__init__(precision)
        self.torch, self.device = importlib.import_module("torch"), device
        self.real_type = getattr(self.torch, self.real.name)

    def constant(self, values: Array) -> Array:
        return self.borrow(super().constant(values))

    def borrow(self, samples: Array) -> Array:
        return self.torch.as_tensor(samples, device=self.device)

    def floats(self, samples: Array) -> Array:
        return samples.to(self.real_type) if samples.dtype == self.torch.int16 else samples

    def fft(self, x: Array, axis: int, n: int | None = None) -> Array:
        return self.torch.fft.fft(x, n, axis)

    def fft2(self, x: Array) -> Array:
        return self.torch.fft.fft2(x)

    def ifft(self, x: Array) -> Array:
        return self.torch.fft.ifft(x)

    def fftshift(self, x: Array, axis: int) -> Array:
        return self.torch.fft.fftshift(x, axis)


@dataclass
class Case:
    """Shapes are row-major, with pages first. A plan sees the same memory in MATLAB's order."""

    name: str
    inputs: list[tuple[int, ...]]
    cells_in_page: int
    plan: Callable[..., Any]
    job: Callable[[SciPy], Job]


def draw_size(draw: random.Random, least: int, most: int) -> int:
    """Round numbers are the most common, then powers of two, any number, and one below a power."""
    size = least * (most / least) ** draw.random()
    power = 2 ** round(math.log2(size))
    rounded = max(20, int(round(size, -max(1, int(math.log10(size)) - 1))))
    return draw.choices([rounded, power, int(size), power - 1], weights=[9, 5, 4, 2])[0]


def doppler(draw: random.Random, precision: str) -> Case:
    rows, lags, dim = draw_size(draw, 32, 30000), draw_size(draw, 64, 512), draw.choice([1, 2])
    shape, axis = ((lags, rows), 2) if dim == 1 else ((rows, lags), 1)
    settings: Any = {"rows": "all", "nfft": rows, "doppler_dim": dim, "precision": precision}
    return Case(
        f"{rows} rows, {lags} lags, dimension {dim}",
        [shape],
        rows * lags,
        lambda x: ambfunc.plan_doppler(x, **settings),
        lambda peer: lambda x: peer.fftshift(peer.fft(x, axis), axis),
    )


def fmcw(draw: random.Random, precision: str) -> Case:
    samples, chirps = draw_size(draw, 64, 2048), draw_size(draw, 32, 512)
    settings: Any = {"window": "hann", "range_window": "hann", "precision": precision}

    def job(peer: SciPy) -> Job:
        window = peer.constant(np.hanning(chirps)[:, None] * np.hanning(samples))
        return lambda beat: peer.fftshift(peer.fft2(beat * window), 1)

    return Case(
        f"{chirps} chirps of {samples}",
        [(chirps, samples)],
        chirps * samples,
        lambda beat: ambfunc.plan_range_doppler(beat, **settings),
        job,
    )


def pulses(draw: random.Random, precision: str) -> Case:
    samples, count = draw_size(draw, 500, 65536), draw_size(draw, 16, 128)
    replica_len = draw_size(draw, samples // 20, samples // 3)
    chirp = np.exp(0.5j * np.pi * np.arange(replica_len) ** 2 / replica_len)
    nfft = scipy.fft.next_fast_len(samples + replica_len - 1)
    settings: Any = {"precision": precision}

    def job(peer: SciPy) -> Job:
        response = peer.constant(np.fft.fft(chirp, nfft).conj())

        def run(echo: Array) -> Array:
            profiles = peer.ifft(peer.fft(echo, 2, nfft) * response)[..., :samples]
            return peer.fftshift(peer.fft(profiles, 1), 1)

        return run

    return Case(
        f"{count} pulses of {samples}, replica of {replica_len}",
        [(count, samples)],
        count * samples,
        lambda echo: ambfunc.plan_range_doppler(echo, chirp, **settings),
        job,
    )


def acquisition(draw: random.Random, precision: str) -> Case:
    samples, step = draw.choice(CODE_LENS), draw.choice([100, 250, 500])
    rate, shifts = 1e3 * samples, np.linspace(-5000, 5000, 10000 // step + 1)
    settings: Any = {"sample_rate": rate, "doppler_hz": shifts, "ncell": samples}
    settings.update(correlation="circular", doppler_dim=2, values="power", precision=precision)

    def job(peer: SciPy) -> Job:
        carriers = peer.constant(np.exp(-2j * np.pi * shifts[:, None] * np.arange(samples) / rate))

        def run(code: Array, received: Array) -> Array:
            spectra = peer.fft(received[:, None] * carriers, 2)
            return abs(peer.ifft(spectra * peer.fft(code, 1).conj()[:, None])) ** 2

        return run

    return Case(
        f"{samples} samples, {len(shifts)} shifts",
        [(samples,), (samples,)],
        samples * len(shifts),
        lambda *signals: ambfunc.plan_exact(*signals, **settings),
        job,
    )


def caf(draw: random.Random, precision: str) -> Case:
    block_len = draw_size(draw, 256, 65536)
    blocks = draw_size(draw, 32, min(4000, CELLS["cpu"] // block_len))
    lags = draw_size(draw, max(32, block_len // 16), block_len)
    nfft = scipy.fft.next_fast_len(block_len + lags - 1)
    settings: Any = {"nblock": blocks, "ncell": lags, "nfft": blocks, "rows": "all"}
    settings.update(correlation="block", doppler_dim=2, precision=precision)

    def job(peer: SciPy) -> Job:
        def run(reference: Array, surveillance: Array) -> Array:
            sent = peer.fft(reference.reshape(-1, blocks, block_len), 2, nfft)
            received = peer.fft(surveillance.reshape(-1, blocks, block_len), 2, nfft)
            snapshots = peer.ifft(received * sent.conj())[..., :lags]
            return peer.fftshift(peer.fft(snapshots, 1), 1)

        return run

    return Case(
        f"{blocks} blocks of {block_len}, {lags} lags",
        [(blocks * block_len,), (blocks * block_len,)],
        blocks * block_len,
        lambda *signals: ambfunc.plan_caf(*signals, **settings),
        job,
    )


FAMILIES = {family.__name__: family for family in (doppler, fmcw, pulses, acquisition, caf)}


class Bench:
    def __init__(self, device: str, precision: str, is_int16: bool) -> None:
        self.device, self.precision = device, precision
        self.peers: list[SciPy] = [SciPy(precision)] if device == "cpu" else []
        if device == "cuda" or importlib.util.find_spec("torch"):
            self.peers.append(PyTorch(precision, device))
        # Every case reads the start of these two. A page may have more cells than CELLS.
        rng, first = np.random.default_rng(0), self.peers[0]
        count = 2 * CELLS[device]
        if is_int16:
            noise = [rng.integers(-2048, 2048, count, np.int16) for _ in range(2)]
        else:
            parts = (rng.random(2 * count, first.real) - 0.5 for _ in range(2))
            noise = [each.view(first.complex) for each in parts]
        self.noise = [first.borrow(each) for each in noise]
        source, copy = (self.peers[-1].borrow(np.ones(1 << 25)) for _ in range(2))
        self.bytes_a_second = (
            2 * source.nbytes / self.seconds(lambda: copy.__setitem__(..., source))
        )

    def seconds(self, call: Callable[[], object]) -> float:
        """The median of five rounds, after one that warms up."""
        on_gpu = self.device == "cuda"
        calls = 3 if on_gpu else 1

        def one_round() -> float:
            start = time.perf_counter()
            for _ in range(calls):
                call()
            if on_gpu:
                sys.modules["torch"].cuda.synchronize()
            return (time.perf_counter() - start) / calls

        one_round()
        return statistics.median(one_round() for _ in range(5))

    def measure(self, case: Case) -> tuple[float, float, float, float]:
        """Our time, the fastest peer's, the floor, and the relative difference of the results."""
        pages = max(1, CELLS[self.device] // case.cells_in_page)
        inputs = [
            noise[: pages * math.prod(shape)].reshape(pages, *shape)
            for noise, shape in zip(self.noise, case.inputs, strict=False)
        ]
        ours = [reverse_axes(each) for each in inputs]
        plan = case.plan(*ours)
        result = plan(*ours)
        our_time = self.seconds(lambda: plan(*ours, out=result))

        def run_peer(peer: SciPy) -> tuple[float, float]:
            job, borrowed = case.job(peer), [peer.borrow(each) for each in inputs]
            seconds = self.seconds(lambda: job(*map(peer.floats, borrowed)))
            want = job(*map(peer.floats, borrowed))
            difference = peer.borrow(reverse_axes(result)).reshape(want.shape) - want
            # Dividing first keeps the squares within single precision's range.
            peak = abs(want).max()
            error, norm = (float((abs(each / peak) ** 2).sum()) for each in (difference, want))
            return seconds, math.sqrt(error / norm)

        times, errors = zip(*map(run_peer, self.peers), strict=True)
        floor = sum(each.nbytes for each in [*inputs, result]) / self.bytes_a_second
        return our_time, min(times), floor, float(np.max(errors))


def reverse_axes(array: Array) -> Array:
    axes = tuple(reversed(range(array.ndim)))
    return array.transpose(axes) if isinstance(array, np.ndarray) else array.permute(axes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("device", choices=list(CELLS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=12, help="cases in each family")
    parser.add_argument("--double", action="store_true", help="compute in double precision")
    parser.add_argument("--int16", action="store_true", help="take real 16-bit samples")
    parser.add_argument("--family", choices=list(FAMILIES), nargs="+", default=list(FAMILIES))
    options = parser.parse_args()
    if options.count < 1:
        parser.error("--count must be at least 1")
    precision = "double" if options.double else "single"
    # The plans' advice is about radar signals, and these are noise.
    warnings.simplefilter("ignore")
    bench = Bench(options.device, precision, options.int16)

    summary, mismatches = [], 0
    for family in options.family:
        # A family's sizes depend only on the seed, whichever others are run.
        draw, leads, floors = random.Random(f"{family} {options.seed}"), [], []
        for _ in range(options.count):
            case = FAMILIES[family](draw, precision)
            ours, theirs, floor, error = bench.measure(case)
            matches = error <= MOST_ERROR[precision]
            mismatches += not matches
            leads.append((theirs / ours, case.name))
            floors.append(ours / floor)
            figures = f"{1e6 * ours:9.0f} µs  lead {theirs / ours:5.2f}  floor ×{ours / floor:5.2f}"
            figures += f"  error {error:.0e}"
            print(
                f"{family:12}{case.name:42}{figures}{'' if matches else '  MISMATCH'}", flush=True
            )
        mean = statistics.geometric_mean(lead for lead, _ in leads)
        least, name = min(leads)
        over_floor = statistics.geometric_mean(floors)
        summary.append(f"| {family} | {mean:.2f} | {over_floor:.2f} | {least:.2f} | {name} |")

    print("\n| Family | Mean lead | Times the floor | Least lead | Its case |")
    print("|---|--:|--:|--:|---|")
    print("\n".join(summary))
    return 1 if mismatches else 0


if __name__ == "__main__":
    sys.exit(main())
