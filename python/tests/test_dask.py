import os
import signal
from types import SimpleNamespace

import ambfunc
import numpy as np
import oracle
import pytest
from oracle import SAMPLES, SIZES, assert_matches, signals

distributed = pytest.importorskip("distributed")
pd = pytest.importorskip("pandas")
lazy = pytest.importorskip("ambfunc.dask")

pytestmark = pytest.mark.filterwarnings("ignore:the last .* samples do not fill a frame")

KEYWORDS = {
    "nblock": 64,
    "block_len": 256,
    "ncell": 96,
    "cancel": 64,
    "start": 100,
    "hop": 12000,
    "offset": -2,
}


@pytest.fixture(scope="module")
def scene(command, tmp_path_factory):
    """A recording of 24 frames, and what the command makes of it."""
    folder = tmp_path_factory.mktemp("scene")
    name = folder / "scene.sigmf-meta"
    maps = folder / "maps.npy"
    targets = folder / "targets.csv"
    command(
        "simulate",
        "-o",
        folder,
        "--seconds",
        0.145,
        "--direct",
        20,
        "--clutter",
        10,
        "--target",
        "80,1500,0",
    )
    flags = [
        word for name, value in KEYWORDS.items() for word in ("--" + name.replace("_", "-"), value)
    ]
    command(
        "caf", name, *flags, "--frames", "all", "--pfa", 1e-4, "-o", maps, "--detections", targets
    )
    return SimpleNamespace(name=name, maps=np.load(maps), targets=pd.read_csv(targets))


@pytest.fixture
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_two_worker_processes_give_the_commands_results(scene, client):
    maps = lazy.maps(scene.name, **KEYWORDS, frames_per_task=5)
    assert maps.chunks == ((64,), (96,), (5, 5, 5, 5, 4)) and maps.dtype == np.complex64
    assert len({*client.run(os.getpid).values(), os.getpid()}) == 3
    assert_matches(maps.compute(), scene.maps)

    targets = (
        lazy.detections(scene.name, **KEYWORDS, pfa=1e-4, frames_per_task=5)
        .compute()
        .reset_index(drop=True)
    )
    assert set(targets["frame"]) == set(range(24))
    assert_same_targets(targets, scene.targets)


def assert_same_targets(got, written):
    """The command rounds the figures that it writes."""
    pd.testing.assert_frame_equal(got, written, check_dtype=False, rtol=0, atol=0.005)


def test_a_worker_may_be_killed_midway(scene, client):
    def hold(block, block_id=None):
        if block_id[2] >= 6:
            distributed.Event("killed").wait()
        return block

    maps = lazy.maps(scene.name, **KEYWORDS, frames_per_task=2)
    held = maps.map_blocks(hold, meta=maps._meta)
    early = held[..., :12].persist()
    distributed.wait(early)
    whole = client.compute(held)
    # It holds finished maps, which are lost with it, while the later ones are under way.
    victim = next(worker for workers in client.who_has(early).values() for worker in workers)
    process = client.run(os.getpid, workers=[victim])[victim]
    assert not whole.done()
    os.kill(process, signal.SIGKILL)
    distributed.Event("killed").set()

    assert_matches(whole.result(timeout=120), scene.maps)
    assert_matches(early.compute(), scene.maps[..., :12])
    assert process not in client.run(os.getpid).values()


def test_a_task_reads_only_its_frames_and_a_thread_plans_once(tmp_path, monkeypatch):
    reference, surveillance = signals(4 * SAMPLES)
    reference[2 * SAMPLES + 1] = np.nan
    names = [tmp_path / "reference.cf32", tmp_path / "surveillance.cf32"]
    reference.tofile(names[0])
    surveillance.tofile(names[1])
    maps = lazy.maps(*names, **SIZES, frames_per_task=1)
    plans = []
    plan = ambfunc._native.Job
    monkeypatch.setattr(
        ambfunc._native, "Job", lambda *arguments: plans.append(1) or plan(*arguments)
    )

    for frame in (3, 0, 1):
        want = oracle.caf(reference[frame * SAMPLES :], surveillance[frame * SAMPLES :])
        assert_matches(maps[..., frame].compute(scheduler="sync"), want)
    with pytest.raises(ValueError, match=f"sample {2 * SAMPLES + 1} is NaN"):
        maps[..., 2].compute(scheduler="sync")
    assert len(plans) == 1

    os.truncate(names[1], 8 * 3 * SAMPLES)
    with pytest.raises(ValueError, match="the file is cut short"):
        maps[..., 3].compute(scheduler="sync")


def test_axes_come_from_the_recording(scene):
    assert np.array_equal(
        lazy.axes(scene.name, **KEYWORDS)["doppler_hz"], np.arange(-32, 32) * 2.048e6 / (256 * 64)
    )


def test_a_bad_job_is_refused_before_any_task(scene):
    with pytest.raises(ValueError, match="there is no channel 2"):
        lazy.maps(scene.name, **KEYWORDS, channels=(0, 2))
    with pytest.raises(ValueError, match="name one recording"):
        lazy.maps()
    with pytest.raises(TypeError, match="'pfa'"):
        lazy.maps(scene.name, pfa=1e-3)


def test_a_lazy_job_keeps_its_files_when_the_directory_changes(tmp_path, monkeypatch):
    for seed, folder in enumerate(("first", "second")):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "pair.npy", oracle.noise(SAMPLES, 2, seed=seed))
    monkeypatch.chdir(tmp_path / "first")
    maps = lazy.maps("pair.npy:0", "pair.npy:1", **SIZES)
    want = oracle.caf(*np.load("pair.npy").T)
    monkeypatch.chdir(tmp_path / "second")
    assert_matches(maps.compute(scheduler="sync")[..., 0], want)
