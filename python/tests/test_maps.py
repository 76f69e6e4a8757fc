import ambfunc
import numpy as np
import oracle
import pytest
from oracle import BLOCK_LEN, NBLOCK, NCELL, SAMPLES, SIZES, assert_matches, noise, signals


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_caf_is_the_defining_sum_in_the_inputs_precision(device, dtype):
    pair = signals(dtype=dtype)
    got = ambfunc.caf(*pair, **SIZES, first_lag=-3, device=device)
    assert got.dtype == dtype
    assert_matches(got, oracle.caf(*pair, first_lag=-3))


def test_missing_sizes_are_the_commands():
    pair = signals(1014 * 3 + 5)
    assert_matches(ambfunc.caf(*pair, nblock=None), oracle.caf(*pair, 761, 4, 256))


def test_values_and_masks_are_functions_of_the_complex_map(device):
    pair = signals()
    magnitude = np.abs(oracle.caf(*pair))
    for values, want in {
        "magnitude": magnitude,
        "power": magnitude**2,
        "db": 20 * np.log10(magnitude),
    }.items():
        assert_matches(ambfunc.caf(*pair, **SIZES, values=values, device=device), want)
    mask = ambfunc.caf(*pair, **SIZES, values="magnitude", above=np.float32(70), device=device)
    assert mask.dtype == bool and 0 < mask.sum() < mask.size
    assert np.array_equal(mask, magnitude > 70)


def test_doppler_is_matlabs_line_for_a_matrix_and_its_pages(device):
    pages = noise(13, 7, 3)
    assert_matches(ambfunc.doppler(pages[..., 0], device=device), oracle.doppler(pages[..., 0]))
    assert_matches(ambfunc.doppler(pages[..., :1], device=device), oracle.doppler(pages[..., :1]))
    weighted = pages * np.kaiser(13, 5)[:, None, None]
    assert_matches(
        ambfunc.doppler(pages, nfft=20, window="kaiser,5", device=device),
        oracle.doppler(weighted, 20),
    )


def test_a_plan_takes_new_signals_and_any_number_of_frames(device):
    reference, surveillance = signals(SAMPLES, 3)
    plan = ambfunc.plan_caf(*signals(), **SIZES, device=device)
    assert (plan.shape, plan.dtype, plan.device.split(":")[0]) == (
        (32, NCELL),
        np.complex64,
        device,
    )
    want = oracle.caf(reference, surveillance)
    assert_matches(plan(reference, surveillance), want)
    assert_matches(plan(reference[:, 2], surveillance[:, 2]), want[..., 2])
    doppler = ambfunc.plan_doppler(noise(13, 7), device=device)
    assert_matches(doppler(noise(13, 7, 2, seed=5)), oracle.doppler(noise(13, 7, 2, seed=5)))


def test_an_echo_lands_where_the_axes_say():
    rate = 1600.0
    reference = noise(SAMPLES)
    echo = oracle.delayed(reference, 5) * np.exp(2j * np.pi * -3 * np.arange(SAMPLES) / rate)
    plan = ambfunc.plan_caf(reference, echo, **SIZES, first_lag=-2, sample_rate=rate)
    row, col = np.unravel_index(np.abs(plan(reference, echo)).argmax(), plan.shape)
    assert (plan.axes["doppler_bin"][row], plan.axes["doppler_hz"][row], plan.axes["lag"][col]) == (
        -3,
        -3,
        5,
    )
    assert plan.axes["range_m"][col] == pytest.approx(299_792_458 * 5 / rate)


