import sys
from types import SimpleNamespace

import ambfunc
import numpy as np
import pytest
from oracle import assert_matches, delayed, noise

RATE = 32.0


def dft(x, n, axis, sign=-1):
    terms = np.moveaxis(np.asarray(x, complex), axis, -1)[..., :n]
    turns = np.outer(np.arange(terms.shape[-1]), np.arange(n)) % n / n
    return np.moveaxis(terms @ np.exp(sign * 2j * np.pi * turns), -1, axis)


def lag_products(x, y, lags):
    """x(n+lag)·conj(y(n)), with a column for each lag."""
    padded = np.pad(x, (0, len(y)))
    return np.column_stack([delayed(padded, -lag)[: len(y)] * np.conj(y) for lag in lags])


def ambiguity(x, y, lags, hertz):
    turns = np.exp(-2j * np.pi * np.outer(hertz, np.arange(len(y))) / RATE)
    return np.abs(turns @ lag_products(x, y, lags)) / np.linalg.norm(x) / np.linalg.norm(y)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_fft_and_ifft_are_their_defining_sums(device, dtype):
    x = noise(6, 10, 3, dtype=dtype)[:, ::-2]
    for n, dim in [(None, None), (16, 1), (3, 2), (7, 3)]:
        axis = (dim or 1) - 1
        points = n or x.shape[axis]
        spectrum = ambfunc.fft(x, n, dim, device=device)
        assert spectrum.dtype == dtype
        assert_matches(spectrum, dft(x, points, axis))
        assert_matches(
            ambfunc.ifft(x, n=n, dim=dim, device=device), dft(x, points, axis, 1) / points
        )


def test_fft_has_matlabs_shapes_and_classes():
    assert_matches(ambfunc.fft([[1.0, 2.0, 3.0]], 2), np.array([[3, -1]]))
    assert_matches(ambfunc.fft([1.0, 2.0], np.array([[2.0]]), 2.0), np.array([[1, 1], [2, 2]]))
    assert ambfunc.fft(np.ones((3, 2)), 0).shape == ambfunc.fft(np.ones((0, 2))).shape == (0, 2)
    assert ambfunc.fft([1, 2], precision="double").dtype == np.complex128
    real = ambfunc.ifft([1.0, 2, 3, 3, 2, 1], symmetric=True)
    assert real.dtype == np.float64
    assert_matches(real, np.array([14, -3, -1, 0, -1, -3]) / 6)


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float32, np.complex128])
def test_the_shifts_rotate_any_type(dtype):
    x = np.random.default_rng(0).integers(0, 2 if dtype is bool else 999, (5, 4, 3)).astype(dtype)
    for ours, numpys in [
        (ambfunc.fftshift, np.fft.fftshift),
        (ambfunc.ifftshift, np.fft.ifftshift),
    ]:
        for dim, axis in [(None, None), (1, 0), (2, 1), (3.0, 2)]:
            np.testing.assert_array_equal(ours(x, dim), numpys(x, axis), strict=True)
        np.testing.assert_array_equal(ours(x, 4), x)
        assert ours(x[:0]).shape == (0, 4, 3)


def test_xcorr_is_its_defining_sum(device):
    x = noise(9, seed=1, dtype=complex)
    y = noise(9, seed=2, dtype=complex)
    r, lags = ambfunc.xcorr(x, y[:6], device=device)
    assert np.array_equal(lags, np.arange(-8, 9))
    assert_matches(r, lag_products(x, y[:6], range(-8, 9)).sum(axis=0))

    sums = lag_products(x, y, range(-3, 4)).sum(axis=0)
    norms = np.linalg.norm(x) * np.linalg.norm(y)
    overlaps = 9 - abs(np.arange(-3, 4))
    for scale, divisor in [("biased", 9), ("unbiased", overlaps), ("normalized", norms)]:
        assert_matches(ambfunc.xcorr(x, y, 3.0, scale, device=device)[0], sums / divisor)


