import os
import subprocess

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--gpu", action="store_true", help="also run the tests that need a GPU, CuPy and PyTorch"
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not item.config.getoption("--gpu"):
        pytest.skip("needs a GPU, CuPy and PyTorch: run with --gpu")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def command():
    """Runs the `ambfunc` command."""
    if "AMBFUNC_BIN" not in os.environ:
        pytest.skip("needs the command: name it in AMBFUNC_BIN")
    return lambda *words: subprocess.run([os.environ["AMBFUNC_BIN"], *map(str, words)], check=True)
