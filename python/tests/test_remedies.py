"""The keywords for what radios hear, each against its definition."""

import ambfunc
import numpy as np
import oracle
import pytest
from oracle import SAMPLES, SIZES, assert_matches, band_limited, delayed, noise, signals, tone

LIGHT = 299_792_458


def test_remove_dc_subtracts_each_channels_mean(device):
    pair = [x + spike for x, spike in zip(signals(dtype=complex), (3, -2j), strict=True)]
    got = ambfunc.caf(*pair, **SIZES, remove_dc=True, device=device)
    assert_matches(got, oracle.caf(*(x - x.mean() for x in pair)))


def test_balance_iq_subtracts_each_channels_image(device):
    pair = [x + 0.05j * x.conj() for x in signals(64 * 1024, dtype=complex)]
    pair = [x - x.mean() for x in pair]
    balanced = [x - x.conj() * np.mean(x**2) / np.mean(abs(x) ** 2) / 2 for x in pair]
    got = ambfunc.caf(*pair, nblock=64, ncell=4, balance_iq=True, device=device)
    assert_matches(got, oracle.caf(*balanced, 64, 1024, 4))


def test_tune_moves_both_channels(device):
    pair = signals(dtype=complex)
    got = ambfunc.caf(*pair, **SIZES, sample_rate=1024, tune=96, device=device)
    assert_matches(got, oracle.caf(*(x * tone(-96 / 1024, SAMPLES) for x in pair)))


def test_bandwidth_keeps_one_station_and_decimates(device):
    samples = 4 * SAMPLES
    # The filter meets zeros beyond the frame, so the signals fade there.
    fade = np.hanning(samples)
    stations = [band_limited(samples, 0.18, seed) * fade for seed in (1, 2)]
    neighbour = 3 * band_limited(samples, 0.18, 3) * fade * tone(-0.25, samples)
    heard = [station * tone(0.25, samples) + neighbour for station in stations]
    plan = ambfunc.plan_caf(
        *heard, **SIZES, sample_rate=1000, tune=250, bandwidth=200, device=device
    )
    # The filter's ripple is 80 dB down, in both bands and both channels.
    assert_matches(plan(*heard), oracle.caf(*(station[::4] for station in stations)), 1e-3)
    assert plan.axes["delay_s"][5] == pytest.approx(5 / 250)


def test_unused_samples_are_counted_before_decimation():
    keywords = {"sample_rate": 1000, "bandwidth": 200, "nblock": 30, "ncell": 4}
    with pytest.warns(UserWarning, match=f"a frame is {4 * SAMPLES} samples, so 900 are left"):
        ambfunc.caf(*signals(4 * SAMPLES + 900), **keywords, block_len=50)
    # Blocks that are one sample longer would need 120 more.
    ambfunc.caf(*signals(4 * SAMPLES + 119), **keywords)


@pytest.mark.parametrize("reach", [{"cancel": 9}, {"cancel_range": 4.5 * LIGHT / 1000}])
def test_the_taps_lie_apart_from_the_maps_lags(device, reach):
    reference, surveillance = signals(dtype=complex)
    keywords = SIZES | reach | {"sample_rate": 1000, "device": device}
    got = ambfunc.caf(reference, surveillance, **keywords, cancel_first_lag=-3)
    cleaned = oracle.cancel(reference, surveillance, range(-3, 6))
    assert_matches(got, oracle.caf(reference, cleaned), 1e-9)


def test_a_lead_in_gives_the_taps_the_samples_before_the_frame(device):
    reference, surveillance = signals(20 + SAMPLES, dtype=complex)
    keywords = SIZES | {"start": 20, "cancel": 6, "cancel_first_lag": 0, "device": device}
    got = ambfunc.caf(reference, surveillance, **keywords, cancel_lead_in=True)
    copies = np.column_stack([delayed(reference, lag)[20:] for lag in range(6)])
    cleaned = surveillance[20:] - copies @ np.linalg.lstsq(copies, surveillance[20:])[0]
    assert_matches(got, oracle.caf(reference[20:], cleaned), 1e-9)


