"""NumPy's arrays cross as DLPack capsules, through the code that a GPU's arrays take."""

import sys
import tracemalloc

import ambfunc
import numpy as np
import oracle
import pytest
from ambfunc import _native
from oracle import SAMPLES, SIZES, assert_matches, noise, signals


def read_only(matrix):
    return np.broadcast_to(matrix, matrix.shape)


def in_records(matrix):
    records = np.zeros(matrix.shape, [("flag", "u1"), ("cell", matrix.dtype)])
    records["cell"] = matrix
    return records["cell"]


BORROWED = {
    "row-major": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "strided": lambda matrix: np.repeat(np.repeat(matrix, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda matrix: matrix[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
}
COPIED = {
    "big-endian": lambda matrix: matrix.astype(">c8"),
    "unaligned": in_records,
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("layout", BORROWED | COPIED)
def test_storage_never_changes_the_result(device, layout):
    matrix = noise(13, 7)
    assert_matches(
        ambfunc.doppler((BORROWED | COPIED)[layout](matrix), device=device), oracle.doppler(matrix)
    )


@pytest.mark.parametrize("layout", BORROWED)
def test_arrays_go_in_without_a_copy(layout):
    matrix = BORROWED[layout](noise(1013, 64))
    plan = ambfunc.plan_doppler(matrix)
    out = np.empty((1024, 64), np.complex64)
    tracemalloc.start()
    plan(matrix, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < matrix.nbytes / 20


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_real_samples_of_every_type_keep_their_values(dtype):
    lowest = -100 if dtype[0] in "if" else 0
    pair = (
        np.random.default_rng(0)
        .integers(lowest, 2 if dtype == "?" else 100, (2, SAMPLES))
        .astype(dtype)
    )
    assert_matches(ambfunc.caf(*pair, **SIZES), oracle.caf(*pair.astype(float)))


@pytest.mark.parametrize("layout", ["row-major", "column-major", "strided", "reversed"])
def test_out_is_filled_in_any_layout(device, layout):
    pair = signals()
    out = BORROWED[layout](np.full((32, 12), np.nan, np.complex64))
    assert ambfunc.plan_caf(*pair, **SIZES, device=device)(*pair, out=out) is out
    assert_matches(out, oracle.caf(*pair))


def test_an_out_that_cannot_be_filled_is_refused():
    room = noise(16, 7)
    matrix = room[:13]
    before = room.copy()
    plan = ambfunc.plan_doppler(matrix)
    for out, message in [
        (room, "shares memory"),
        (room[::-1], "shares memory"),
        (np.lib.stride_tricks.as_strided(room.copy(), strides=(8, 8)), "cells overlap"),
        (read_only(room.copy()), "read-only"),
        (room.astype(complex), "the result is complex single, but its array holds complex double"),
        (room.astype(">c8"), "native byte order"),
        (noise(16, 8), "the result is 16×7, but its array is 16×8"),
        (noise(16, 7, 2), "its array is 16×7×2"),
    ]:
        with pytest.raises(ValueError, match=message):
            plan(matrix, out=out)
    assert np.array_equal(room, before)


def test_capsules_from_before_dlpack_1_are_read():
    matrix = noise(13, 7)
    out = np.empty((16, 7), np.complex64)
    lent = [(matrix.__dlpack__(), None)]
    _native.Plan("doppler", lent, "{}", None).run(lent, (out.__dlpack__(), None))
    assert_matches(out, oracle.doppler(matrix))


def test_no_array_is_kept_after_a_call():
    matrix = noise(13, 7)
    out = noise(16, 7)
    counts = sys.getrefcount(matrix), sys.getrefcount(out)
    plan = ambfunc.plan_doppler(matrix)
    plan(matrix, out=out)
    assert (sys.getrefcount(matrix), sys.getrefcount(out)) == counts
