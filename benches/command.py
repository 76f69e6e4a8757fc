"""Times the whole command on a cached recording of standard frames, each row beside its floor.

Usage: python3 benches/command.py AMBFUNC [cpu|cuda] [FRAMES]

It needs Linux and NumPy. `cuda` adds the gpu's rows, whose floors need `cc` and PyTorch. The
recordings take 50 MB a frame, in /dev/shm if they fit there. A time is the best of a few runs.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

PEERS = Path(__file__).resolve().parent / "peers"
CORES = sorted(os.sched_getaffinity(0))
FRAME_BYTES = 1014 * 2048 * 16
MAP_BYTES = 1024 * 256 * 8
FORMATS = ("cf32", "ci16")

CHAIN = "--cancel 64 --window hann --detections out.csv"
MAP = "-o out.npy"
DB_MAP = "--values db -o out.npy"


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def run(line: str, cores: int = len(CORES), **variables: str) -> Cost:
    for old in Path().glob("out.*"):
        old.unlink()
    pinning = ["taskset", "-c", ",".join(map(str, CORES[:cores]))] if cores < len(CORES) else []
    with open("log", "wb") as log:
        start = time.perf_counter()
        child = subprocess.Popen(
            [*pinning, *line.split()], stdout=log, stderr=log, env=os.environ | variables
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if child.returncode:
        raise RuntimeError(f"{line}: {Path('log').read_text()[-300:]}")
    return Cost(seconds, 1024 * usage.ru_maxrss)


@cache
def best(line: str, runs: int, cores: int = len(CORES)) -> Cost:
    return min(run(line, cores) for _ in range(runs))


def caf(flags: str, device: str, frames: int, samples: str = "cf32") -> str:
    return f"./ambfunc caf {samples}.sigmf-meta --device {device} --frames {frames} {flags}"


def whole(
    flags: str, device: str, frames: int, samples: str = "cf32", cores: int = len(CORES)
) -> Cost:
    # A GPU's start varies by more than many frames take.
    return best(caf(flags, device, frames, samples), 4 if device == "cuda" else 2, cores)


def later_frame(
    flags: str, device: str, frames: int, samples: str = "cf32", cores: int = len(CORES)
) -> float:
    """Without the start-up, which a run of one frame also has."""
    one, many = (whole(flags, device, count, samples, cores).seconds for count in (1, frames))
    return (many - one) / (frames - 1)


def write_recordings(frames: int) -> None:
    """In another process, since a child's peak memory starts at its parent's."""
    import numpy as np

    floats = np.fromfile("scene.sigmf-data", "<f4")
    channels = floats.reshape(-1, 2, 2)
    peaks = np.array([[np.abs(channels[:, channel]).max()] for channel in range(2)])
    integers = np.round(channels * (30000 / peaks)).astype("<i2")
    metadata = json.loads(Path("scene.sigmf-meta").read_text())
    for name, frame in zip(FORMATS, (floats, integers), strict=True):
        metadata["global"]["core:datatype"] = f"{name}_le"
        Path(f"{name}.sigmf-meta").write_text(json.dumps(metadata))
        with open(f"{name}.sigmf-data", "wb") as recording:
            recording.writelines([frame.tobytes()] * frames)


def bare_read_and_write(frames: int) -> float:
    piece = bytearray(MAP_BYTES)
    start = time.perf_counter()
    with open("cf32.sigmf-data", "rb", 0) as recording, open("out.bare", "wb", 0) as maps:
        for frame in range(1, frames + 1):
            while recording.tell() < frame * FRAME_BYTES:
                recording.readinto(piece)
            maps.write(piece)
    return (time.perf_counter() - start) / frames


@cache
def bare_gpu() -> str:
    source = PEERS / "bare_gpu.c"
    subprocess.run(["cc", "-O2", "-pthread", source, "-ldl", "-o", "bare_gpu"], check=True)
    return "./bare_gpu"


def bare_context() -> Cost:
    return best(bare_gpu(), 4)


def bare_feed(samples: str, frames: int) -> float:
    return float(subprocess.check_output([bare_gpu(), f"{samples}.sigmf-data"])) / frames


def first_run_ever() -> float:
    """NVRTC's own cache is empty too."""
    folders = {name: tempfile.mkdtemp(dir=".") for name in ("AMBFUNC_CACHE", "CUDA_CACHE_PATH")}
    return run(caf(CHAIN, "cuda", 1), len(CORES), **folders).seconds


