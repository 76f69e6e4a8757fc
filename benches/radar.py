"""What `ambfunc radar` loses on realistic scenes, beside pyAPRiL, and how fast it runs.

SNR is an echo's peak over the map's noise. The loss is against the same echoes with nothing but
noise, or against theory where they move too fast for a plain map. It needs NumPy and Linux or
macOS. pyAPRiL is left out if it or SciPy is not installed.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from radar_parts import chains
from radar_parts.cases import (
    CASES,
    FOR_SPEED,
    RECEIVERS,
    Case,
    Recorder,
    outside_module,
    simulator,
)
from radar_parts.score import CERTAIN_DB, Score, snrs_db, theory_db


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_losses(options: argparse.Namespace, record: Recorder, case: Case) -> None:
    scores: dict[str, Score] = {}
    skews = np.linspace(-0.5, 0.5, options.seeds) if options.seeds > 1 else [0.3]
    for seed, skew in enumerate(skews):
        with tempfile.TemporaryDirectory() as folder:
            recording = record(case, seed, float(skew), Path(folder))
            echoes = recording.echoes
            if recording.ideal:
                plain = chains.plain(options.program, case, recording.ideal)
                ideals = [snrs_db(case, echoes, frame) for frame in plain]
            else:
                ideals = [theory_db(case, echoes)] * case.seconds
            ours = chains.ours(options.program, options.chain, case, recording.real)
            runs = {f"`{options.chain[0]}`": ours}
            if not options.alone:
                runs["pyAPRiL"] = chains.with_pyapril(case, recording.real)
            for name, frames in runs.items():
                # Aligning the channels may leave too few samples for the last frame.
                found = list(frames)
                kept = ideals[: max(len(found), len(ideals) - 1)]
                for frame, ideal in zip(found, kept, strict=True):
                    scores.setdefault(name, Score()).add(case, echoes, frame, ideal)
    for name, score in scores.items():
        print_row(case.title, "{} dB, {}".format(*case.goal), name, *score.cells())


def seconds_and_megabytes(arguments: list[object]) -> tuple[float, float]:
    """A child's peak memory starts from its parent's, so this has to run before any large work."""
    words = [str(word) for word in arguments]
    with tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            messages.seek(0)
            sys.exit(f"{' '.join(words)}\n{messages.read()}")
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def print_speed(options: argparse.Namespace, case: Case) -> None:
    """One second is simulated, and repeated."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        without_ideal = replace(case, seconds=1, against_theory=True)
        recording = simulator(options.program)(without_ideal, 0, 0.3, folder).real
        samples = recording.with_suffix(".sigmf-data")
        second = samples.rename(folder / "second")
        command = [options.program, *options.chain, recording, *case.where_to_look()]
        command += ["--device", "cpu", "--detections", folder / "targets.csv"]
        for length in (2, 4) if options.quick else (4, 16):
            with samples.open("wb") as whole:
                for _ in range(length):
                    with second.open("rb") as part:
                        shutil.copyfileobj(part, whole)
            runs = [seconds_and_megabytes(command) for _ in range(1 if options.quick else 3)]
            seconds, megabytes = np.median(runs, axis=0)
            title = f"{case.title}, at {case.sample_rate / 1e6:g} MS/s"
            print_row(title, length, f"{length / seconds:.1f}", f"{megabytes:.0f}")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("program", type=Path, metavar="AMBFUNC", help="the command, built for release")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--scenes", type=Path, metavar="FILE", help="a module that makes the losses' scenes")
    source("--receivers", action="store_true", help="the losses to the faults of cheap receivers")
    add("--only", nargs="+", choices=[case.name for case in CASES], help="these scenes")
    add("--tables", nargs="+", choices=["speed", "losses"], default=["speed", "losses"])
    add("--seeds", type=int, default=4, help="each has its own skew, from -0.5 to 0.5")
    add("--chain", type=str.split, default="radar", help="the subcommand, with any further flags")
    add("--alone", action="store_true", help="leave out pyAPRiL")
    add("--quick", action="store_true", help="one seed, one frame, and no pyAPRiL")
    options = parser.parse_args()
    if options.seeds < 1 or not options.chain:
        parser.error("give at least one seed, and a subcommand")
    if not shutil.which(options.program.resolve()):
        parser.error(f"{options.program} is not a program")
    options.program = options.program.resolve()
    options.seeds = 1 if options.quick else options.seeds
    options.alone |= options.quick or not all(map(importlib.util.find_spec, ["pyapril", "scipy"]))
    return options


def main() -> None:
    options = parse()
    cases = [case for case in CASES if not options.only or case.name in options.only]
    if "speed" in options.tables:
        print("| Scene | Seconds | × real time | Peak memory, MB |\n|---|--:|--:|--:|")
        for case in FOR_SPEED:
            print_speed(options, case)
        print()
    if "losses" in options.tables:
        record = outside_module(options.scenes) if options.scenes else simulator(options.program)
        print(
            "| Scene | Goal: loss, others | Chain | Mean loss, dB | Worst loss, dB "
            f"| Other detections a frame | Above {CERTAIN_DB} dB and missed | Listed twice |\n"
            "|---|---|---|--:|--:|--:|--:|--:|"
        )
        for case in RECEIVERS if options.receivers else cases:
            print_losses(options, record, replace(case, seconds=1) if options.quick else case)


if __name__ == "__main__":
    main()
