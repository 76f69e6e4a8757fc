import ambfunc
import numpy as np
import pytest
from oracle import SAMPLES, SIZES, noise, signals

PAIR = signals()


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: ambfunc.caf(*PAIR, nblocks=3), TypeError, "'nblocks': this call takes .*nblock"),
        (lambda: ambfunc.plan_caf(*PAIR, hop=3), ValueError, "hop needs frames"),
        (lambda: ambfunc.detect(noise(30, 30), pfa=1e-3, factor=9), ValueError, "pfa and factor"),
        (lambda: ambfunc.doppler(noise(5, 5), ncell=3), TypeError, "'ncell'"),
        (lambda: ambfunc.caf(*PAIR, nblock=0), ValueError, "nblock is 0, but must be above 0"),
        (lambda: ambfunc.caf(*PAIR, nblock=-1), ValueError, "nblock: invalid value"),
        (lambda: ambfunc.caf(*PAIR, ncell=2**62), ValueError, "past the limits"),
        (lambda: ambfunc.caf(*PAIR, sample_rate=np.nan), ValueError, "sample_rate: nan is neither"),
        (lambda: ambfunc.caf(*PAIR, values="phase"), ValueError, "values: unknown variant `phase`"),
        (lambda: ambfunc.caf(*PAIR, window="nonesuch"), ValueError, "window: .*nonesuch"),
        (lambda: ambfunc.caf(*PAIR, device="tpu"), ValueError, "is not a device"),
        (lambda: ambfunc.caf(*PAIR, device="cuda:99"), RuntimeError, "NVIDIA|GPU"),
        (
            lambda: ambfunc.caf(*PAIR, nblock=100, block_len=100),
            ValueError,
            "but a frame needs 10000",
        ),
        (lambda: ambfunc.caf([], []), ValueError, "there are no samples"),
        (
            lambda: ambfunc.caf(noise(SAMPLES, 3), noise(SAMPLES, 2), **SIZES, cancel=2),
            ValueError,
            "3 and 2 frame",
        ),
        (
            lambda: ambfunc.caf(*signals(9, 9, 9, 9)),
            ValueError,
            "the reference has 4 axes",
        ),
        (lambda: ambfunc.caf("ref.npy", "surv.npy"), TypeError, "an array must hold"),
        (lambda: ambfunc.doppler(np.ones((5, 5), np.float16)), TypeError, "not float16"),
        (lambda: ambfunc.doppler(noise(5)), ValueError, "its rank is 1"),
        (lambda: ambfunc.doppler(noise(5, 0)), ValueError, "holds no cells"),
        (lambda: ambfunc.doppler(noise(5, 2, 2, 2)), ValueError, "its rank is 4"),
        (lambda: ambfunc.plan_caf(*PAIR)(PAIR[0]), ValueError, "not made for 1 input"),
        (lambda: ambfunc.plan_caf(*PAIR)(*PAIR, out=[]), TypeError, "out must be"),
        (
            lambda: ambfunc.cancel(PAIR[0] * np.nan, PAIR[1], taps=2),
            ValueError,
            "the reference: sample 0 is NaN",
        ),
        (lambda: ambfunc.cancel(*PAIR, taps=0), ValueError, "tap"),
        (lambda: ambfunc.detect(np.ones((64, 64))), ValueError, "the map is real"),
        (lambda: ambfunc.detect(noise(64, 64), pfa=2), ValueError, "false-alarm probability is 2"),
        (
            lambda: ambfunc.detect(noise(64, 64), mask=np.ones(64, bool)),
            ValueError,
            "the mask's shape",
        ),
        (lambda: ambfunc.ambgfun([], sample_rate=1), ValueError, "neither may be empty"),
        (
            lambda: ambfunc.ambgfun([1], sample_rate=1, cut_value=0),
            ValueError,
            "cut_value needs it",
        ),
        (lambda: ambfunc.compare([1], [1], tol=-1), ValueError, "tol is -1"),
        (lambda: ambfunc.read("missing.npy"), FileNotFoundError, "missing.npy"),
        (lambda: ambfunc.Recording("missing.sigmf-meta"), FileNotFoundError, "missing"),
        (
            lambda: ambfunc.caf(np.ma.masked_greater(PAIR[0].real, 1), PAIR[1]),
            ValueError,
            "masked cells",
        ),
        (
            lambda: ambfunc.detect(np.ma.masked_equal(np.eye(64), 1), values="db"),
            ValueError,
            "masked",
        ),
        (
            lambda: ambfunc.compare(np.ma.masked_equal([1, 2], 1), [1, 2]),
            ValueError,
            "masked cells",
        ),
        (lambda: ambfunc.doppler([np.ma.masked_equal([1, 2], 1)] * 3), ValueError, "masked cells"),
        (
            lambda: ambfunc.caf(*PAIR, nblock=64.5),
            ValueError,
            "nblock: invalid value: give a whole",
        ),
        (lambda: ambfunc.caf(*PAIR, cpi=1), ValueError, "not known: add sample_rate$"),
        (lambda: ambfunc.caf(*PAIR, above=1), ValueError, 'add values="magnitude"'),
        (lambda: ambfunc.cancel(*PAIR, taps=-1), ValueError, "^taps: invalid value"),
        (lambda: ambfunc.caf(*signals(SAMPLES, 2), start=1), ValueError, "need vectors"),
    ],
)
def test_bad_input_is_an_exception_that_says_why(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
