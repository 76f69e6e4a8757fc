"""A radar's cross-ambiguity function (range-Doppler map) with MATLAB's numbers, on CUDA or the CPU.

Keywords are the flags of the `ambfunc` command, and shapes are MATLAB's: many frames are on the
last axis.
"""

from ambfunc._functions import (
    caf,
    cancel,
    detect,
    doppler,
    exact,
    range_doppler,
    snapshots,
)
from ambfunc._matching import Match, compare, match
from ambfunc._matlab import ambgfun, fft, fftshift, ifft, ifftshift, window, xcorr
from ambfunc._native import Comparison, free_plans
from ambfunc._plans import Plan, plan_caf, plan_doppler, plan_exact, plan_range_doppler
from ambfunc._radar import Frame, Live, RadarResult, radar
from ambfunc._recordings import Recording, read
from ambfunc._tracking import Tracker

__all__ = [
    "Comparison",
    "Frame",
    "Live",
    "Match",
    "Plan",
    "RadarResult",
    "Recording",
    "Tracker",
    "ambgfun",
    "caf",
    "cancel",
    "compare",
    "detect",
    "doppler",
    "exact",
    "fft",
    "fftshift",
    "free_plans",
    "ifft",
    "ifftshift",
    "match",
    "plan_caf",
    "plan_doppler",
    "plan_exact",
    "plan_range_doppler",
    "radar",
    "range_doppler",
    "read",
    "snapshots",
    "window",
    "xcorr",
]
