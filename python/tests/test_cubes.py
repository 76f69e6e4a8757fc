import runpy
from pathlib import Path

import ambfunc
import numpy as np
import pytest
from oracle import assert_matches

CONFIG = """channelCfg 15 3 0
profileCfg 0 77 40 0 60 0 0 30 1 64 2000 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
chirpCfg 1 1 0 0 0 0 0 2
frameCfg 0 1 16 0 50 1 0
"""


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]


def doppler(profiles):
    return np.fft.fftshift(np.fft.fft(profiles, axis=1), axes=1)


def capture(frames):
    """Frames × chirps × tx × rx × samples, with a target at range bin 10 and 30°."""
    _, chirp, tx, rx, n = np.indices((frames, 16, 2, 4, 64))
    turns = 10 * n / 64 + 3 * (chirp + tx / 2) / 16 + (rx + 4 * tx) / 4
    return (np.exp(2j * np.pi * turns) + noise(*n.shape) / 2).astype("c8")


def test_the_steps_of_a_cube_are_numpys_lines(device):
    cube = noise(3, 4, 10, 24)
    centred = (cube - cube.mean(axis=3, keepdims=True)).T
    profiles = np.fft.fft(centred, 16, axis=0)
    maps = doppler(profiles - profiles.mean(axis=1, keepdims=True))
    keywords = {"dims": "frames,rx,chirps,samples", "remove_dc": True, "range_nfft": 16}
    keywords |= {"mti": "mean", "device": device}

    assert_matches(ambfunc.range_doppler(cube, **keywords), maps)
    for axes, name in ((2, "channels"), (3, "frames"), ((2, 3), ["channels", "frames"])):
        got = ambfunc.range_doppler(cube, sum=name, **keywords)
        assert_matches(got, (abs(maps) ** 2).sum(axis=axes))
    factors = noise(4, seed=1)
    angles = np.fft.fftshift(np.fft.fft(maps * factors[:, None], 9, axis=2), axes=2)
    assert_matches(ambfunc.range_doppler(cube, angles=9, calibration=factors, **keywords), angles)


def test_symbols_and_taps_come_as_arrays(device):
    echo, symbols = noise(32, 12), 1j ** np.random.default_rng(2).integers(4, size=(32, 12))
    profiles = np.fft.ifft(echo / symbols, axis=0)
    filtered = np.array([np.convolve(row, [1, -2, 1])[:12] for row in profiles])
    got = ambfunc.range_doppler(echo, symbols=symbols, mti=[1, -2, 1], device=device)
    assert_matches(got, doppler(filtered))


def test_a_capture_gives_targets_with_bearings_and_a_track(device, tmp_path):
    config = tmp_path / "Radar.cfg"
    config.write_text(CONFIG)
    samples = capture(4).ravel()
    keywords = {"config": config, "window": "hann", "range_window": "hann", "device": device}
    plan = ambfunc.plan_range_doppler(samples, **keywords)
    targets = ambfunc.detect(plan(samples), plan=plan, pfa=1e-9, device=device)
    assert targets[["frame", "row", "col"]].tolist() == [(frame, 10, 11) for frame in range(4)]
    assert targets["bearing_deg"] == pytest.approx(30, abs=1)
    assert targets["x_m"] == pytest.approx(1.5614 / 2, abs=0.04)

    tracker = ambfunc.Tracker(0.2, 0.2)
    tracks = [tracker.update(frame / 20, targets[frame : frame + 1]) for frame in range(4)]
    assert [len(each) for each in tracks] == [0, 0, 1, 1]
    assert tracks[3]["range_rate_mps"] == pytest.approx(1.81, abs=0.2)

    with pytest.raises(ValueError, match="antennas"):
        ambfunc.detect(plan(samples), plan=plan, antennas=[0, 0.5, 1])


@pytest.mark.filterwarnings("ignore:the last .* samples do not fill a frame")
def test_dask_runs_the_other_tasks_as_one_process_does(tmp_path):
    lazy = pytest.importorskip("ambfunc.dask", exc_type=ImportError)
    (tmp_path / "radar.cfg").write_text(CONFIG)
    cube = capture(5)
    cube.tofile(tmp_path / "capture.cf32")
    keywords = {"config": tmp_path / "radar.cfg", "sum": "channels", "frames_per_task": 2}
    maps = lazy.maps(tmp_path / "capture.cf32", task="range_doppler", **keywords)
    powers = (abs(np.fft.fftshift(np.fft.fft2(cube, axes=(1, 4)), axes=1)) ** 2).sum(axis=(2, 3))
    assert_matches(maps.compute(scheduler="threads"), powers.T)

    pairs = (100 * cube).round().reshape(-1, 2)
    np.hstack([pairs.real, pairs.imag]).astype("i2").tofile(tmp_path / "adc.bin")
    maps = lazy.maps(tmp_path / "adc.bin", task="range_doppler", **keywords)
    spectra = np.fft.fft2((100 * cube).round().astype("c8") / 32768, axes=(1, 4))
    powers = (abs(np.fft.fftshift(spectra, axes=1)) ** 2).sum(axis=(2, 3))
    assert_matches(maps.compute(scheduler="threads"), powers.T)
    cube.ravel()[:-10].tofile(tmp_path / "short.cf32")
    with pytest.raises(ValueError, match="belong together"):
        lazy.maps(tmp_path / "short.cf32", task="range_doppler", **keywords)

    pair = noise(5 * 4096, 2).astype("c8")
    pair[:, 1] += 30 * pair[:, 0]
    pair[:, 1] += np.roll(pair[:, 0], 40) * np.exp(2j * np.pi * 20 * np.arange(len(pair)) / 4096)
    pair.tofile(tmp_path / "pair.cf32")
    files = {"num_channels": 2, "sample_rate": 4096, "frames_per_task": 2}
    search = {"doppler_hz": [0, 20], "frame_len": 4096, "ncell": 48}
    maps = lazy.maps(tmp_path / "pair.cf32", task="exact", **search, **files)
    assert_matches(maps.compute(), ambfunc.exact(*pair.T, sample_rate=4096, **search))

    limits = {"max_doppler": 50, "max_range": 5e6}
    found = lazy.detections(tmp_path / "pair.cf32", task="radar", **limits, **files).compute()
    alone = ambfunc.radar(*pair.T, sample_rate=4096, **limits).targets
    assert found["col"].tolist() == alone["col"].tolist() == [40] * 5
    assert found["snr_db"].tolist() == pytest.approx(alone["snr_db"], abs=0.01)


def test_the_keywords_types_are_those_of_the_table_of_settings():
    folder = Path(__file__).parents[1]
    generated = runpy.run_path(str(folder / "generate_keyword_types.py"))["source"]()
    assert (folder / "ambfunc/_keyword_types.py").read_text() == generated