@cache
def in_pytorch(frames: int) -> dict[str, float]:
    files = [f"{samples}.sigmf-data" for samples in FORMATS]
    line = [sys.executable, str(PEERS / "job_in_torch.py"), str(frames), *files]
    seconds = subprocess.run(line, stdout=subprocess.PIPE).stdout.split()
    return dict(zip(FORMATS, map(float, seconds), strict=False))


Measure = Callable[[], float]


def row(name: str, ours: Measure, beside: str, theirs: Measure, unit: str = "ms") -> None:
    """A figure that cannot be had is NaN, with the reason on the standard error."""

    def attempt(measure: Measure) -> float:
        try:
            return measure() * {"ms": 1e3, "MB": 1e-6}[unit]
        except Exception as error:
            print(f"{name}: {error!r}", file=sys.stderr)
            return float("nan")

    own, other = attempt(ours), attempt(theirs)
    cells = [name, f"{own:.2f} {unit}", beside, f"{other:.2f} {unit}", f"{own / other:.2f}"]
    print("|", " | ".join(cells), "|", flush=True)


def gpu_rows(frames: int) -> None:
    def seconds(device: str, count: int) -> float:
        return whole(CHAIN, device, count).seconds

    def on_better_device(count: int) -> float:
        return min(seconds("cpu", count), seconds("cuda", count))

    def pytorch(samples: str) -> float:
        return in_pytorch(min(frames, 100))[samples]

    context = "A bare context", lambda: bare_context().seconds
    row("The chain's first frame on a GPU, empty cache", first_run_ever, *context)
    row("The same, warm cache", partial(seconds, "cuda", 1), *context)
    for samples in FORMATS:
        name = f"Each later {samples} frame on a GPU"
        ours = partial(later_frame, CHAIN, "cuda", frames, samples)
        row(name, ours, "A bare 8-thread read and upload", partial(bare_feed, samples, frames))
        row(name, ours, "The same job in PyTorch", partial(pytorch, samples))
    row(
        "Peak memory of the chain on a GPU",
        lambda: whole(CHAIN, "cuda", frames).peak_bytes,
        "A bare context",
        lambda: bare_context().peak_bytes,
        "MB",
    )
    on_cpu = partial(seconds, "cpu", frames)
    row(f"{frames} frames on a GPU", partial(seconds, "cuda", frames), "On the CPU", on_cpu)
    for count in (1, max(2, frames // 4), frames):
        ours = partial(seconds, "auto", count)
        row(
            f"{count} frame(s), `auto`", ours, "The better device", partial(on_better_device, count)
        )


def cpu_rows(frames: int) -> None:
    def each(flags: str, cores: int) -> Measure:
        return partial(later_frame, flags, "cpu", min(frames, 13 * cores), cores=cores)

    def peak(count: int) -> Measure:
        return lambda: whole(CHAIN, "cpu", count).peak_bytes

    bare = partial(bare_read_and_write, min(frames, 20))
    row(f"Each later frame of `{MAP}`", each(MAP, len(CORES)), "A bare read and write", bare)
    for cores in sorted({1, min(2, len(CORES)), len(CORES)}):
        name = f"Each later frame of the chain on {cores} core(s)"
        row(name, each(CHAIN, cores), f"`{DB_MAP}`", each(DB_MAP, cores))
        if cores > 1:
            row("The chain on 1 core", each(CHAIN, 1), f"On {cores}", each(CHAIN, cores))
    name = f"Peak memory of the chain on the CPU, {frames} frames"
    row(name, peak(frames), "One frame", peak(1), "MB")


def main(program: Path, device: str, frames: int) -> None:
    Path("ambfunc").symlink_to(program)
    os.environ["AMBFUNC_CACHE"] = str(Path("kernels").resolve())
    run("./ambfunc simulate -o .")
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_recordings, frames).result()
    print("| Workload | ambfunc | Beside | | Ratio |\n|---|--:|---|--:|--:|")
    if device == "cuda":
        gpu_rows(frames)
    cpu_rows(frames)


def in_memory(size: int) -> str | None:
    """A file on a disk would be written back during the timings."""
    fits = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > size
    return "/dev/shm" if fits else None


if __name__ == "__main__":
    command, device = [*sys.argv[1:], "cpu"][:2]
    frames = int(sys.argv[3]) if len(sys.argv) > 3 else {"cpu": 60, "cuda": 200}[device]
    program = Path(command).resolve()
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory(dir=in_memory(2 * frames * FRAME_BYTES)) as store,
    ):
        os.chdir(folder)
        for name in FORMATS:
            Path(f"{name}.sigmf-data").symlink_to(Path(store, name))
        main(program, device, frames)
