"""The forms of benches/speed/forms.rs on a GPU. Frames are on the first axis, and blocks next."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from measure import Candidate
from on_gpu import Library, caf, doppler, timed
from shapes import EXACT_POINTS, NBLOCK, NCELL, NFFT, Array, Workload, all_rows_cuts, form_sizes


def blocks(library: Library, size: int, weights: Any, reference: Any, surveillance: Any) -> Any:
    fft = library.xp.fft
    snapshots = fft.ifft(fft.fft(surveillance, size) * fft.fft(reference, size).conj())[..., :NCELL]
    return doppler(library, NFFT, 1, snapshots if weights is None else snapshots * weights)


def pulses(library: Library, spectrum: Any, echo: Any) -> Any:
    """Peers get the replica's conjugate spectrum for free."""
    fft = library.xp.fft
    profiles = fft.ifft(fft.fft(echo, len(spectrum)) * spectrum)[..., : echo.shape[2]]
    return doppler(library, echo.shape[1], 1, profiles)


def fmcw(library: Library, echo: Any) -> Any:
    return library.xp.fft.fftshift(library.xp.fft.fft2(echo), 1)


def by_lags(library: Library, at_once: int, reference: Any, padded: Any) -> Any:
    xp = library.xp
    parts = []
    for first in range(0, NCELL, at_once):
        delayed = [
            padded[0, lag : lag + reference.shape[1]] for lag in range(first, first + at_once)
        ]
        spectra = xp.fft.fft(xp.stack(delayed) * reference.conj(), EXACT_POINTS)
        parts.append(xp.concatenate([spectra[:, -NFFT // 2 :], spectra[:, : NFFT // 2]], 1))
    return xp.concatenate(parts)[None]


def by_shifts(library: Library, reference: Any, surveillance: Any) -> Any:
    """The shifts are bins, so one only rolls the reference's spectrum."""
    xp = library.xp
    spectrum = xp.fft.fft(surveillance[0], EXACT_POINTS)
    twice = xp.concatenate([xp.fft.fft(reference[0], EXACT_POINTS).conj()] * 2)
    starts = (-shift % EXACT_POINTS for shift in range(-NFFT // 2, NFFT // 2))
    rows = [xp.fft.ifft(spectrum * twice[s : s + EXACT_POINTS])[:NCELL] + 0 for s in starts]
    return xp.stack(rows)[None]


def candidates(library: Library, workload: Workload, inputs: list[Array]) -> Iterator[Candidate]:
    form = workload.get("form")
    run = partial(timed, library, frames=workload["frames"])
    if form == "blocks" and workload["correlation"] == "linear":
        for cut in all_rows_cuts():
            yield from run(
                partial(caf, library, cut), [inputs[0].ravel(), cut.padded(inputs[1].ravel(), 0)]
            )
    elif form == "blocks":
        is_across = workload["is_across_and_weighted"]
        weights = library.upload(inputs[2][:, None]) if is_across else None
        signals = [signal.reshape(NBLOCK, -1) for signal in inputs[:2]]
        for size in form_sizes(workload):
            yield from run(partial(blocks, library, size, weights), signals, transposed=is_across)
    elif form == "pulses":
        for size in form_sizes(workload):
            spectrum = library.upload(np.fft.fft(inputs[1], size).conj().astype(np.complex64))
            yield from run(partial(pulses, library, spectrum), [inputs[0].T], transposed=True)
    elif form == "fmcw":
        yield from run(partial(fmcw, library), [inputs[0].T], transposed=True)
    elif form == "exact" and not library.compiles:
        signals = [inputs[0].ravel(), np.pad(inputs[1].ravel(), (0, NCELL))]
        for at_once in (1, 16):
            yield from run(partial(by_lags, library, at_once), signals, transposed=True)
        yield from run(partial(by_shifts, library), signals)
