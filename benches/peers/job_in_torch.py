"""The command's chain in PyTorch: from a file of standard frames to its list of detections.

Usage: python3 job_in_torch.py FRAMES CF32_FILE CI16_FILE

It prints the seconds of each later frame, for each file.
"""

import os
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from shapes import BLOCK_LEN, NBLOCK, NCELL, NFFT
from with_torch import cfar, wiener

READERS = 8
TAPS = 64
# The row and the column of each target that `ambfunc simulate` puts in by default.
TARGETS = [[576, 40], [384, 170]]


def detections(records: torch.Tensor, window: torch.Tensor) -> list[list[int]]:
    """`records` are a frame's parts as the file has them."""
    signals = torch.view_as_complex(records.float().view(-1, 2, 2)).T.contiguous()
    reference = signals[:1]
    cleaned = wiener(TAPS, reference, signals[1:])

    size = BLOCK_LEN + NCELL
    blocks = reference.view(1, NBLOCK, BLOCK_LEN)[:, :-1]
    cross = torch.fft.fft(cleaned.unfold(1, size, BLOCK_LEN)) * torch.fft.fft(blocks, size).conj()
    snapshots = torch.fft.ifft(cross)[..., :NCELL] * window
    maps = torch.fft.fftshift(torch.fft.fft(snapshots, NFFT, 1), 1)

    magnitude = maps.abs()
    is_peak = magnitude == torch.nn.functional.max_pool2d(magnitude, 3, 1, 1)
    return list((cfar(maps) & is_peak)[0].nonzero().tolist())


def seconds_a_frame(path: str, part: torch.dtype, frames: int) -> float:
    """Threads read the next frame into pinned memory while the GPU works on this one."""
    window = torch.hann_window(NBLOCK - 1, periodic=False, device="cuda")[:, None]
    pinned = [torch.empty(4 * NBLOCK * BLOCK_LEN, dtype=part, pin_memory=True) for _ in range(2)]
    with open(path, "rb") as file, ThreadPoolExecutor(READERS) as pool:

        def start_reading(frame: int) -> list[Future[int]]:
            shares = pinned[frame % 2].numpy().reshape(READERS, -1)
            return [
                pool.submit(
                    os.preadv, file.fileno(), [share], (frame * READERS + index) * share.nbytes
                )
                for index, share in enumerate(shares)
            ]

        ends = []
        reading = start_reading(0)
        for frame in range(frames):
            assert all(share.result() for share in reading)
            reading = start_reading(frame + 1)
            found = detections(pinned[frame % 2].cuda(non_blocking=True), window)
            assert all(target in found for target in TARGETS), found[:20]
            ends.append(time.perf_counter())
    return (ends[-1] - ends[0]) / (frames - 1)


if __name__ == "__main__":
    count, floats, integers = sys.argv[1:]
    print(seconds_a_frame(floats, torch.float32, int(count)))
    print(seconds_a_frame(integers, torch.int16, int(count)))
