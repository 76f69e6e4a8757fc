"""The package beside threads and other processes, and as it is installed."""

import contextlib
import ctypes
import pickle
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import Path

import ambfunc
import numpy as np
import oracle
import pytest
from ambfunc import _wheels
from oracle import SAMPLES, SIZES, assert_matches, noise, signals

ROOT = Path(__file__).parents[2]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def run_python(code):
    return subprocess.run(
        [sys.executable, "-P", "-c", code],
        check=True,
        stdout=subprocess.PIPE,
        text=True,
        timeout=120,
    ).stdout


@pytest.mark.parametrize(
    "prepare",
    [lambda pair: ambfunc.plan_caf(*pair), lambda _: ambfunc.Live(block_len=512).push],
    ids=["plan", "live"],
)
def test_other_threads_run_during_work(prepare):
    pair = signals(1014 * 512)
    work = prepare(pair)
    may_start = threading.Event()
    has_run = threading.Event()
    work(*pair)
    interval = sys.getswitchinterval()
    thread = threading.Thread(target=lambda: may_start.wait() and has_run.set())
    # Python now never takes the GIL from this thread, so the other runs only if a call gives it up.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        may_start.set()
        assert any(len(work(*pair)) and has_run.is_set() for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_threads_share_a_plan(device):
    plan = ambfunc.plan_caf(*signals(), **SIZES, device=device)
    pairs = [(noise(SAMPLES, seed=seed), noise(SAMPLES, seed=seed + 100)) for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        for pair, got in zip(pairs, pool.map(lambda pair: plan(*pair), pairs), strict=True):
            assert_matches(got, oracle.caf(*pair))


@linux_only
def test_a_forked_child_computes_after_its_parent_has():
    code = """
import multiprocessing, numpy, ambfunc
ones = numpy.ones((1013, 256), complex)
ambfunc.doppler(ones)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(round(pool.apply_async(ambfunc.doppler, [ones]).get(60)[512, 255].real))
"""
    assert run_python(code) == "1013\n"


@linux_only
def test_importing_and_small_jobs_touch_no_gpu():
    code = """
import sys, numpy, ambfunc
ambfunc.doppler(numpy.ones((5, 5), complex))
print(list(sys.modules), open("/proc/self/maps").read())
"""
    loaded = run_python(code)
    assert "ambfunc._native" in loaded
    assert not re.findall(
        r"libcuda|libnvrtc|libcufft|'cupy'|'torch'|'dask'|ambfunc\._wheels", loaded
    )


def test_the_folders_of_every_wheel_are_offered(tmp_path, monkeypatch):
    offered = [
        "linux/nvidia/cu13/lib",
        "linux/nvidia/cuda_nvrtc/lib",
        "linux/nvidia/nvjitlink/lib",
        "windows/nvidia/cu13/bin/x86_64",
        "windows/nvidia/cuda_nvrtc/bin",
        "windows/nvidia/cufft/bin",
    ]
    for folder in [*offered, "linux/nvidia/cublas/lib"]:
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["linux", "missing", "windows"])
    assert _wheels.folders() == [tmp_path / folder for folder in offered]


@pytest.mark.gpu
def test_the_wheels_are_loaded_without_another_library_doing_it(monkeypatch):
    # A kernel on disk needs no NVRTC.
    monkeypatch.setenv("AMBFUNC_CACHE", "off")
    code = """
import numpy, ambfunc
assert abs(ambfunc.doppler(numpy.ones((5, 5), complex), fft="cufft")[4, 0] - 5) < 1e-12
print(open("/proc/self/maps").read())
"""
    loaded = run_python(code)
    assert re.search(r"/nvidia/\w+/lib/libnvrtc\.so", loaded) and re.search(
        r"/nvidia/\w+/lib/libcufft\.so", loaded
    )


def test_types_ship():
    assert {"py.typed", "_native.pyi"} <= {
        file.name for file in resources.files("ambfunc").iterdir()
    }


def test_the_manuals_examples_run(command, tmp_path):
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / "docs/guides/python.md").read_text(), re.DOTALL
    )
    on_cpu = [
        code for language, code in blocks if language == "python" and "import cupy" not in code
    ]
    assert len(on_cpu) >= 4
    with contextlib.chdir(tmp_path):
        for line in re.findall("^ambfunc (.*)", "".join(code for _, code in blocks), re.MULTILINE):
            command(*line.split())
        exec("\n".join(on_cpu), {})


def test_the_manuals_scans_reach_stone_soup(command, tmp_path, monkeypatch):
    pytest.importorskip("stonesoup")
    [code] = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/guides/tracking.md").read_text(), re.S
    )
    with contextlib.chdir(tmp_path):
        scene = "--seconds 2 --sample-rate 50k --carrier 100M --target 10,62.5,-20"
        command("simulate", "-o", "sky", *scene.split())
        where = "--max-doppler 100 --max-range 200k --detections found.csv"
        command("radar", "sky/scene.sigmf-meta", *where.split())
    script = {}
    with (tmp_path / "found.csv").open() as table:
        monkeypatch.setattr("sys.stdin", table)
        exec(code, script)
        (first, [echo]), (second, _) = script["scans"]()
    assert (second - first).total_seconds() == pytest.approx(1, abs=0.01)
    assert list(echo.state_vector) == pytest.approx([59958, -187.4], rel=0.02)


@pytest.mark.gpu
def test_the_manuals_gpu_example_runs():
    [code] = re.findall(
        r"```python\n(import cupy.*?)```", (ROOT / "docs/guides/python.md").read_text(), re.DOTALL
    )
    exec(code, {"ambfunc": ambfunc})


def test_a_plan_can_be_pickled(device):
    pair = signals(2 * SAMPLES)
    keywords = SIZES | {"frames": 2, "sample_rate": np.float64(8), "device": device}
    copy = pickle.loads(pickle.dumps(ambfunc.plan_caf(*pair, **keywords)))
    assert copy.device.startswith(device) and copy.axes["delay_s"][4] == 0.5
    assert_matches(copy(*pair)[..., 1], oracle.caf(pair[0][SAMPLES:], pair[1][SAMPLES:]))
    snapshots = noise(13, 7, dtype=complex)
    copy = pickle.loads(pickle.dumps(ambfunc.plan_doppler(snapshots, device=device)))
    assert_matches(copy(snapshots), oracle.doppler(snapshots))


@linux_only
def test_a_child_that_was_forked_during_a_call_can_use_that_plan():
    code = """
import os, signal, threading, numpy, ambfunc
ones = numpy.ones((1013, 256, 8), complex)
plan = ambfunc.plan_doppler(ones)
is_done = False
def keep_busy():
    while not is_done:
        plan(ones)
threads = [threading.Thread(target=keep_busy) for _ in range(2)]
for thread in threads:
    thread.start()
statuses = []
for _ in range(4):
    plan(ones)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(round(plan(ones)[512, 255, 7].real) - 1013)
    statuses.append(os.waitpid(child, 0)[1])
is_done = True
print(statuses)
"""
    assert run_python(code) == "[0, 0, 0, 0]\n"


def test_an_array_of_a_later_dlpack_is_refused():
    capsule = np.ones((5, 5)).__dlpack__(max_version=(1, 0))
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_of = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    ctypes.c_uint32.from_address(pointer_of(capsule, b"dltensor_versioned")).value = 2
    with pytest.raises(TypeError, match="DLPack 2"):
        ambfunc._native.Plan("doppler", [(capsule, None)], "{}", None)
