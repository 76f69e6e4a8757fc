"""How often `--match` finds a random call from its inputs and its map, and how long that takes.

Half of the inputs are noise, and half have a direct signal, clutter and echoes. The command
verifies each call that it prints, so a status of 0 counts as found.

Usage: python benches/matching.py AMBFUNC [--seed N] [--count N] [--large]
"""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
#: The command with its inputs, and the flags that are to be found.
Case = tuple[list[str], list[str]]

WINDOWS = ["hann", "hamming", "blackman", "hanning", "blackmanharris", "nuttallwin", "flattopwin"]
WINDOWS += ["bartlett", "kaiser,5", "kaiser,8.6", "chebwin,60", "chebwin,85", "taylorwin,5,-35"]
WINDOWS += ["tukeywin,0.25", "gausswin,3", "hann,periodic", "hamming,periodic"]


class Cases:
    """With `is_large` each map is 256 × 256."""

    def __init__(self, seed: str, is_large: bool, folder: Path) -> None:
        self.draw, self.is_large, self.folder = random.Random(seed), is_large, folder
        self.rng = np.random.default_rng(self.draw.getrandbits(32))
        self.has_echoes = self.draw.random() < 0.5
        self.dtype = self.draw.choice(["c8", "c16", "c16"])

    def noise(self, *shape: int) -> Array:
        return self.rng.standard_normal(shape) + 1j * self.rng.standard_normal(shape)

    def save(self, name: str, samples: Array) -> str:
        np.save(self.folder / name, samples.astype(self.dtype))
        return name

    def maybe(self, chance: float, flag: str, *values: object) -> list[str]:
        if self.draw.random() >= chance:
            return []
        return [f"--{flag}={self.draw.choice(values)}" if values else f"--{flag}"]

    def of_any_map(self) -> list[str]:
        flags = self.maybe(0.7, "window", *WINDOWS) + self.maybe(0.4, "shift", "none", "all")
        flags += self.maybe(0.75, "values", "magnitude", "power", "db")
        return flags + self.maybe(0.12, "swap-iq") + self.maybe(0.15, "remove-dc")

    def caf(self) -> Case:
        draw = self.draw
        samples = draw.randint(1 << 16, 1 << 18) if self.is_large else draw.randint(2000, 20000)
        samples = draw.choice([samples, round(samples, -3), 1 << samples.bit_length() - 1])
        reference, surveillance = self.noise(2, samples)
        if self.has_echoes:
            turns = 2j * np.pi * np.arange(samples) / samples
            surveillance = 0.1 * surveillance + 3 * reference + np.roll(reference, 2)
            for lag, cycles, gain in [(7, 5.3, 0.3), (11, -3.1, 0.1)]:
                surveillance += gain * np.roll(reference, lag) * np.exp(cycles * turns)

        blocks = draw.randint(130, 250) if self.is_large else draw.randint(12, 100)
        blocks = draw.choice([blocks, round(blocks, -1), 1 << blocks.bit_length()])
        shorter = int((samples - 60) // blocks * draw.uniform(0.6, 1))
        sizes = [[f"--nblock={blocks}"]] * 2 + [[f"--block-len={-(-samples // blocks)}"]]
        flags = draw.choice([*sizes, [f"--nblock={blocks}", f"--block-len={shorter}"]]).copy()
        flags += [f"--ncell={256 if self.is_large else draw.randint(10, min(48, shorter))}"]
        flags += self.maybe(0 if self.is_large else 0.3, "nfft", 128, 150, 200, 256)
        flags += self.maybe(0.4, "first-lag", *range(-20, 13)) + self.maybe(0.4, "rows", "all")
        flags += self.maybe(0.5, "correlation", "block", "circular")
        flags += self.maybe(0.3, "doppler-dim", 2) + self.maybe(0.15, "offset", *range(-30, 31))
        flags += self.maybe(0.08, "start", *range(1, 31)) + self.maybe(0.08, "cancel", 4, 8, 16)
        inputs = [self.save("ref.npy", reference), self.save("surv.npy", surveillance)]
        return ["caf", *inputs], flags + self.of_any_map()

    def range_doppler(self) -> Case:
        draw = self.draw
        samples, pulses = draw.randint(32, 128), draw.randint(16, 50)
        samples, pulses = (256, 256) if self.is_large else (samples, pulses)
        echo, replica = self.noise(samples, pulses), np.exp(1j * np.pi * np.arange(16) ** 2 / 16)
        has_replica = draw.random() < 0.5
        for gain, cell, turns in [(300, 5, 0), (30, 11, 0.21), (10, 15, -0.13)] * self.has_echoes:
            beat = np.exp(2j * np.pi * (cell + 0.3) * np.arange(samples) / samples)
            pulse = np.roll(np.pad(replica, (0, samples - 16)), cell) if has_replica else beat
            echo += gain * np.outer(pulse, np.exp(2j * np.pi * turns * np.arange(pulses)))

        flags = self.maybe(0.6, "range-window", *WINDOWS) + self.maybe(0.4, "mti", 2, 3, "mean")
        flags += self.maybe(0 if self.is_large else 0.5, "nfft", 50, 64, 128)
        if has_replica:
            flags += self.maybe(0.6, "correlation", "linear", "circular")
        else:
            flags += self.maybe(0 if self.is_large else 0.5, "range-nfft", 128, 200, 256)
        if draw.random() < 0.2:
            echo, flags = echo.ravel("F"), [*flags, f"--pulse-len={samples}"]
        command = ["range-doppler", self.save("echo.npy", echo)]
        command += ["--replica", self.save("replica.npy", replica)] if has_replica else []
        return command, flags + self.of_any_map()


def search(program: Path, kind: str, seed: str, is_large: bool) -> tuple[bool, float] | None:
    """Whether the call was found, and the seconds. `None` if the drawn flags are refused."""
    with tempfile.TemporaryDirectory() as folder:

        def succeeds(*words: str) -> bool:
            return not subprocess.run([program, *words], cwd=folder, capture_output=True).returncode

        command, flags = getattr(Cases(seed, is_large, Path(folder)), kind)()
        if not succeeds(*command, *flags, "--device=cpu", "-o", "saved.npy"):
            return None
        start = time.perf_counter()
        is_found = succeeds(*command, "--match", "saved.npy")
        if not is_found:
            print(f"missed {seed}:", *flags, flush=True)
        return is_found, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("program", type=Path, metavar="AMBFUNC", help="built for release")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=100, help="calls of each command")
    parser.add_argument("--large", action="store_true", help="maps of 256 × 256")
    options = parser.parse_args()

    rows = ["| Command | Found | Median, s | Longest, s |", "|---|--:|--:|--:|"]
    for kind in ("caf", "range_doppler"):
        seeds = (f"{kind} {options.seed} {index}" for index in range(options.count))
        searches = (search(options.program.resolve(), kind, seed, options.large) for seed in seeds)
        found, times = zip(*filter(None, searches), strict=True)
        figures = (
            f"{sum(found)} of {len(found)} | {statistics.median(times):.2f} | {max(times):.1f}"
        )
        rows.append(f"| `{kind.replace('_', '-')}` | {figures} |")
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
