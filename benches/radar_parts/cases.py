"""The scenes of the benchmark, and two ways to record them."""

import importlib.util
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

LIGHT = 299_792_458.0


@dataclass(frozen=True)
class Echo:
    range_m: float
    rate_mps: float
    level_db: float
    acceleration_mps2: float = 0.0

    def range_at(self, time_s: float) -> float:
        return self.range_m + (self.rate_mps + self.acceleration_mps2 * time_s / 2) * time_s

    def doppler_at(self, time_s: float, carrier: float) -> float:
        return -(self.rate_mps + self.acceleration_mps2 * time_s) * carrier / LIGHT


@dataclass(frozen=True)
class Case:
    """Levels are in dB over the surveillance noise, in one sample."""

    name: str
    title: str
    transmitter: str
    sample_rate: float
    carrier: float
    #: The width of the signal, which sets how wide an echo is.
    width_hz: float
    max_doppler: float
    max_range: float
    echoes: tuple[Echo, ...]
    direct_db: float
    clutter_db: float
    clutter_m: float
    #: The mean loss in dB, and the other detections a frame, that `radar` has to stay within.
    goal: tuple[float, int]
    seconds: int = 2
    reference_db: float = 60
    dc_db: float | None = None
    image_db: float | None = None
    wind_db: float | None = None
    #: The station's offset from the carrier. A station that has one also has a neighbour.
    tune: float = 0
    against_theory: bool = False
    #: Further flags of `simulate`, such as the faults of the receivers.
    faults: str = ""

    def where_to_look(self) -> list[object]:
        tuning = ["--tune", self.tune, "--bandwidth", 200e3] if self.tune else []
        return ["--max-doppler", self.max_doppler, "--max-range", self.max_range, *tuning]


NEIGHBOUR_HZ, NEIGHBOUR_DB = -500e3, 10
WIND_HZ = 0.15

DAB = Case(
    name="dab",
    title="DAB",
    transmitter="dab",
    sample_rate=2.048e6,
    carrier=222e6,
    width_hz=1.536e6,
    max_doppler=200,
    max_range=70e3,
    echoes=(Echo(12e3, -120, -30), Echo(35e3, 160, -36), Echo(60e3, -200, -42)),
    direct_db=45,
    clutter_db=35,
    clutter_m=15e3,
    goal=(1.5, 2),
)
DVBT = Case(
    name="dvbt",
    title="DVB-T, echoes at 250 to 400 m/s, against theory",
    transmitter="dvbt",
    sample_rate=8e6,
    carrier=600e6,
    width_hz=6.66e6,
    max_doppler=900,
    max_range=25e3,
    echoes=(Echo(9e3, 320, -42), Echo(14e3, -250, -42), Echo(19e3, 400, -42)),
    direct_db=40,
    clutter_db=30,
    clutter_m=4e3,
    goal=(3, 6),
    seconds=1,
    against_theory=True,
)
CASES = (
    DAB,
    replace(DAB, name="dab_faults", title="DAB with DC and an IQ image", dc_db=20, image_db=-30),
    replace(
        DAB,
        name="dab_strong",
        title="DAB with an echo at -5 dB",
        echoes=(Echo(12e3, -120, -5), *DAB.echoes[1:]),
        goal=(1.5, 4),
    ),
    Case(
        name="fm_tracks",
        title="FM at 240 kS/s, in wind",
        transmitter="fm",
        sample_rate=240e3,
        carrier=98e6,
        width_hz=100e3,
        max_doppler=150,
        max_range=160e3,
        echoes=(
            Echo(70e3, -260, -24, 0.5),
            Echo(40e3, 180, -29, 1.0),
            Echo(55e3, -90, -25, 3.0),
            Echo(140e3, -320, -35, 0.3),
        ),
        direct_db=50,
        clutter_db=40,
        clutter_m=30e3,
        goal=(1.5, 1),
        seconds=8,
        wind_db=15,
    ),
    Case(
        name="fm_wide",
        title="FM at 2.4 MS/s, beside a station 10 dB stronger",
        transmitter="fm",
        sample_rate=2.4e6,
        carrier=98e6,
        width_hz=100e3,
        max_doppler=150,
        max_range=150e3,
        echoes=(Echo(42e3, -210, -33), Echo(85e3, 140, -38), Echo(120e3, -330, -41)),
        direct_db=30,
        clutter_db=20,
        clutter_m=15e3,
        goal=(2, 2),
        reference_db=45,
        dc_db=5,
        tune=300e3,
    ),
    DVBT,
)
FOR_SPEED = (
    DAB,
    replace(DAB, title="DAB with phase noise and impulses", faults="--phase-noise=2 --impulses=35"),
    replace(DAB, title="DAB on five channels", sample_rate=2.4e6, faults="--antennas=4"),
    replace(DVBT, title="DVB-T"),
)
TELEVISION = Case(
    name="television",
    title="DVB-T with no fault",
    transmitter="dvbt-slice",
    sample_rate=1_142_857,
    carrier=600e6,
    width_hz=1e6,
    max_doppler=500,
    max_range=60e3,
    echoes=(Echo(12e3, -83, -30), Echo(21e3, 141, -34), Echo(33e3, -187, -36)),
    direct_db=40,
    clutter_db=30,
    clutter_m=8e3,
    goal=(1, 1),
    reference_db=55,
)
FM = Case(
    name="fm",
    title="FM with no fault",
    transmitter="fm",
    sample_rate=250e3,
    carrier=98e6,
    width_hz=100e3,
    max_doppler=200,
    max_range=180e3,
    echoes=(Echo(45e3, -210, -22), Echo(80e3, 150, -26), Echo(125e3, -320, -29)),
    direct_db=45,
    clutter_db=35,
    clutter_m=8e3,
    goal=(1, 1),
)


