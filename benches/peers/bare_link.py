"""The floor of a host-fed run: an upload of as many bytes from pinned memory, and nothing else."""

from collections.abc import Iterator

import torch
from measure import Candidate
from shapes import Array, Workload


def candidates(workload: Workload, inputs: list[Array]) -> Iterator[Candidate]:
    if workload["feed"] == "device":
        return
    count = sum(array.nbytes for array in inputs) * workload["frames"]
    if workload["feed"] == "pinned_int16":
        count //= 2  # .npy has no complex integers, so they came as singles.
    host, gpu = (
        torch.ones(count, dtype=torch.uint8).pin_memory(),
        torch.empty(count, dtype=torch.uint8, device="cuda"),
    )
    yield Candidate(
        lambda _: gpu.copy_(host, non_blocking=True), None, lambda _: torch.cuda.synchronize()
    )
