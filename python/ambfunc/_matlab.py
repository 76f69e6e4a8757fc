"""MATLAB's functions, with MATLAB's shapes and classes. `dim` counts from 1."""

from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ambfunc import _keyword_types as types
from ambfunc import _native
from ambfunc._arrays import Array, Lent, Loan, gpu_library, lend_dense, refuse_masked
from ambfunc._keywords import count, encode, given


def fft(
    x: ArrayLike,
    n: int | None = None,
    dim: int | None = None,
    **keywords: Unpack[types.Running],
) -> NDArray[Any]:
    """MATLAB's `fft(x, n, dim)`. By default `dim` is the first whose length is not 1."""
    settings = encode(given("Running", keywords))
    return _native.fft(lend_dense(x), count("n", n), count("dim", dim), False, False, settings)


def ifft(
    x: ArrayLike,
    n: int | None = None,
    dim: int | None = None,
    *,
    symmetric: bool | None = False,
    **keywords: Unpack[types.Running],
) -> NDArray[Any]:
    """MATLAB's `ifft(x, n, dim)`. `symmetric` mirrors the first half, for a real result."""
    settings = encode(given("Running", keywords))
    return _native.fft(
        lend_dense(x), count("n", n), count("dim", dim), True, symmetric or False, settings
    )


def fftshift(x: ArrayLike, dim: int | None = None) -> NDArray[Any]:
    """MATLAB's `fftshift(x, dim)`. With no `dim` it shifts every dimension."""
    return _native.shift(lend_dense(x), count("dim", dim), False)


def ifftshift(x: ArrayLike, dim: int | None = None) -> NDArray[Any]:
    """MATLAB's `ifftshift(x, dim)`, which undoes `fftshift`."""
    return _native.shift(lend_dense(x), count("dim", dim), True)


def xcorr(
    x: ArrayLike,
    y: ArrayLike | None = None,
    maxlag: int | None = None,
    scale: Literal["none", "biased", "unbiased", "normalized", "coeff"] | None = None,
    **keywords: Unpack[types.Running],
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """MATLAB's `[r, lags]`: r(m) is the sum of x(n+m)·conj(y(n)), for m within ±maxlag.

    Without `y`, a matrix of P columns gives P² columns.
    """
    # MATLAB would read xcorr(x, 50) as a maxlag.
    if y is not None and np.ndim(y) == 0:
        raise TypeError(f"y is {y!r}, but must be a vector: give maxlag and scale by name")
    settings = encode(given("Running", keywords))
    second = None if y is None else lend_dense(y)
    r, axes = _native.xcorr(lend_dense(x), second, count("maxlag", maxlag), scale, settings)
    return r, dict(axes)["lag"]


def window(
    name: str,
    n: int,
    *,
    periodic: bool | None = False,
    precision: Literal["single", "double"] | None = None,
) -> NDArray[Any]:
    """One of MATLAB's windows as an n×1 column, by a name such as `hann` or `kaiser,5`."""
    settings = encode(given("Running", {"precision": precision}))
    return _native.window(name, count("n", n), periodic or False, settings)


def ambgfun(
    x: Array,
    y: Array = None,
    *,
    sample_rate: float,
    cut: Literal["delay", "doppler"] | None = None,
    cut_value: ArrayLike | None = None,
    **keywords: Unpack[types.Running],
) -> tuple[Array, NDArray[np.float64], NDArray[np.float64]]:
    """MATLAB's `[afmag, delay, doppler]`: Doppler shifts in hertz down, and delays across.

    Each `cut_value` gives a column or a row. If `y` is `x` delayed by d and shifted by f, the
    surface peaks at (-d, -f), and the Doppler cut at f peaks at d.
    """
    settings = encode(given("Running", keywords) | {"sample_rate": sample_rate})
    places = None if cut_value is None else cut_places(cut_value)
    results = []

    def lend_result(shape: list[int], dtype: str) -> Lent:
        results.append(loan.empty(shape, dtype))
        return loan.lend(results[0], writes=True)

    with Loan() as loan:
        signals = [loan.lend(signal) for signal in ([x] if y is None else [x, y])]
        axes = dict(_native.ambgfun(signals, settings, (cut, places), lend_result))
    return results[0], axes["delay_s"], axes["doppler_hz"]


def cut_places(cut_value: Array) -> list[float]:
    refuse_masked(cut_value)
    places = np.asarray(cut_value.tolist() if gpu_library(cut_value) else cut_value)
    if places.squeeze().ndim > 1:
        raise ValueError(f"cut_value has the shape {places.shape}, but must be a vector")
    return list(places.ravel().tolist())
