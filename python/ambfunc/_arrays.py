"""Lends arrays to the native module as DLPack capsules, and makes results in the caller's library.

The native module works in CUDA's legacy default stream. For a caller in another stream, that one
is put after the caller's before the work, and the caller's after it again. A call is then in order
like any operation of CuPy's or PyTorch's own, so their allocators reuse an array's memory only
after the work is done.
"""

import sys
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""A NumPy array or anything that becomes one, or a CuPy array or PyTorch tensor on a GPU."""

Lent: TypeAlias = tuple[object, int | None]
"""A capsule, and the number of the GPU that its array is on."""

LEGACY_DEFAULT_STREAM = 1
NO_ORDERING = -1


class CuPy:
    def __init__(self, array: Array) -> None:
        self.cupy = sys.modules["cupy"]
        self.gpu = array.device
        self.stream = self.cupy.cuda.get_current_stream(self.gpu.id)
        self.is_in_default_stream = self.stream.ptr == 0

    @staticmethod
    def gpu_number(array: Array) -> int:
        return int(array.device.id)

    def capsule(self, array: Array, writes: bool) -> object:
        if self.is_in_default_stream:
            return array.__dlpack__(stream=NO_ORDERING)
        with self.gpu:
            return array.__dlpack__(stream=LEGACY_DEFAULT_STREAM)

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        with self.gpu:
            return self.cupy.empty(shape, dtype, order="F")

    def follow_default_stream(self) -> None:
        with self.gpu:
            self.stream.wait_event(self.cupy.cuda.Stream.null.record())


class PyTorch:
    def __init__(self, tensor: Array) -> None:
        self.torch = sys.modules["torch"]
        self.gpu = tensor.device
        self.stream = self.torch.cuda.current_stream(self.gpu.index)
        self.is_in_default_stream = self.stream.cuda_stream == 0

    @staticmethod
    def gpu_number(array: Array) -> int:
        return int(array.device.index)

    def capsule(self, tensor: Array, writes: bool) -> object:
        # DLPack would drop these marks.
        if tensor.requires_grad or tensor.is_conj() or tensor.is_neg():
            if writes:
                raise ValueError(
                    "out must not need a gradient, nor be lazily negated or conjugated"
                )
            tensor = tensor.detach().resolve_conj().resolve_neg()
        if self.is_in_default_stream:
            return self.torch.utils.dlpack.to_dlpack(tensor)
        with self.torch.cuda.device(self.gpu):
            return tensor.__dlpack__(stream=LEGACY_DEFAULT_STREAM)

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        strides = [1]
        for length in shape[:-1]:
            strides.append(strides[-1] * length)
        return self.torch.empty_strided(
            shape, strides, dtype=getattr(self.torch, dtype), device=self.gpu
        )

    def follow_default_stream(self) -> None:
        self.stream.wait_stream(self.torch.cuda.default_stream(self.gpu))


def gpu_library(array: Array) -> type[CuPy | PyTorch] | None:
    """A library that has not been imported has made no array."""
    if (cupy := sys.modules.get("cupy")) and isinstance(array, cupy.ndarray):
        return CuPy
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor) and array.is_cuda:
        return PyTorch
    return None


def refuse_masked(array: Array) -> None:
    """NumPy would hand over whatever lies under the mask."""
    if isinstance(array, list | tuple) and array and isinstance(array[0], np.ndarray):
        for row in array:
            refuse_masked(row)
    elif (masked := sys.modules.get("numpy.ma")) and masked.is_masked(array):
        raise ValueError("an array has masked cells: say by its filled() what they stand for")


def host_copy(array: Array) -> NDArray[Any]:
    """For a short array that a plan keeps."""
    refuse_masked(array)
    if gpu_library(array) is CuPy:
        array = array.get()
    elif gpu_library(array) is PyTorch:
        array = array.numpy(force=True)
    return np.array(array)


def host_capsule(array: Array, writes: bool) -> object:
    """An input is copied only if DLPack cannot describe it."""
    if writes and not isinstance(array, np.ndarray):
        kind = type(array).__name__
        raise TypeError(f"out must be an array of NumPy, or of CuPy or PyTorch on a GPU: {kind}")
    refuse_masked(array)
    host = np.asarray(array)
    if host.dtype.kind not in "biufc" or host.dtype.char in "egG":
        kinds = "integers, float32, float64, complex64 or complex128"
        raise TypeError(f"an array must hold {kinds}, not {host.dtype}")
    has_whole_strides = not any(stride % host.itemsize for stride in host.strides)
    if not (host.dtype.isnative and host.flags.aligned and has_whole_strides):
        if writes:
            raise ValueError("out must be aligned, and in native byte order")
        host = host.astype(host.dtype.newbyteorder("="))
    return host.__dlpack__(max_version=(1, 0))


class Loan:
    """The arrays of one call. They stay alive until the caller's streams are after the work."""

    def __init__(self) -> None:
        self._libraries: dict[type, CuPy | PyTorch] = {}
        self._capsules: list[object] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for library in self._libraries.values():
            if not library.is_in_default_stream:
                library.follow_default_stream()
        self._capsules.clear()

    def lend(self, array: Array, writes: bool = False) -> Lent:
        gpu = None
        if kind := gpu_library(array):
            if kind not in self._libraries:
                self._libraries[kind] = kind(array)
            capsule = self._libraries[kind].capsule(array, writes)
            gpu = kind.gpu_number(array)
        else:
            capsule = host_capsule(array, writes)
        self._capsules.append(capsule)
        return capsule, gpu

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        """A column-major array beside the first that was lent from a GPU, or on the host."""
        for library in self._libraries.values():
            return library.empty(shape, dtype)
        return np.empty(shape, dtype, order="F")


def _on_host(array: Array) -> NDArray[Any]:
    if gpu_library(array):
        raise TypeError("this call needs arrays on the host: use CuPy's get() or PyTorch's cpu()")
    refuse_masked(array)
    return np.asarray(array)


def lend_dense(array: Array) -> Lent:
    """For an array that the native module copies, which has to be column-major and on the host."""
    return host_capsule(np.asfortranarray(_on_host(array)), writes=False), None


def lend_as(array: Array, dtype: str) -> Lent:
    """For an array on the host that has to be of this type."""
    converted = _on_host(array).astype(dtype, casting="same_kind", copy=False)
    return host_capsule(converted, writes=False), None


def as_pages(maps: list[NDArray[Any]]) -> NDArray[Any]:
    """Column-major maps, one after the other on a last axis."""
    return np.stack([page.T for page in maps]).T
