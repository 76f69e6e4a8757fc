"""`match`, and `compare` with a function and its inputs."""

import ambfunc
import numpy as np
import pytest
from oracle import noise

BEAT = noise(32 * 16, seed=1, dtype=complex).reshape(32, 16)


def script(beat, range_window):
    cells = np.fft.fft2(beat * range_window[:, None], (64, 16))
    return 20 * np.log10(abs(np.fft.fftshift(cells, axes=1)))


def test_the_printed_call_gives_the_saved_map():
    saved = script(BEAT, np.kaiser(32, 6))
    found = ambfunc.match(saved, ambfunc.range_doppler, BEAT)
    assert found.keywords == {"range_window": "kaiser,6", "range_nfft": 64, "values": "db"}
    assert found.then == []
    call = str(found).splitlines()[1]
    np.testing.assert_allclose(eval(call, {"ambfunc": ambfunc, "echo": BEAT}), saved, atol=1e-9)


def test_a_given_keyword_stays_and_can_rule_a_match_out():
    found = ambfunc.match(script(BEAT, np.ones(32)), "range_doppler", BEAT, shift="none")
    assert not found
    assert "later variable" in str(found)


def test_the_inputs_show_the_cause_between_real_maps():
    want, got = script(BEAT, np.hanning(32)), script(BEAT, np.hanning(33)[:-1])
    comparison = ambfunc.compare(got, want, ambfunc.range_doppler, BEAT)
    assert comparison.causes == ["window"]
    assert 'range_window="hann,periodic"' in str(comparison)


def test_other_functions_are_refused():
    with pytest.raises(TypeError, match="one of"):
        ambfunc.match(BEAT, ambfunc.fft, BEAT)
    with pytest.raises(TypeError, match="2 input"):
        ambfunc.match(BEAT, ambfunc.caf, BEAT)
