"""Each call's keywords and types. generate_keyword_types.py writes this file."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

from numpy.typing import ArrayLike


class Running(TypedDict, total=False):
    device: str | None
    precision: Literal["single", "double"] | None


class Caf(TypedDict, total=False):
    nblock: int | None
    block_len: int | Literal["auto"] | None
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "block", "circular"] | None
    sample_rate: float | None
    carrier: float | None
    cpi: float | None
    max_doppler: float | None
    max_range: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    offset: int | None
    align: bool | Literal["auto"] | None
    on_nan: Literal["refuse", "skip"] | None
    swap_iq: bool | None
    remove_dc: bool | None
    balance_iq: bool | None
    follow_phase: bool | None
    excise: bool | Literal["auto"] | None
    tune: float | None
    bandwidth: float | None
    antennas: ArrayLike | None
    calibration: ArrayLike | None
    transmitter_bearing: float | None
    baseline: float | None
    cancel: int | Literal["auto"] | None
    cancel_first_lag: int | None
    cancel_batches: int | None
    cancel_doppler: int | None
    cancel_range: float | None
    cancel_window: float | Literal["auto"] | None
    slide_as_needed: bool | Literal["auto"] | None
    cancel_lead_in: bool | Literal["auto"] | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None
    nfft: int | Literal["auto"] | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    keystone: bool | Literal["auto"] | None
    clean: int | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    fft: Literal["auto", "cufft"] | None
    device: str | None
    precision: Literal["single", "double"] | None


class PlannedCaf(TypedDict, total=False):
    nblock: int | None
    block_len: int | Literal["auto"] | None
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "block", "circular"] | None
    sample_rate: float | None
    carrier: float | None
    cpi: float | None
    max_doppler: float | None
    max_range: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    offset: int | None
    on_nan: Literal["refuse", "skip"] | None
    swap_iq: bool | None
    remove_dc: bool | None
    balance_iq: bool | None
    follow_phase: bool | None
    excise: bool | Literal["auto"] | None
    tune: float | None
    bandwidth: float | None
    antennas: ArrayLike | None
    calibration: ArrayLike | None
    transmitter_bearing: float | None
    baseline: float | None
    cancel: int | Literal["auto"] | None
    cancel_first_lag: int | None
    cancel_batches: int | None
    cancel_doppler: int | None
    cancel_range: float | None
    cancel_window: float | Literal["auto"] | None
    slide_as_needed: bool | Literal["auto"] | None
    cancel_lead_in: bool | Literal["auto"] | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None
    nfft: int | Literal["auto"] | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    keystone: bool | Literal["auto"] | None
    clean: int | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    fft: Literal["auto", "cufft"] | None
    device: str | None
    precision: Literal["single", "double"] | None


class Snapshots(TypedDict, total=False):
    nblock: int | None
    block_len: int | Literal["auto"] | None
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "block", "circular"] | None
    sample_rate: float | None
    carrier: float | None
    cpi: float | None
    max_doppler: float | None
    max_range: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    offset: int | None
    align: bool | Literal["auto"] | None
    swap_iq: bool | None
    remove_dc: bool | None
    balance_iq: bool | None
    follow_phase: bool | None
    excise: bool | Literal["auto"] | None
    tune: float | None
    bandwidth: float | None
    cancel: int | Literal["auto"] | None
    cancel_first_lag: int | None
    cancel_batches: int | None
    cancel_doppler: int | None
    cancel_range: float | None
    cancel_window: float | Literal["auto"] | None
    slide_as_needed: bool | Literal["auto"] | None
    cancel_lead_in: bool | Literal["auto"] | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None
    device: str | None
    precision: Literal["single", "double"] | None


class Doppler(TypedDict, total=False):
    nblock: int | None
    swap_iq: bool | None
    frame_shape: Sequence[int] | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None
    nfft: int | Literal["auto"] | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    fft: Literal["auto", "cufft"] | None
    device: str | None
    precision: Literal["single", "double"] | None


class RangeDoppler(TypedDict, total=False):
    correlation: Literal["linear", "block", "circular"] | None
    sample_rate: float | None
    carrier: float | None
    max_range: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    on_nan: Literal["refuse", "skip"] | None
    swap_iq: bool | None
    remove_dc: bool | None
    config: str | PathLike[str] | None
    dims: str | None
    pulse_len: int | None
    pulses: int | None
    frame_shape: Sequence[int] | None
    symbols: ArrayLike | None
    range_window: str | ArrayLike | None
    range_nfft: int | None
    mti: int | Literal["mean"] | ArrayLike | None
    prf: float | None
    frame_rate: float | None
    sweep_slope: float | None
    antennas: ArrayLike | None
    calibration: ArrayLike | None
    transmitters: int | None
    angles: int | None
    nfft: int | Literal["auto"] | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    fft: Literal["auto", "cufft"] | None
    device: str | None
    precision: Literal["single", "double"] | None


class Exact(TypedDict, total=False):
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "block", "circular"] | None
    carrier: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    frame_len: int | None
    on_nan: Literal["refuse", "skip"] | None
    swap_iq: bool | None
    tune: float | None
    doppler_dim: int | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    device: str | None
    precision: Literal["single", "double"] | None


class Cancel(TypedDict, total=False):
    sample_rate: float | None
    carrier: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    frame_len: int | None
    swap_iq: bool | None
    first_lag: int | None
    batches: int | None
    doppler: int | None
    window: float | Literal["auto"] | None
    device: str | None
    precision: Literal["single", "double"] | None


class Detect(TypedDict, total=False):
    antennas: ArrayLike | None
    calibration: ArrayLike | None
    doppler_dim: int | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    method: Literal["ca", "go", "so", "os"] | None
    pfa: float | Literal["auto"] | None
    factor: float | None
    rank: int | None
    edges: Literal["test", "skip", "wrap"] | None
    guard: tuple[int, int] | Literal["auto"] | None
    train: tuple[int, int] | None
    looks: int | None
    exclude_doppler: int | None
    exclude_lags: int | None
    min_doppler: float | Literal["auto"] | None
    min_range: float | None
    device: str | None
    precision: Literal["single", "double"] | None
    start: int | None
    hop: int | None


class Radar(TypedDict, total=False):
    nblock: int | None
    block_len: int | Literal["auto"] | None
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "block", "circular"] | None
    sample_rate: float | None
    carrier: float | None
    cpi: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    offset: int | None
    align: bool | Literal["auto"] | None
    on_nan: Literal["refuse", "skip"] | None
    swap_iq: bool | None
    remove_dc: bool | None
    balance_iq: bool | None
    follow_phase: bool | None
    excise: bool | Literal["auto"] | None
    tune: float | None
    bandwidth: float | None
    antennas: ArrayLike | None
    calibration: ArrayLike | None
    transmitter_bearing: float | None
    baseline: float | None
    cancel: int | Literal["auto"] | None
    cancel_first_lag: int | None
    cancel_batches: int | None
    cancel_doppler: int | None
    cancel_range: float | None
    cancel_window: float | Literal["auto"] | None
    slide_as_needed: bool | Literal["auto"] | None
    cancel_lead_in: bool | Literal["auto"] | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None
    nfft: int | Literal["auto"] | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    keystone: bool | Literal["auto"] | None
    clean: int | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    noise: bool | None
    fft: Literal["auto", "cufft"] | None
    method: Literal["ca", "go", "so", "os"] | None
    pfa: float | Literal["auto"] | None
    factor: float | None
    rank: int | None
    edges: Literal["test", "skip", "wrap"] | None
    guard: tuple[int, int] | Literal["auto"] | None
    train: tuple[int, int] | None
    exclude_doppler: int | None
    exclude_lags: int | None
    min_doppler: float | Literal["auto"] | None
    min_range: float | None
    max_acceleration: float | None
    device: str | None
    precision: Literal["single", "double"] | None
    format: str | None
    num_channels: int | None
    channels: Sequence[int] | None


class Live(TypedDict, total=False):
    nblock: int | None
    block_len: int | Literal["auto"] | None
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "block", "circular"] | None
    sample_rate: float | None
    carrier: float | None
    cpi: float | None
    max_doppler: float | None
    max_range: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    on_nan: Literal["refuse", "skip"] | None
    swap_iq: bool | None
    remove_dc: bool | None
    balance_iq: bool | None
    follow_phase: bool | None
    excise: bool | Literal["auto"] | None
    tune: float | None
    bandwidth: float | None
    antennas: ArrayLike | None
    calibration: ArrayLike | None
    transmitter_bearing: float | None
    baseline: float | None
    cancel: int | Literal["auto"] | None
    cancel_first_lag: int | None
    cancel_batches: int | None
    cancel_doppler: int | None
    cancel_range: float | None
    cancel_window: float | Literal["auto"] | None
    slide_as_needed: bool | Literal["auto"] | None
    cancel_lead_in: bool | Literal["auto"] | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None
    nfft: int | Literal["auto"] | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    keystone: bool | Literal["auto"] | None
    clean: int | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    noise: bool | None
    fft: Literal["auto", "cufft"] | None
    method: Literal["ca", "go", "so", "os"] | None
    pfa: float | Literal["auto"] | None
    factor: float | None
    rank: int | None
    edges: Literal["test", "skip", "wrap"] | None
    guard: tuple[int, int] | Literal["auto"] | None
    train: tuple[int, int] | None
    exclude_doppler: int | None
    exclude_lags: int | None
    min_doppler: float | Literal["auto"] | None
    min_range: float | None
    max_acceleration: float | None
    device: str | None
    precision: Literal["single", "double"] | None


class LiveRadar(TypedDict, total=False):
    nblock: int | None
    block_len: int | Literal["auto"] | None
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "block", "circular"] | None
    sample_rate: float | None
    carrier: float | None
    cpi: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    on_nan: Literal["refuse", "skip"] | None
    swap_iq: bool | None
    remove_dc: bool | None
    balance_iq: bool | None
    follow_phase: bool | None
    excise: bool | Literal["auto"] | None
    tune: float | None
    bandwidth: float | None
    antennas: ArrayLike | None
    calibration: ArrayLike | None
    transmitter_bearing: float | None
    baseline: float | None
    cancel: int | Literal["auto"] | None
    cancel_first_lag: int | None
    cancel_batches: int | None
    cancel_doppler: int | None
    cancel_range: float | None
    cancel_window: float | Literal["auto"] | None
    slide_as_needed: bool | Literal["auto"] | None
    cancel_lead_in: bool | Literal["auto"] | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None
    nfft: int | Literal["auto"] | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    keystone: bool | Literal["auto"] | None
    clean: int | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    noise: bool | None
    fft: Literal["auto", "cufft"] | None
    method: Literal["ca", "go", "so", "os"] | None
    pfa: float | Literal["auto"] | None
    factor: float | None
    rank: int | None
    edges: Literal["test", "skip", "wrap"] | None
    guard: tuple[int, int] | Literal["auto"] | None
    train: tuple[int, int] | None
    exclude_doppler: int | None
    exclude_lags: int | None
    min_doppler: float | Literal["auto"] | None
    min_range: float | None
    max_acceleration: float | None
    device: str | None
    precision: Literal["single", "double"] | None


class Archive(TypedDict, total=False):
    nblock: int | None
    block_len: int | Literal["auto"] | None
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "block", "circular"] | None
    sample_rate: float | None
    carrier: float | None
    cpi: float | None
    max_doppler: float | None
    max_range: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    offset: int | None
    align: bool | Literal["auto"] | None
    on_nan: Literal["refuse", "skip"] | None
    swap_iq: bool | None
    remove_dc: bool | None
    balance_iq: bool | None
    follow_phase: bool | None
    excise: bool | Literal["auto"] | None
    tune: float | None
    bandwidth: float | None
    antennas: ArrayLike | None
    calibration: ArrayLike | None
    transmitter_bearing: float | None
    baseline: float | None
    cancel: int | Literal["auto"] | None
    cancel_first_lag: int | None
    cancel_batches: int | None
    cancel_doppler: int | None
    cancel_range: float | None
    cancel_window: float | Literal["auto"] | None
    slide_as_needed: bool | Literal["auto"] | None
    cancel_lead_in: bool | Literal["auto"] | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None
    nfft: int | Literal["auto"] | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    keystone: bool | Literal["auto"] | None
    clean: int | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    fft: Literal["auto", "cufft"] | None
    device: str | None
    precision: Literal["single", "double"] | None
    config: str | PathLike[str] | None
    dims: str | None
    pulse_len: int | None
    pulses: int | None
    frame_shape: Sequence[int] | None
    symbols: ArrayLike | None
    range_window: str | ArrayLike | None
    range_nfft: int | None
    mti: int | Literal["mean"] | ArrayLike | None
    prf: float | None
    frame_rate: float | None
    sweep_slope: float | None
    transmitters: int | None
    angles: int | None
    frame_len: int | None
    doppler_hz: ArrayLike | None
    format: str | None
    num_channels: int | None
    channels: Sequence[int] | None
    frames_per_task: int | None


class SearchedArchive(TypedDict, total=False):
    nblock: int | None
    block_len: int | Literal["auto"] | None
    ncell: int | None
    first_lag: int | None
    correlation: Literal["linear", "block", "circular"] | None
    sample_rate: float | None
    carrier: float | None
    cpi: float | None
    max_doppler: float | None
    max_range: float | None
    start: int | None
    frames: int | Literal["all"] | None
    hop: int | None
    offset: int | None
    align: bool | Literal["auto"] | None
    on_nan: Literal["refuse", "skip"] | None
    swap_iq: bool | None
    remove_dc: bool | None
    balance_iq: bool | None
    follow_phase: bool | None
    excise: bool | Literal["auto"] | None
    tune: float | None
    bandwidth: float | None
    antennas: ArrayLike | None
    calibration: ArrayLike | None
    transmitter_bearing: float | None
    baseline: float | None
    cancel: int | Literal["auto"] | None
    cancel_first_lag: int | None
    cancel_batches: int | None
    cancel_doppler: int | None
    cancel_range: float | None
    cancel_window: float | Literal["auto"] | None
    slide_as_needed: bool | Literal["auto"] | None
    cancel_lead_in: bool | Literal["auto"] | None
    rows: Literal["all-but-last", "all"] | None
    doppler_dim: int | None
    nfft: int | Literal["auto"] | None
    shift: Literal["doppler", "all", "none"] | None
    window: str | ArrayLike | None
    keystone: bool | Literal["auto"] | None
    clean: int | None
    sum: str | None
    values: Literal["complex", "magnitude", "power", "db"] | None
    above: float | None
    noise: bool | None
    fft: Literal["auto", "cufft"] | None
    method: Literal["ca", "go", "so", "os"] | None
    pfa: float | Literal["auto"] | None
    factor: float | None
    rank: int | None
    edges: Literal["test", "skip", "wrap"] | None
    guard: tuple[int, int] | Literal["auto"] | None
    train: tuple[int, int] | None
    exclude_doppler: int | None
    exclude_lags: int | None
    min_doppler: float | Literal["auto"] | None
    min_range: float | None
    max_acceleration: float | None
    device: str | None
    precision: Literal["single", "double"] | None
    config: str | PathLike[str] | None
    dims: str | None
    pulse_len: int | None
    pulses: int | None
    frame_shape: Sequence[int] | None
    symbols: ArrayLike | None
    range_window: str | ArrayLike | None
    range_nfft: int | None
    mti: int | Literal["mean"] | ArrayLike | None
    prf: float | None
    frame_rate: float | None
    sweep_slope: float | None
    transmitters: int | None
    angles: int | None
    frame_len: int | None
    doppler_hz: ArrayLike | None
    format: str | None
    num_channels: int | None
    channels: Sequence[int] | None
    frames_per_task: int | None