def test_a_sliding_window_follows_clutter_that_drifts(device):
    reference = noise(1 << 16)
    # One whole turn, so that no single tap fits any of it.
    clutter = reference * tone(1 / len(reference), len(reference))
    keywords = {"nblock": 64, "ncell": 4, "cancel": 4, "sample_rate": len(reference)}
    uncancelled = abs(oracle.caf(reference, clutter, 64, 1024, 4)).max()
    for seconds, least, most in [(0, 0.99, 1.01), (0.05, 0, 0.03)]:
        left = ambfunc.caf(reference, clutter, **keywords, cancel_window=seconds, device=device)
        assert least < abs(left).max() / uncancelled < most


def test_a_keystone_gathers_an_echo_that_crosses_cells(device):
    rate, carrier, hertz = 1 << 16, 16 << 16, 64
    rng = np.random.default_rng(0)
    frequencies, phases = rng.uniform(-0.4, 0.4, 100), rng.uniform(size=100)

    def wave(times):
        return np.exp(2j * np.pi * (np.outer(times, frequencies) + phases)).sum(axis=1) / 10

    # It crosses four cells, and is at lag 8 in the middle of the 511 blocks that are summed.
    times = np.arange(rate)
    lags = 8 - hertz / carrier * (times - 511 * 64)
    pair = wave(times), wave(times - lags) * tone(hertz / rate, rate)
    keywords = {"nblock": 512, "ncell": 16, "sample_rate": rate, "carrier": carrier}
    whole = 511 * 128 * np.sinc(hertz * 128 / rate)
    for keystone, least, most in [(True, 0.95, 1.05), (False, 0, 0.5)]:
        cells = ambfunc.caf(*pair, **keywords, keystone=keystone, device=device)
        assert least < abs(cells[256 + hertz, 8]) / whole < most


def test_clean_takes_a_strong_echos_spread_and_leaves_its_cell(device):
    reference, hiss = signals(1 << 16)
    surveillance = 10 * delayed(reference, 20) * tone(9 / len(hiss), len(hiss)) + hiss
    cells = ambfunc.caf(reference, surveillance, nblock=256, ncell=64, clean=1, device=device)
    plain = oracle.caf(reference, surveillance, 256, 256, 64)
    assert cells[128 + 9, 20] == pytest.approx(plain[128 + 9, 20], rel=0.01)
    floor = np.median(abs(oracle.caf(reference, hiss, 256, 256, 64)))
    assert np.median(abs(cells)) < 1.2 * floor < np.median(abs(plain)) / 5


def test_exclusions_are_given_in_hertz_and_metres():
    plan = ambfunc.plan_caf(*signals(6400), nblock=64, ncell=64, sample_rate=6400)
    cells = np.ones(plan.shape, np.complex64)
    cells[32 + 3, 50], cells[32 + 20, 4], cells[32 - 20, 30] = 300, 200, 100

    def columns(**exclusions):
        return list(ambfunc.detect(cells, plan=plan, **exclusions)["col"])

    assert columns() == [50, 4, 30]
    assert columns(min_doppler=3.5) == [4, 30]
    assert columns(min_range=4.5 * LIGHT / 6400) == [50, 30]


def test_a_guard_that_fits_the_signal_lists_a_wide_echo_once(device):
    reference = band_limited(1 << 16, 1 / 16, 1)
    echo = delayed(reference, 100) * tone(20 / len(reference), len(reference))
    live = ambfunc.Live(nblock=128, block_len=512, targets=True, guard="auto", device=device)
    [frame] = live.push(reference, echo + 3 * band_limited(1 << 16, 1 / 16, 2))
    [target] = frame.targets
    assert target["row"] == 64 + 20 and abs(target["col"] - 100) <= 2
    # The echo is 9.5 dB under the noise, and a frame has 4096 independent samples.
    assert target["snr_db"] == pytest.approx(10 * np.log10(4096 / 9), abs=2)
    assert ambfunc.detect(frame.map)[["row", "col"]].tolist() == [(target["row"], target["col"])]
