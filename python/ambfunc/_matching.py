"""Finds the call that gives a saved map, and says why two maps differ."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from ambfunc import _native
from ambfunc._arrays import Array, lend_dense
from ambfunc._keywords import RealValues, encode, given

Function = Callable[..., Array] | str

# Each function's keywords, and how many arrays it may have.
_FUNCTIONS = {
    "caf": ("Caf", (2,)),
    "doppler": ("Doppler", (1,)),
    "range_doppler": ("RangeDoppler", (1, 2)),
    "exact": ("Exact", (2,)),
}


@dataclass(frozen=True, repr=False)
class Match:
    """What `match` has found. It is true if a call matches, and prints as a report."""

    keywords: dict[str, Any] | None
    """The given keywords and those that were found, or None."""
    error: float | None
    """The relative L2 error of the amplitudes."""
    then: list[str]
    """What is left to do to the call's result, in order and in words."""
    report: str

    def __bool__(self) -> bool:
        return self.keywords is not None

    def __repr__(self) -> str:
        return self.report


def _question(function: Function, arrays: Sequence[Array], keywords: Mapping[str, Any]) -> Any:
    name = function if isinstance(function, str) else getattr(function, "__name__", "")
    if name not in _FUNCTIONS:
        raise TypeError(f"the function must be one of ambfunc's {', '.join(_FUNCTIONS)}")
    call, counts = _FUNCTIONS[name]
    if len(arrays) not in counts:
        taken = " or ".join(map(str, counts))
        raise TypeError(f"{name} takes {taken} input(s), but {len(arrays)} were given")
    keywords, replica = dict(keywords), None
    if name == "range_doppler":
        arrays, replica = arrays[:1], arrays[1] if arrays[1:] else keywords.pop("replica", None)
    return (
        name,
        [lend_dense(array) for array in arrays],
        None if replica is None else lend_dense(replica),
        encode(given(call, keywords)),
    )


def match(
    saved: ArrayLike, function: Function, *inputs: Array, tol: float | None = None, **keywords: Any
) -> Match:
    """Finds the keywords with which `function` turns the `inputs` into the `saved` map.

    The function is `caf`, `doppler`, `range_doppler` or `exact`. Keywords that you give stay fixed.
    """
    question = _question(function, inputs, keywords)
    found, report = _native.find_call(question, lend_dense(saved), tol)
    if found is None:
        return Match(None, None, [], report)
    return Match(json.loads(found[0]), found[1], found[2], report)


def compare(
    got: ArrayLike,
    want: ArrayLike,
    function: Function | None = None,
    *inputs: Array,
    tol: float | None = None,
    values: RealValues | None = None,
    **keywords: Any,
) -> _native.Comparison:
    """Whether two arrays match within a relative L2 error, and if not, why.

    `assert compare(got, want)` tests it. `values` says what real cells hold, and their amplitudes
    are then judged. Real maps whose weak cells differ beyond rounding do not match.

    With a `function` and its `inputs`, as for `match`, it finds the call of each array and names
    their differences. The `keywords` are those that `want` is known to have.
    """
    maps = [lend_dense(got), lend_dense(want)]
    if function is not None:
        return _native.compare_calls(_question(function, inputs, keywords), maps, tol, values)
    if inputs:
        raise TypeError("inputs need the function that takes them")
    if keywords:
        raise TypeError(f"unexpected keyword argument {min(keywords)!r}: it needs a function")
    return _native.compare(maps, tol, values)
