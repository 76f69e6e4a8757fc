"""`radar` and `Live`, on a scene whose truth is known."""

import itertools
import os
import subprocess
import sys

import ambfunc
import numpy as np
import oracle
import pytest
from oracle import SAMPLES, SIZES, assert_matches, delayed, noise, signals, tone

RATE, SECONDS = 20_000, 3
METRES_A_LAG = 299_792_458 / RATE
LAG, HERTZ, LEVEL = 30, 40, 0.15
WHERE = {"max_doppler": 100, "max_range": 60 * METRES_A_LAG, "sample_rate": RATE}


@pytest.fixture(scope="module")
def pair():
    """An echo 16 dB under the noise, beside a direct signal, clutter and DC spikes."""
    reference, hiss = signals(SECONDS * RATE)
    echo = LEVEL * delayed(reference, LAG) * tone(HERTZ / RATE, len(hiss))
    clutter = 30 * reference + 3 * delayed(reference, 7)
    return reference + 0.1, (clutter + echo + hiss + 2j).astype(np.complex64)


@pytest.fixture(scope="module")
def name(pair, tmp_path_factory):
    path = tmp_path_factory.mktemp("radar") / "both.npy"
    np.save(path, np.column_stack(pair))
    return path


def pushed(live, pair, sizes):
    edges = list(itertools.takewhile(lambda edge: edge < len(pair[0]), itertools.accumulate(sizes)))
    chunks = zip(*(np.split(signal, edges) for signal in pair), strict=True)
    return [frame for chunk in chunks for frame in live.push(*chunk)]


def test_radar_finds_the_echo_in_each_second(device, pair):
    found = ambfunc.radar(*pair, **WHERE, device=device)
    targets = found.targets
    assert list(targets["frame"]) == [0, 1, 2] and found.maps is None
    assert targets["range_m"] / METRES_A_LAG == pytest.approx(LAG, abs=0.2)
    assert targets["doppler_hz"] == pytest.approx(HERTZ, abs=0.2)
    assert list(targets["time_s"]) == [0, 1, 2]
    assert found.mid_time_s == pytest.approx([0.5, 1.5, 2.5], abs=0.002)
    # Both signals have the power 2. A Hann window's mean is 1/2, and its mean square 3/8.
    assert targets["power_db"] == pytest.approx(20 * np.log10(LEVEL * RATE), abs=1.5)
    assert found.noise_db == pytest.approx(10 * np.log10(4 * RATE * 3 / 8), abs=0.5)
    assert found.cancelled_db == pytest.approx(10 * np.log10(30**2 + 3**2 + 1), abs=0.5)
    for column in ("mid_time_s", "noise_db"):
        assert np.array_equal(targets[column], getattr(found, column))


def test_it_reports_the_faults_of_the_receiver(pair):
    reference, surveillance = pair
    mistuned = surveillance * np.exp(2j * np.pi * 3 * np.arange(len(surveillance)) / RATE)
    findings = ambfunc.radar(reference, mistuned, **WHERE).findings
    assert findings["tuner_offset_hz"] == pytest.approx([3] * SECONDS, abs=0.05)
    assert list(findings["blanked"]) == [0] * SECONDS


