"""The forms that users' scripts have, against NumPy's lines for them."""

import pickle

import ambfunc
import numpy as np
import pytest
from oracle import BLOCK_LEN, NBLOCK, NCELL, SAMPLES, SIZES, assert_matches, noise, signals

LIGHT = 299_792_458


def spectra(matrix, axis, nfft=None):
    return np.fft.fftshift(np.fft.fft(matrix.astype(complex), nfft, axis), axis)


def compressed(echo, replica):
    columns = [
        np.correlate(pulse, replica, "full")[len(replica) - 1 :] for pulse in echo.T.astype(complex)
    ]
    return np.column_stack(columns)


def test_a_port_can_be_proved_stage_by_stage(device):
    pair = signals()
    r, x = (signal.astype(complex).reshape(NBLOCK, BLOCK_LEN).T for signal in pair)
    want = np.fft.ifft(np.fft.fft(x, axis=0) * np.fft.fft(r, axis=0).conj(), axis=0)[:NCELL]
    weights = np.linspace(1, 2, NBLOCK)
    form = {"rows": "all", "doppler_dim": 2, "device": device}
    snapshots = ambfunc.snapshots(*pair, **SIZES, correlation="circular", **form)
    assert_matches(snapshots, want)
    want = spectra(want * weights, 1, 32)
    assert_matches(ambfunc.doppler(snapshots, window=weights[:, None], **form), want)
    assert_matches(
        ambfunc.caf(*pair, **SIZES, correlation="circular", window=weights, **form), want
    )


@pytest.mark.parametrize("order", "CF")
def test_range_doppler_compresses_pulses(device, order):
    echo = np.asarray(noise(60, 9, 2), order=order)
    replica = noise(13, seed=4)
    plan = ambfunc.plan_range_doppler(echo, replica, mti=3, range_window="hamming", device=device)
    weighted = replica * np.hamming(13)
    pages = [spectra(np.diff(compressed(echo[..., page], weighted), 2), 1) for page in (0, 1)]
    assert_matches(plan(echo), np.stack(pages, -1))
    assert_matches(pickle.loads(pickle.dumps(plan))(echo[..., 1]), pages[1])


def test_an_fmcw_target_has_its_range_and_speed():
    rate = 2e6
    prf = 1e4
    slope = 3e13
    carrier = 77e9
    metres = 3.0
    closing = 2.5
    time = np.arange(128)[:, None] / rate
    delay = 2 * (metres - closing * np.arange(64) / prf) / LIGHT
    beat = np.exp(2j * np.pi * (carrier + slope * time) * delay) + 0.01 * noise(128, 64)
    figures = {"sample_rate": rate, "prf": prf, "sweep_slope": slope, "carrier": carrier}
    plan = ambfunc.plan_range_doppler(beat, window="hann", range_window="hann", **figures)
    target = ambfunc.detect(plan(beat), plan=plan)[0]
    assert target["range_m"] == pytest.approx(metres, abs=0.03)
    assert target["range_rate_mps"] == pytest.approx(-closing, abs=0.1)
    assert plan.axes["speed_mps"][target["col"]] == pytest.approx(closing, abs=0.2)


def test_exact_is_its_defining_sum(device):
    reference = noise(700, seed=1)
    surveillance = noise(900, seed=2)
    shifts = np.array([40.0, -3.25, 0, 499])
    turns = np.exp(-2j * np.pi * np.outer(shifts, np.arange(700)) / 1e3)
    want = turns @ np.column_stack(
        [surveillance[k : k + 700] * reference.astype(complex).conj() for k in range(2, 9)]
    )
    keywords = {"sample_rate": 1e3, "first_lag": 2, "ncell": 7, "device": device}
    assert_matches(ambfunc.exact(reference, surveillance, doppler_hz=shifts, **keywords), want)
    plan = ambfunc.plan_exact(reference, surveillance, doppler_hz=range(2), **keywords)
    assert plan.axes["doppler_hz"].tolist() == [0, 1]


def test_a_circular_exact_map_is_the_usual_acquisition(device):
    code, received = (noise(1000, seed=seed).astype(complex) for seed in (1, 2))
    shifts = np.array([2.5, -0.3, 0, 411])
    wiped = received * np.exp(-2j * np.pi * np.outer(shifts, np.arange(1000)) / 1e3)
    want = np.fft.ifft(np.fft.fft(wiped) * np.fft.fft(code).conj())
    keywords = {"sample_rate": 1e3, "ncell": 1000, "correlation": "circular", "device": device}
    assert_matches(ambfunc.exact(code, received, doppler_hz=shifts, **keywords), want)


def test_detect_takes_a_factor_and_gives_its_thresholds(device):
    power = np.ones((40, 64))
    power[7, 20], power[1, 40] = 12, 12
    threshold = np.full(power.shape, np.nan)
    window = {"guard": (2, 0), "train": (8, 3), "edges": "skip", "doppler_dim": 2}
    found = ambfunc.detect(
        power, values="power", factor=10, threshold=threshold, **window, device=device
    )
    assert found[["row", "col"]].tolist() == [(7, 20)]
    assert threshold[3, 10] == threshold[36, 53] == 10
    assert threshold[2, 10] == threshold[3, 9] == np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ambfunc.range_doppler(noise(20, 4), noise(21)), "21 samples.*the 20 of a pulse"),
        (lambda: ambfunc.range_doppler(noise(20, 4), window=[1, 2, 3]), "3 weights.* 4 rows"),
        (lambda: ambfunc.range_doppler(noise(20, 4), range_window=[1j] * 20), "range_window: "),
        (lambda: ambfunc.range_doppler(noise(20, 4) * np.nan), "the echo: sample 0 is NaN"),
        (lambda: ambfunc.range_doppler(noise(80)), "give pulse_len"),
        (lambda: ambfunc.caf(*signals(), **SIZES, window=np.ones((29, 2))), "vector of real"),
        (
            lambda: ambfunc.exact(*signals(SAMPLES), sample_rate=100, doppler_hz=[51]),
            "51 Hz.* 50 Hz",
        ),
    ],
)
def test_shapes_that_do_not_fit_are_refused_with_both_sizes(call, message):
    with pytest.raises(ValueError, match=message):
        call()
