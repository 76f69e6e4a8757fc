"""The same good and bad signals go through the command, Python and Dask, and come out the same.

`tests/suite/every_path.rs` does the same for the library's own ways to run a job.
"""

import json
import os
import re
import subprocess
import warnings

import ambfunc
import numpy as np
import pytest
from oracle import SAMPLES, SIZES, signals

FRAMES = 3
DECIMATED = {"sample_rate": 3000, "tune": 300, "bandwidth": 1200, "block_len": 25}
LEAD_IN = {"cancel_range": 9e5, "cancel_first_lag": -2, "cancel_lead_in": True}
MOVING = {"sample_rate": 3000, "carrier": 3e4, "keystone": True, "clean": 1}


def changed(which=0, where=slice(0), value=0, gain=1, extra=(0, 0)):
    pair = [
        x[: FRAMES * SAMPLES + n] * np.float32(gain)
        for x, n in zip(signals(4 * SAMPLES), extra, strict=True)
    ]
    pair[which][where] = value
    return pair


def loud_integers():
    """By the defining sum, each frame's peak power is 1.1 to 1.9 times the largest float32."""
    return [np.clip(x.real * 5e8, -2e9, 2e9).astype(np.int32) for x in changed()]


def unspelled(message):
    """Without what each front end has its own words for: settings, names, and advice on files."""
    message = re.sub(r"\S*reference\.npy and \S*signal\.npy: ", "", message)
    message = re.sub(r"\S*reference\.npy", "the reference", message)
    message = re.sub(r"\S*signal\.npy", "the surveillance signal", message)
    message = re.sub(r"--([\w-]+)", lambda flag: flag[1].replace("-", "_"), message)
    return re.sub(r'="(\w+)"', r" \1", message).split(". If the file")[0]


def by_command(names, keywords, folder):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in keywords.items()]
    flags = [flag.removesuffix("=True") for flag in flags]
    words = [os.environ["AMBFUNC_BIN"], "caf", *names, *flags, "-o", folder / "map.npy", "--json"]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr.splitlines()[-1].removeprefix("error: "))
    for warning in json.loads(done.stdout)["warnings"]:
        assert f"warning: {warning['message']}" in done.stderr
        warnings.warn(warning["message"], stacklevel=1)
    return np.load(folder / "map.npy")


def by_call(names, keywords, _):
    return ambfunc.caf(*map(np.load, names), **keywords)


def by_plan(names, keywords, _):
    pair = [np.load(name) for name in names]
    return ambfunc.plan_caf(*pair, **keywords)(*pair)


def by_dask(names, keywords, _):
    lazy = pytest.importorskip("ambfunc.dask", exc_type=ImportError)
    return lazy.maps(*names, **keywords).compute(scheduler="sync")


def by_live(names, keywords, _):
    live = ambfunc.Live(**keywords)
    chunks = zip(*(np.array_split(np.load(name), 7) for name in names), strict=True)
    return np.stack([frame.map for pair in chunks for frame in live.push(*pair)], axis=2)


def outcome(path, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            maps = path(*arguments)
        except ValueError as error:
            return None, [unspelled(str(error))]
    return maps, sorted(unspelled(str(warning.message)) for warning in caught)


@pytest.mark.parametrize(
    ("pair", "keywords", "words"),
    [
        (changed(), {}, None),
        (changed(), {"cancel": 4, "window": "hann", "values": "db", "shift": "all"}, None),
        (changed(extra=(9, 9)), {"start": 5, "offset": 4, "hop": SAMPLES // 2}, None),
        (changed(), {"rows": "all", "correlation": "circular", "doppler_dim": 2}, None),
        (changed(), {"values": "power", "above": 4000}, None),
        (changed(), {"remove_dc": True, "balance_iq": True}, None),
        (changed(), DECIMATED | LEAD_IN | {"hop": 301, "start": 297}, "the last 295 samples"),
        (changed(), DECIMATED | LEAD_IN | {"cancel_window": 0.25}, None),
        (changed(), MOVING, None),
        (changed(), {"sample_rate": 3000, "tune": 2000}, "is not within the recording's"),
        (changed(1, slice(SAMPLES, None)), {}, "in frame 1, the surveillance signal is all zeros"),
        (loud_integers(), {"values": "power"}, "frame 0 is too large for single precision"),
        (changed(gain=1e25), {"values": "db", "above": 0}, "frame 0 is too large"),
        (changed(), {"frames": 100}, "ended after 3 of the 100 frames"),
        (changed(extra=(7, 7)), {}, "the last 7 samples do not fill a frame"),
        (changed(extra=(0, 7)), {}, "so the shorter length is used"),
        (changed(), {"cancel": 4, "cancel_first_lag": 20}, "miss the direct signal"),
        (changed(0, SAMPLES + 300, np.nan), {}, f"the reference: sample {SAMPLES + 300} is NaN"),
        (changed(1, 2 * SAMPLES - 1, np.inf), {"start": 0}, f"sample {2 * SAMPLES - 1} is Inf"),
        (changed(), {"start": 3 * SAMPLES - 1}, "it has 1 samples from sample"),
        (changed(), {"nblock": 1}, "nblock is 1"),
        (changed(), {"above": 3}, "above needs a real unit: add values magnitude"),
    ],
)
@pytest.mark.usefixtures("command")
def test_every_path_gives_the_same_results_warnings_and_errors(
    device, tmp_path, pair, keywords, words
):
    names = [tmp_path / "reference.npy", tmp_path / "signal.npy"]
    for name, signal in zip(names, pair, strict=True):
        np.save(name, signal)
    keywords = SIZES | {"frames": "all", "device": device} | keywords
    want, messages = outcome(by_command, names, keywords, tmp_path)
    assert any(words in message for message in messages) if words else messages == []
    # `Live` aligns nothing, and never learns where its signals end.
    is_endless = "offset" not in keywords and not re.search("samples|ended|shorter", words or "")
    for path in [by_call, by_plan, by_dask] + [by_live] * is_endless:
        got, said = outcome(path, names, keywords, tmp_path)
        assert said == messages, path.__name__
        np.testing.assert_array_equal(got, want, strict=True)
