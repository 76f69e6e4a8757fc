from typing import TypedDict


class Running(TypedDict, total=False):
    pass


class Caf(TypedDict, total=False):
    pass


class PlannedCaf(TypedDict, total=False):
    pass


class Snapshots(TypedDict, total=False):
    pass


class Doppler(TypedDict, total=False):
    pass


class RangeDoppler(TypedDict, total=False):
    pass


class Exact(TypedDict, total=False):
    pass


class Cancel(TypedDict, total=False):
    pass


class Detect(TypedDict, total=False):
    pass


class Radar(TypedDict, total=False):
    pass


class Live(TypedDict, total=False):
    pass


class LiveRadar(TypedDict, total=False):
    pass


class Archive(TypedDict, total=False):
    pass


class SearchedArchive(TypedDict, total=False):
    pass