def test_frames_are_picked_out_of_long_signals(device):
    reference, surveillance = signals(10 + 2 * 700 + SAMPLES + 4)
    frames = [(reference[start:], surveillance[start + 4 :]) for start in (10, 710, 1410)]
    want = np.stack([oracle.caf(*frame) for frame in frames], axis=-1)
    got = ambfunc.caf(
        reference, surveillance, **SIZES, start=10, hop=700, offset=4, frames=3, device=device
    )
    assert_matches(got, want)
    assert_matches(
        ambfunc.caf(reference, surveillance, **SIZES, start=710, offset=4, device=device),
        want[..., 1],
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ambfunc.doppler(noise(16, 3)), "16 rows mean Nblock = 17 and nfft = 32"),
        (lambda: ambfunc.caf(*signals(2 * SAMPLES), **SIZES), f"{SAMPLES} are left unused"),
        (
            lambda: ambfunc.caf(noise(SAMPLES), noise(SAMPLES + 1), **SIZES),
            "the shorter length is used",
        ),
    ],
)
def test_warnings_point_at_the_caller(call, message):
    with pytest.warns(UserWarning, match=message) as caught:
        call()
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "keywords", [{}, {"values": "db"}, {"values": "db", "above": 3}, {"cancel": 4}]
)
@pytest.mark.parametrize(
    "sample", [0, 7 * BLOCK_LEN + 3, (NBLOCK - 1) * BLOCK_LEN - 1, SAMPLES - 1]
)
@pytest.mark.parametrize(
    ("which", "name", "bad"), [(0, "reference", np.nan), (1, "surveillance signal", np.inf)]
)
def test_a_sample_that_is_not_finite_is_named(device, keywords, sample, which, name, bad):
    pair = signals(SAMPLES, 2)
    pair[which][sample, 1] = bad
    with pytest.raises(ValueError, match=f"frame 1 of the {name}: sample {sample} is (NaN|Inf)"):
        ambfunc.caf(*pair, **SIZES, **keywords, device=device)


@pytest.mark.parametrize("first_lag", [-70, -3, 0, 70])
@pytest.mark.parametrize("shift", ["doppler", "all"])
@pytest.mark.parametrize("which", [0, 1])
def test_that_holds_for_every_sample_whatever_the_lags_reach(first_lag, shift, which):
    pair = signals()
    plan = ambfunc.plan_caf(*pair, **SIZES, first_lag=first_lag, shift=shift, window="hann")
    for sample in range(SAMPLES):
        pair[which][sample] = np.nan
        with pytest.raises(ValueError, match=f"sample {sample} is NaN"):
            plan(*pair)
        pair[which][sample] = 1


def test_silence_is_minus_infinity_and_no_error():
    with pytest.warns(UserWarning, match="is all zeros"):
        db = ambfunc.caf(np.zeros(SAMPLES), np.zeros(SAMPLES), **SIZES, values="db")
    assert np.all(db == -np.inf)


def test_settings_may_come_as_loadmat_gives_them():
    pair = signals()
    loaded = {name: np.array([[float(size)]]) for name, size in SIZES.items()}
    assert_matches(ambfunc.caf(*pair, **loaded, first_lag=-3.0), oracle.caf(*pair, first_lag=-3))
    assert_matches(ambfunc.caf(*map(np.ma.array, pair), **SIZES), oracle.caf(*pair))


@pytest.mark.parametrize("keywords", [{}, {"nblock": 64, "ncell": 8}])
def test_matrices_that_may_hold_the_blocks_of_one_frame_get_a_warning(keywords):
    with pytest.warns(UserWarning, match="2048×64 signals are taken as 64 frames"):
        ambfunc.plan_caf(*signals(2048, 64), **keywords)
    ambfunc.plan_caf(*signals(2048, 64), nblock=64, block_len=32)


def test_alignment_is_followed_in_arrays():
    sizes = {"nblock": 64, "block_len": 2048, "ncell": 4}
    frame = 64 * 2048
    wave = noise(3 * frame + 100)
    dropped = np.delete(wave, slice(2 * frame - 40, 2 * frame - 10))
    with pytest.warns(UserWarning) as caught:
        maps = ambfunc.caf(wave[20:], dropped, **sizes, align=True, frames=3)
    assert any("from 20 to -10 samples by frame 2" in str(each.message) for each in caught)
    assert [np.abs(maps[32, :, page]).argmax() for page in range(3)] == [0, 0, 0]
    assert np.abs(maps[32, 0]).min() > 0.9 * np.sum(np.abs(wave[: 63 * 2048]) ** 2)
