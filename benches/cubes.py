"""Times a batch of an FMCW radar's int16 cubes to summed powers, beside PyTorch and SciPy.

A cube is 256 samples × 128 chirps × 12 channels, stored in either of two orders. Both transforms
have a Hann window. Each form of the peer is timed, and its result must agree with ours.

Usage: python benches/cubes.py [cpu] [cuda]
"""

import importlib
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ambfunc
import numpy as np
from numpy.typing import NDArray
from python_plan import seconds

LENGTHS = {"samples": 256, "chirps": 128, "rx": 12, "parts": 2}
FRAMES = {"cpu": 32, "cuda": 256}
# A page for each channel, and the order in which a radar sends its samples.
ORDERS = ["frames,rx,chirps,samples,parts", "frames,chirps,rx,samples,parts"]
TOLERANCE = 1e-5
WINDOW = np.outer(np.hanning(128), np.hanning(256)).astype(np.float32)[..., None].repeat(2, -1)

Forms = dict[str, Callable[[], Any]]


def in_scipy(pages: NDArray[np.int16]) -> Forms:
    """`pages` has the axes of the first order, with any strides."""
    fft = importlib.import_module("scipy.fft")
    cores = os.cpu_count() or 1
    pool = ThreadPoolExecutor(cores)

    def powers(some: NDArray[np.int16], workers: int = 1) -> NDArray[np.float32]:
        samples = np.multiply(some, WINDOW, order="C").view(np.complex64)[..., 0]
        maps = fft.fft2(samples, overwrite_x=True, workers=workers)
        return np.asarray(fft.fftshift((maps.real**2 + maps.imag**2).sum(-3), -2))

    return {
        "SciPy, the batch at once": lambda: powers(pages, cores),
        "SciPy, cubes in threads": lambda: np.stack(list(pool.map(powers, pages))),
    }


def in_torch(pages: Any) -> Forms:
    """`pages` has the axes of the first order, with any strides."""
    torch = importlib.import_module("torch")
    window = torch.asarray(WINDOW, device="cuda")
    samples = torch.empty(pages.shape, device="cuda")

    def as_usually_written() -> Any:
        maps = torch.fft.fft2(torch.view_as_complex(pages * window))
        return torch.fft.fftshift(maps.abs().square().sum(1), 1)

    def with_the_fewest_passes() -> Any:
        maps = torch.fft.fft2(torch.view_as_complex(torch.mul(pages, window, out=samples)))
        return torch.fft.fftshift(torch.linalg.vector_norm(maps, dim=1).square(), 1)

    return {"PyTorch, abs and sum": as_usually_written, "PyTorch, a norm": with_the_fewest_passes}


def compare(device: str, dims: str) -> None:
    shape = [LENGTHS.get(dim, FRAMES[device]) for dim in dims.split(",")]
    cubes: Any = np.random.default_rng(0).integers(-2048, 2048, shape, np.int16)
    torch = importlib.import_module("torch") if device == "cuda" else None
    if torch:
        cubes = torch.asarray(cubes, device="cuda")

    def on_host(array: Any) -> NDArray[np.float64]:
        return np.asarray(array.cpu() if torch else array, np.float64)

    def microseconds(call: Callable[[], Any]) -> float:
        return 1e6 * seconds(call, torch.cuda.synchronize if torch else lambda: None) / len(cubes)

    plan = ambfunc.plan_range_doppler(
        cubes, dims=dims, window="hann", range_window="hann", sum="channels", device=device
    )
    powers = plan(cubes)
    own = microseconds(lambda: plan(cubes, out=powers))
    print(f"| {device} | {dims} | ambfunc | {own:.1f} | |", flush=True)

    pages = cubes if dims == ORDERS[0] else cubes.swapaxes(1, 2)
    for name, form in (in_torch if torch else in_scipy)(pages).items():
        want = on_host(form())
        error = np.linalg.norm(on_host(powers).T - want) / np.linalg.norm(want)
        if not error <= TOLERANCE:
            sys.exit(f"{name}: the results differ by {error:.1e}")
        peer = microseconds(form)
        print(f"| {device} | {dims} | {name} | {peer:.1f} | {peer / own:.1f} |", flush=True)


if __name__ == "__main__":
    print("| Device | Axes, slowest first | Code | µs a cube | Times ours |\n|---|---|---|--:|--:|")
    for chosen in sys.argv[1:] or ["cpu"]:
        for order in ORDERS:
            compare(chosen, order)
