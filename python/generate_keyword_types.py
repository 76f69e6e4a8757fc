"""Prints ambfunc/_keyword_types.py, from the installed package's table of settings.

python -P python/generate_keyword_types.py > python/ambfunc/_keyword_types.py
"""

from ambfunc._keywords import CALLS, settings_of

HEAD = '''"""Each call's keywords and types. generate_keyword_types.py writes this file."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

from numpy.typing import ArrayLike
'''


def source() -> str:
    classes = []
    for name, call in CALLS.items():
        known = settings_of(name).items()
        lines = [f"    {key}: {hint}\n" for key, (_, hint) in known if key not in call.named]
        classes.append(f"\n\nclass {name}(TypedDict, total=False):\n" + "".join(lines))
    return HEAD + "".join(classes)


if __name__ == "__main__":
    print(source(), end="")
