"""CuPy's and PyTorch's arrays on a GPU."""

import importlib
from types import SimpleNamespace

import ambfunc
import numpy as np
import oracle
import pytest
from oracle import SAMPLES, SIZES, assert_matches, noise, signals

pytestmark = pytest.mark.gpu

BUSY_CYCLES = 200_000_000


@pytest.fixture(params=["cupy", "torch"])
def gpu(request):
    """`side()` enters a stream that is not ordered with the default one.

    `busy()` holds up the current stream.
    """
    xp = importlib.import_module(request.param)
    if request.param == "torch":
        return SimpleNamespace(
            xp=xp,
            upload=lambda array: xp.from_numpy(array).cuda(),
            download=lambda tensor: tensor.cpu().numpy(),
            side=lambda: xp.cuda.stream(xp.cuda.Stream()),
            busy=lambda: xp.cuda._sleep(BUSY_CYCLES),
            is_idle=lambda: xp.cuda.current_stream().query(),
            finish=xp.cuda.synchronize,
        )
    source = f"long long end = clock64() + {BUSY_CYCLES}; while (clock64() < end);"
    spin = xp.RawKernel(f'extern "C" __global__ void spin() {{ {source} }}', "spin")
    spin.compile()
    return SimpleNamespace(
        xp=xp,
        upload=xp.asarray,
        download=xp.asnumpy,
        side=lambda: xp.cuda.Stream(non_blocking=True),
        busy=lambda: spin((1,), (1,), ()),
        is_idle=lambda: xp.cuda.get_current_stream().done,
        finish=xp.cuda.Device().synchronize,
    )


def test_each_function_answers_in_the_callers_library(gpu):
    pair = signals(SAMPLES, 3)
    matrix = noise(13, 7)
    reference, surveillance = map(gpu.upload, pair)
    clean = oracle.cancel(pair[0][:, 1], pair[1][:, 1], range(4))
    triangle = 1 - np.abs(np.arange(-7, 8))[None] / 8
    for got, want in [
        (ambfunc.caf(reference, surveillance, **SIZES), oracle.caf(*pair)),
        (
            ambfunc.caf(pair[0], surveillance, **SIZES, values="power", fft="cufft"),
            abs(oracle.caf(*pair)) ** 2,
        ),
        (
            ambfunc.caf(reference[:, 1], surveillance[:, 1], **SIZES, cancel=4, cancel_first_lag=0),
            oracle.caf(pair[0][:, 1], clean),
        ),
        (ambfunc.doppler(gpu.upload(matrix).T), oracle.doppler(matrix.T)),
        (ambfunc.cancel(reference[:, 1], surveillance[:, 1], taps=4, first_lag=0), clean),
        (ambfunc.ambgfun(gpu.upload(np.ones(8)), sample_rate=1, cut="doppler")[0], triangle),
    ]:
        assert type(got) is type(reference) and got.device == reference.device
        assert_matches(gpu.download(got), want)


def test_matlabs_functions_of_the_host_refuse_an_array_on_a_gpu(gpu):
    for function in (ambfunc.fft, ambfunc.ifft, ambfunc.fftshift, ambfunc.xcorr):
        with pytest.raises(TypeError, match="on the host"):
            function(gpu.upload(np.ones(8)))


def test_detect_and_masks_work_on_a_gpu(gpu):
    power = np.ones((64, 48), np.float32)
    power[20, 7] = 100
    mask = np.zeros(power.shape, bool)
    assert ambfunc.detect(gpu.upload(power), values="power", mask=mask)[
        ["row", "col"]
    ].tolist() == [(20, 7)]
    assert np.array_equal(mask, power > 1)
    above = ambfunc.doppler(gpu.upload(noise(13, 7)), values="power", above=20)
    assert np.array_equal(gpu.download(above), abs(oracle.doppler(noise(13, 7))) ** 2 > 20)


def test_a_run_only_enqueues(gpu):
    pair = [gpu.upload(signal) for signal in signals()]
    plan = ambfunc.plan_caf(*pair, **SIZES)
    out = plan(*pair)
    out[...] = 0
    gpu.busy()
    plan(*pair, out=out)
    assert not gpu.is_idle()
    assert_matches(gpu.download(out), oracle.caf(*signals()))


@pytest.mark.parametrize("is_late", ["the caller's stream", "the default stream"])
def test_a_call_is_in_order_in_another_stream(gpu, is_late):
    """The input is written just before the call, and is freed and its memory reused just after."""
    matrix = gpu.upload(noise(13, 7))
    plan = ambfunc.plan_doppler(matrix)

    def chain(factor):
        written = matrix * factor
        result = plan(written)
        del written
        litter = [matrix * 0 for _ in range(4)]
        return result * 1, litter

    side = gpu.side()
    gpu.finish()
    # Compiling and allocating wait for the GPU, which would hide a fault.
    with side:
        chain(2)
    gpu.finish()
    if is_late == "the default stream":
        gpu.busy()
    with side:
        if is_late == "the caller's stream":
            gpu.busy()
        result, _ = chain(3)
        assert not gpu.is_idle()
    gpu.finish()
    assert_matches(gpu.download(result), 3 * oracle.doppler(noise(13, 7)))


def test_an_array_on_a_gpu_never_moves_to_the_cpu_silently(gpu):
    with pytest.raises(ValueError, match="an array is on cuda:0, but the work is on cpu"):
        ambfunc.doppler(gpu.upload(noise(13, 7)), device="cpu")


def test_a_lazy_conjugate_keeps_its_meaning():
    tensor = importlib.import_module("torch").from_numpy(noise(13, 7)).cuda().requires_grad_()
    assert_matches(
        ambfunc.doppler(tensor.conj()).cpu().numpy(), oracle.doppler(noise(13, 7).conj())
    )