def test_xcorr_has_matlabs_shapes_and_classes():
    r, _ = ambfunc.xcorr(np.float32([[1, 2, 3]]), np.float32([1, 2]))
    assert r.dtype == np.float32
    assert_matches(r, np.array([[0, 2, 5, 8, 3]]))
    x = noise(5, 2, dtype=complex)
    pairs = [lag_products(a, b, range(-2, 3)).sum(axis=0) for a in x.T for b in x.T]
    assert_matches(ambfunc.xcorr(x, maxlag=2)[0], np.column_stack(pairs))


def test_a_window_is_a_column_by_its_name():
    assert_matches(ambfunc.window("kaiser,5", 1013.0), np.kaiser(1013, 5)[:, None])
    periodic = ambfunc.window("hann", 8, periodic=True, precision="single")
    assert periodic.dtype == np.float32
    assert_matches(periodic, np.hanning(9)[:8, None])


def test_ambgfun_is_its_defining_sum(device):
    x = noise(9, seed=1, dtype=complex)
    y = noise(6, seed=2, dtype=complex)
    lags = np.arange(-5, 9)
    hertz = np.arange(-8, 8) * 2.0
    want = ambiguity(x, y, lags, hertz)

    def ambgfun(**keywords):
        return ambfunc.ambgfun(x, y, sample_rate=RATE, device=device, **keywords)

    afmag, delay, doppler = ambgfun()
    assert_matches(afmag, want)
    assert np.array_equal(delay, lags / RATE) and np.array_equal(doppler, hertz)
    assert_matches(ambgfun(cut="doppler", cut_value=4)[0], want[6:7, ::-1])
    assert_matches(ambgfun(cut="delay")[0], want[:, 5:6])
    assert ambfunc.ambgfun(x, sample_rate=RATE, device=device)[0][16, 8] == pytest.approx(1)

    afmag, delay, doppler = ambgfun(cut="doppler", cut_value=[3.3, -16, 0])
    assert_matches(afmag, ambiguity(y, x, range(-8, 6), [3.3, -16, 0]))
    assert np.array_equal(delay * RATE, range(-8, 6)) and doppler.tolist() == [3.3, -16, 0]
    afmag, delay, doppler = ambgfun(cut="delay", cut_value=np.array([[8, -5]]) / RATE)
    assert_matches(afmag, want[:, [13, 0]])
    assert np.array_equal(delay * RATE, [8, -5]) and np.array_equal(doppler, hertz)


def cuts(values):
    return ambfunc.ambgfun([1, 2], sample_rate=1, cut="doppler", cut_value=values)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: ambfunc.fft([1], dim=0), ValueError, "counts from 1"),
        (lambda: ambfunc.fftshift([1], dim=0), ValueError, "counts from 1"),
        (lambda: ambfunc.fft([1], 2.5), ValueError, "n is 2.5"),
        (lambda: ambfunc.fft([1], 2**40), ValueError, "limit"),
        (lambda: ambfunc.fft([1], axis=0), TypeError, "'axis'"),
        (lambda: ambfunc.fft(["a"]), TypeError, "must hold"),
        (lambda: ambfunc.xcorr([1, 2], 50), TypeError, "maxlag"),
        (lambda: ambfunc.xcorr([]), ValueError, "at least one sample"),
        (lambda: ambfunc.xcorr([1], scale="unit"), ValueError, "none, biased"),
        (lambda: ambfunc.xcorr([1, 2], [1], scale="biased"), ValueError, "equal lengths"),
        (lambda: ambfunc.window("han", 8), ValueError, "han"),
        (lambda: ambfunc.window("hann", -1), ValueError, "n is -1"),
        (lambda: cuts([]), ValueError, "at least one value"),
        (lambda: cuts(np.zeros((2, 2))), ValueError, "must be a vector"),
        (lambda: cuts([0, 0.7]), ValueError, "0.7 Hz"),
    ],
)
def test_a_bad_argument_is_an_exception_that_says_why(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_an_array_of_cupys_is_refused_before_it_is_touched(monkeypatch):
    class OnAGpu:
        ndim = 1

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=OnAGpu))
    for function in (ambfunc.fft, ambfunc.ifft, ambfunc.fftshift, ambfunc.xcorr):
        with pytest.raises(TypeError, match="on the host"):
            function(OnAGpu())
    with pytest.raises(TypeError, match="on the host"):
        ambfunc.xcorr([1, 2], OnAGpu())