def test_its_maps_hold_its_targets(pair):
    found = ambfunc.radar(*pair, **WHERE, maps=True, values="db")
    assert found.maps.shape == (len(found.axes["doppler_hz"]), len(found.axes["range_m"]), SECONDS)
    cells = found.maps[found.targets["row"], found.targets["col"], found.targets["frame"]]
    assert cells == pytest.approx(found.targets["power_db"], abs=1e-3)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"cpi": 0.5, "carrier": 1e6, "hop": RATE // 4},
        {"tune": 2000, "bandwidth": 8000},
        {"remove_dc": False, "cancel": 40, "cancel_window": 0, "clean": 0, "guard": (3, 3)},
        {"window": np.hamming(499), "block_len": 40, "min_doppler": 50, "pfa": 1e-3},
    ],
)
def test_its_settings_make_the_same_maps_and_targets_on_every_path(device, pair, name, keywords):
    lazy = pytest.importorskip("ambfunc.dask", exc_type=ImportError)
    keywords = WHERE | keywords | {"device": device}
    found = ambfunc.radar(*pair, **keywords, maps=True)
    assert len(found.targets) > 0
    settings = found.settings | {"device": device}
    assert np.array_equal(ambfunc.caf(*pair, **settings), found.maps)
    assert np.array_equal(lazy.maps(name, **settings, frames_per_task=2).compute(), found.maps)
    table = lazy.detections(name, **settings, **found.detect_settings).compute()
    for column in table:
        np.testing.assert_array_equal(table[column], found.targets[column])

    live = ambfunc.Live.radar(**keywords, maps=True)
    frames = pushed(live, pair, itertools.cycle([1, 7001, 25_000]))
    assert np.array_equal(np.stack([frame.map for frame in frames], axis=2), found.maps)
    assert np.concatenate([frame.targets for frame in frames]).tobytes() == found.targets.tobytes()
    assert [frame.noise_db for frame in frames] == list(found.noise_db)
    assert live.settings | {"align": "auto"} == found.settings


def test_a_keyword_overrides_the_choice(pair):
    chosen = ambfunc.radar(*pair, **WHERE, frames=1)
    assert chosen.settings["remove_dc"] and chosen.detect_settings["pfa"] == "auto"
    assert chosen.settings["cancel"] > 7
    told = ambfunc.radar(*pair, **WHERE, frames=1, remove_dc=False, cancel=50, min_doppler=50)
    assert "remove_dc" not in told.settings and told.settings["cancel"] == 50
    assert len(chosen.targets) == 1 and len(told.targets) == 0


def test_arrays_names_and_recordings_give_the_same(pair, name, tmp_path):
    want = ambfunc.radar(*pair, **WHERE).targets
    np.column_stack(pair[::-1]).tofile(tmp_path / "swapped.bin")
    for sources, keywords in [
        ([name], {}),
        ([f"{name}:0", f"{name}:1"], {}),
        ([ambfunc.Recording(name)], {}),
        (np.load(name).T, {}),
        ([tmp_path / "swapped.bin"], {"format": "cf32", "num_channels": 2, "channels": (1, 0)}),
    ]:
        assert ambfunc.radar(*sources, **WHERE, **keywords).targets.tobytes() == want.tobytes()


def test_the_command_gives_the_same(command, name, tmp_path):
    flags = [f"--{keyword.replace('_', '-')}={value}" for keyword, value in WHERE.items()]
    command("radar", name, *flags, "-o", tmp_path / "m.npy", "--detections", tmp_path / "t.csv")
    written = np.genfromtxt(tmp_path / "t.csv", delimiter=",", names=True)
    found = ambfunc.radar(name, **WHERE, maps=True)
    assert np.array_equal(found.maps, np.load(tmp_path / "m.npy"))
    assert written.dtype.names == found.targets.dtype.names
    for column in written.dtype.names:
        # The command rounds the figures that it writes.
        np.testing.assert_allclose(found.targets[column], written[column], rtol=0, atol=0.005)


def test_a_radar_skips_a_frame_with_nan(pair):
    spoilt = pair[0], pair[1].copy()
    spoilt[1][RATE + 500] = np.nan
    with pytest.warns(UserWarning, match=f"sample {RATE + 500} is NaN") as caught:
        found = ambfunc.radar(*spoilt, **WHERE, maps=True)
    assert list(found.targets["frame"]) == [0, 2] and caught[0].filename == __file__
    assert np.isnan(found.maps[..., 1]).all() and np.isfinite(found.maps[..., ::2]).all()
    assert list(np.isnan(found.noise_db)) == [False, True, False]
    with pytest.warns(UserWarning, match=f"sample {RATE + 500} is NaN"):
        frames = ambfunc.Live.radar(**WHERE).push(*spoilt)
    assert [len(frame.targets) for frame in frames] == [1, 0, 1]


@pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")
def test_ctrl_c_ends_a_radar_on_an_endless_pipe(tmp_path):
    os.mkfifo(tmp_path / "radio.cf32")
    code = f"""
import contextlib, os, signal, threading, numpy, ambfunc
def radio():
    second = numpy.random.default_rng(0).normal(size=4 * {RATE}).astype("f4").tobytes()
    with contextlib.suppress(BrokenPipeError), open("radio.cf32", "wb", 0) as pipe:
        pipe.write(4 * second)
        os.kill(os.getpid(), signal.SIGINT)
        while True:
            pipe.write(second)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=radio, daemon=True).start()
try:
    ambfunc.radar("radio.cf32", num_channels=2, **{WHERE})
except KeyboardInterrupt:
    print("stopped")
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, timeout=120) == (
        b"stopped\n"
    )


@pytest.mark.parametrize(("precision", "dtype"), [(None, np.complex64), ("double", np.complex128)])
def test_live_gives_each_frame_with_the_chunk_that_completes_it(device, precision, dtype):
    pair = signals(10 + 700 + SAMPLES, dtype=complex)
    live = ambfunc.Live(**SIZES, start=10, hop=700, precision=precision, device=device)
    assert list(live.axes["lag"]) == list(range(SIZES["ncell"]))
    pieces = [np.split(signal, [SAMPLES + 9, SAMPLES + 9, SAMPLES + 10]) for signal in pair]
    given = [live.push(*chunks) for chunks in zip(*pieces, strict=True)]
    assert [[frame.index for frame in frames] for frames in given] == [[], [], [0], [1]]
    for [frame], start in zip(given[2:], (10, 710), strict=True):
        assert frame.map.dtype == dtype and len(frame.targets) == 0 and np.isnan(frame.noise_db)
        assert_matches(frame.map, oracle.caf(pair[0][start:], pair[1][start:]))


def test_a_chunk_that_live_refuses_changes_nothing():
    reference, surveillance = signals()
    live = ambfunc.Live(**SIZES)
    assert live.push(reference[:100], surveillance[:100]) == []
    for chunks, kind, message in [
        ((reference[:5], surveillance[:6]), ValueError, "equally long"),
        (([1, np.nan], [1, 1]), ValueError, "the reference: sample 101 is NaN"),
        (signals(9, 9), ValueError, "vectors"),
        ((["1"], ["1"]), TypeError, "Cannot cast"),
        ((np.ma.masked_equal([1, 2], 1), [1, 2]), ValueError, "masked"),
    ]:
        with pytest.raises(kind, match=message):
            live.push(*chunks)
    [frame] = live.push(reference[100:], surveillance[100:])
    assert_matches(frame.map, oracle.caf(reference, surveillance))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: ambfunc.radar(x, **WHERE), TypeError, "two vectors"),
        (lambda x: ambfunc.radar(x, "b.npy", **WHERE), TypeError, "two vectors"),
        (lambda x: ambfunc.radar(x, x, **WHERE, format="cu8"), TypeError, "describe files"),
        (lambda x: ambfunc.radar("missing.npy", **WHERE), FileNotFoundError, "missing.npy"),
        (lambda x: ambfunc.radar(x, noise(9, 9), **WHERE), ValueError, "signal must be a vector"),
        (lambda x: ambfunc.radar([], [], **WHERE), ValueError, "empty"),
        (lambda x: ambfunc.radar(x, x, max_doppler=9, max_range=9), ValueError, "add sample_rate"),
        (lambda x: ambfunc.radar(x, x, max_doppler=9, max_range=None), ValueError, "max_range"),
        (lambda x: ambfunc.radar(x, x, **WHERE, tune=RATE), ValueError, "give tune as"),
        (lambda x: ambfunc.radar(x, x, **WHERE, keystone=True), ValueError, "carrier"),
        (lambda x: ambfunc.Live.radar(max_doppler=9, max_range=9), ValueError, "add sample_rate"),
        (lambda x: ambfunc.Live(offset=3), TypeError, "'offset'"),
        (lambda x: ambfunc.Live(pfa=1e-3), ValueError, "pfa is for detection"),
    ],
)
def test_bad_input_is_an_exception_that_says_why(pair, call, kind, message):
    with pytest.raises(kind, match=message):
        call(pair[0])
