import ambfunc
import numpy as np
import oracle
import pytest
from oracle import SAMPLES, SIZES, assert_matches, noise, signals


def test_cancel_subtracts_the_least_squares_fit(device):
    pair = signals(SAMPLES, 2)
    want = np.column_stack(
        [oracle.cancel(pair[0][:, frame], pair[1][:, frame], range(-1, 4)) for frame in (0, 1)]
    )
    assert_matches(ambfunc.cancel(*pair, taps=5, first_lag=-1, device=device), want)
    assert_matches(
        ambfunc.cancel(pair[0][:, 0], pair[1][:, 0], taps=5, first_lag=-1, device=device),
        want[:, 0],
    )
    got = ambfunc.caf(*pair, **SIZES, cancel=5, cancel_first_lag=-1, first_lag=-1, device=device)
    assert_matches(got, oracle.caf(pair[0], want, first_lag=-1))


def test_cancel_follows_clutter_that_changes_by_batch_or_by_doppler():
    reference = noise(SAMPLES)
    stepped = reference * np.repeat([1, -1], SAMPLES // 2)
    turning = reference * np.exp(2j * np.pi * np.arange(SAMPLES) / SAMPLES)
    for clutter, keyword in ((stepped, {"batches": 2}), (turning, {"doppler": 1})):
        assert np.linalg.norm(ambfunc.cancel(reference, clutter, taps=2)) > 0.9 * np.linalg.norm(
            clutter
        )
        assert np.linalg.norm(
            ambfunc.cancel(reference, clutter, taps=2, **keyword)
        ) < 1e-3 * np.linalg.norm(clutter)


def test_detect_lists_the_cells_that_stand_out(device):
    power = np.ones((64, 48, 2))
    power[20, 7, 1], power[40, 30, 1], power[32, 30, 0] = 100, 1000, 100
    mask = np.zeros(power.shape, bool)
    found = ambfunc.detect(
        10 * np.log10(power), values="db", pfa=1e-4, guard=(1, 1), mask=mask, device=device
    )
    assert found[["frame", "row", "col"]].tolist() == [(0, 32, 30), (1, 40, 30), (1, 20, 7)]
    assert found["snr_db"] == pytest.approx([20, 30, 20])
    assert np.isnan(found["range_m"]).all()
    assert np.array_equal(mask, power > 1)
    assert ambfunc.detect(power, values="power", exclude_doppler=1, exclude_lags=8)[
        "row"
    ].tolist() == [40]
    assert len(ambfunc.detect(np.ones((64, 48), complex))) == 0


def test_a_plan_gives_detections_their_units():
    rate = 8192.0
    carrier = 1e8
    reference = noise(8192)
    echo = oracle.delayed(reference, 20) * np.exp(2j * np.pi * 7 * np.arange(8192) / rate)
    plan = ambfunc.plan_caf(
        reference, echo, nblock=64, ncell=40, sample_rate=rate, carrier=carrier, values="db"
    )
    target = ambfunc.detect(plan(reference, echo), plan=plan)[0]
    assert target["doppler_hz"] == pytest.approx(7, abs=0.2)
    assert target["range_m"] * rate / 299_792_458 == pytest.approx(20, abs=0.2)
    assert target["range_rate_mps"] == pytest.approx(-299_792_458 / carrier * target["doppler_hz"])


def test_compare_judges_and_explains():
    want = noise(8, 5, dtype=complex)
    same = ambfunc.compare(want.astype(np.complex64), want)
    assert same and same.tolerance == 2e-6 and same.causes == []
    scaled = ambfunc.compare(1.5 * want, want)
    assert not scaled and scaled.error == pytest.approx(0.5) and scaled.causes == ["scaled"]
    assert "1.5" in str(scaled)
    assert ambfunc.compare(1.5 * want, want, tol=0.6)
    assert not ambfunc.compare(want * np.nan, want * np.nan)


def test_compare_judges_powers_by_their_amplitudes():
    want = np.ones((16, 4))
    want[8] = 1e8
    got = np.where(want > 1, want, 0).astype(np.float32)
    plain = ambfunc.compare(got, want)
    assert not plain and "60 of 64 cells" in str(plain)
    assert ambfunc.compare(got, want, values="magnitude")
    judged = ambfunc.compare(got, want, values="power")
    assert not judged and judged.error == pytest.approx(15e-8**0.5)
    with pytest.raises(ValueError, match=r"values: .*watts"):
        ambfunc.compare(got, want, values="watts")


def test_detections_have_the_times_of_their_frames():
    reference = noise(3 * 8192)
    pair = reference, oracle.delayed(reference, 20)
    sizes = {"nblock": 64, "block_len": 128, "ncell": 40, "sample_rate": 1000.0}
    picks = {"start": 500, "hop": 2000}
    pages = ambfunc.caf(*pair, **sizes, **picks, frames=3)
    plain = ambfunc.plan_caf(*(signal[:8192] for signal in pair), **sizes)
    picking = ambfunc.plan_caf(*pair, **sizes, **picks, frames=3)
    for found in (ambfunc.detect(pages, plan=picking), ambfunc.detect(pages, plan=plain, **picks)):
        assert sorted(set(found["time_s"])) == [0.5, 2.5, 4.5]