def with_faults(case: Case, faults: str, loss_db: float) -> Case:
    return replace(case, title=f"`{faults}`", faults=faults, goal=(loss_db, 1))


RECEIVERS = (
    TELEVISION,
    with_faults(TELEVISION, "--tuner-offset=3", 1),
    with_faults(TELEVISION, "--phase-noise=2", 1),
    with_faults(TELEVISION, "--impulses=35", 1),
    with_faults(TELEVISION, "--spur=137k,15", 1),
    with_faults(TELEVISION, "--aliased", 1.5),
    with_faults(TELEVISION, "--phase-noise=2 --impulses=35 --spur=137k,15", 2),
    FM,
    with_faults(FM, "--tuner-offset=3 --impulses=35 --spur=37k,15", 2),
    with_faults(FM, "--phase-noise=2", 2),
    with_faults(FM, "--phase-noise=2 --impulses=35 --spur=37k,15", 2),
)


@dataclass(frozen=True)
class Recording:
    """Two SigMF recordings in `cf32_le`, by their metadata files."""

    real: Path
    ideal: Path | None
    echoes: tuple[Echo, ...]


#: Takes a case, a seed, a skew and a folder.
Recorder = Callable[[Case, int, float, Path], Recording]


def run(program: Path, *arguments: object) -> None:
    words = [str(word) for word in (program, *arguments)]
    outcome = subprocess.run(words, capture_output=True, text=True)
    if outcome.returncode:
        sys.exit(f"{' '.join(words)}\n{outcome.stderr}")


def simulator(program: Path) -> Recorder:
    def record(case: Case, seed: int, skew: float, folder: Path) -> Recording:
        lags_a_metre = case.sample_rate / LIGHT
        settings = {
            "transmitter": case.transmitter,
            "sample-rate": case.sample_rate,
            "carrier": case.carrier,
            "seconds": case.seconds,
            "seed": seed,
            "skew": skew,
            "direct": case.direct_db,
            "clutter": case.clutter_db,
            "clutter-lags": round(case.clutter_m * lags_a_metre),
            "scatterers": 60,
            "reference-snr": case.reference_db,
            "dc": case.dc_db,
            "iq-image": case.image_db,
            "wind": case.wind_db,
            "wind-width": None if case.wind_db is None else WIND_HZ,
            "station-offset": case.tune,
            "neighbour": f"{NEIGHBOUR_HZ},{NEIGHBOUR_DB}" if case.tune else None,
        }
        flags = [f"--{name}={value}" for name, value in settings.items() if value is not None]
        flags += case.faults.split()
        for echo in case.echoes:
            lag = echo.range_m * lags_a_metre
            hertz = echo.doppler_at(0, case.carrier + case.tune)
            flags.append(f"--target={lag},{hertz},{echo.level_db},{echo.acceleration_mps2}")

        def simulate(name: str, *more: str) -> Path:
            run(program, "simulate", "-o", folder / name, "--moving", *flags, *more)
            return folder / name / "scene.sigmf-meta"

        ideal = None if case.against_theory else simulate("ideal", "--ideal")
        return Recording(simulate("real"), ideal, case.echoes)

    return record


def outside_module(path: Path) -> Recorder:
    """The module has the scenes `fm_tracks` and `fm_wide`, the transmitters `dab` and `dvbt`, and
    `Target`, `compose` and `write_sigmf`. A scene has `data`, `ideal` and `targets`."""
    spec = importlib.util.spec_from_file_location("outside_scenes", path)
    if not (path.is_file() and spec and spec.loader):
        sys.exit(f"{path} is not a Python module")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    def record(case: Case, seed: int, skew: float, folder: Path) -> Recording:
        if case.name == "fm_tracks":
            scene = module.fm_tracks(case.seconds, seed, skew=skew)
        elif case.name == "fm_wide":
            scene = module.fm_wide(case.seconds, seed, neighbour_db=NEIGHBOUR_DB, skew=skew)
        else:
            random = np.random.default_rng(seed)
            wave = getattr(module, case.transmitter)(int(case.seconds * case.sample_rate), random)
            scene = module.compose(
                wave,
                case.sample_rate,
                case.carrier,
                [module.Target("", it.range_m, it.rate_mps, it.level_db) for it in case.echoes],
                random,
                direct_db=case.direct_db,
                clutter_db=case.clutter_db,
                clutter_m=case.clutter_m,
                ref_db=case.reference_db,
                dc_db=case.dc_db,
                image_db=case.image_db,
                skew=skew,
            )

        def write(name: str, channels: np.ndarray) -> Path:
            module.write_sigmf(folder / name, replace(scene, data=channels))
            return folder / f"{name}.sigmf-meta"

        echoes = [Echo(it.range_m, it.rate_mps, it.level_db, it.accel_mps2) for it in scene.targets]
        ideal = None if case.against_theory else write("ideal", scene.ideal)
        return Recording(write("real", scene.data), ideal, tuple(echoes))

    return record
