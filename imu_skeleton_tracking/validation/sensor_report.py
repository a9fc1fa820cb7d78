"""A table of each sensor's rate, gaps, lag, units and placement."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.timing.batch_synchronizer import synchronize_recording
from imu_skeleton_tracking.timing.frames import CheckedFrames, Condition
from imu_skeleton_tracking.timing.input_streams import InputStreams
from imu_skeleton_tracking.timing.parameters import SensorParameters
from imu_skeleton_tracking.timing.recording import Recording, Stream
from imu_skeleton_tracking.timing.sampling_statistics import SAMPLING
from imu_skeleton_tracking.timing.timestamp_repair import TimestampSeries, repair_timestamps
from imu_skeleton_tracking.validation import consistency_messages, messages
from imu_skeleton_tracking.validation.batch_validation import validate_recording
from imu_skeleton_tracking.validation.input_validator import InputValidator
from imu_skeleton_tracking.validation.preprocessing import adapt_inputs
from imu_skeleton_tracking.validation.units import compute_norms, compute_static_acceleration

HEADER = ("sensor", "rate", "length", "lost", "longest gap", "lag", "gravity", "units", "placement")
_UNKNOWN = "-"
_UNCONFIRMED_FINDING = (
    "placement and lag are not confirmed for all sensors. That takes three seconds of walking, "
    "with two of them on adjacent segments."
)


class SensorReportOptions(NamedTuple):
    max_sample_loss: float = 0.02  # the fraction of a stream's duration
    max_lost_fraction: float = 0.2  # the fraction of frames in which a sensor is LOST
    min_rate_hz: float = 39.0  # the supported 40 Hz, minus a tolerance
    gravity_range_g: tuple[float, float] = (0.6, 2.0)  # outside it, the unit is shown as unknown


SENSOR_REPORT = SensorReportOptions()


@dataclass(frozen=True)
class SensorReport:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]  # one per sensor
    findings: tuple[str, ...]  # symptoms and remedies
    sound: bool  # whether tracking would give angles, and withhold none because of these sensors


def create_sensor_report(recording: Recording, parameters: SensorParameters) -> SensorReport:
    """Report on any number of sensors, with any names."""
    try:
        reports, findings, has_angles = _check_all_sensors(recording, parameters)
    except InputError as error:
        reports, findings, has_angles = {}, [str(error)], False
    ordered = [
        reports.get(name) or _check_single_sensor(name, stream, parameters)
        for name, stream in recording.streams.items()
    ]
    findings = [*recording.notes, *findings, *(f for report in ordered for f in report.findings)]
    rows = tuple(row for report in ordered for row in report.rows)
    is_sound = has_angles and all(report.sound for report in ordered)
    return SensorReport(HEADER, rows, tuple(dict.fromkeys(findings)), is_sound)


def _check_all_sensors(
    recording: Recording, parameters: SensorParameters
) -> tuple[dict[str, SensorReport], list[str], bool]:
    """Return a one-row report by name, the other findings, and whether angles would be given."""
    recording, parameters = adapt_inputs(recording, parameters)
    inputs = InputStreams.from_recording(recording, parameters)
    synchronized = synchronize_recording(inputs, parameters.max_latency_s)
    frames, validator = validate_recording(synchronized.frames, parameters, inputs.names)
    reports = {
        inputs.names[index]: _create_row(inputs, index, frames, validator, parameters)
        for index in inputs.streams
    }
    findings = [*recording.notes, *synchronized.notes, *validator.general_notes]
    if (frames.condition[:, parameters.is_active] == Condition.UNCONFIRMED).any():
        findings.append(_UNCONFIRMED_FINDING)
    is_good = frames.condition == Condition.GOOD
    has_angles = bool(is_good[:, parameters.model.joint_segments].all(axis=2).any())
    if not parameters.is_active.any():
        findings.append(consistency_messages.NO_JOINT)
    elif not has_angles:
        findings.append(consistency_messages.NO_CONFIRMED_JOINT)
    return reports, findings, has_angles


def _check_single_sensor(name: str, stream: Stream, parameters: SensorParameters) -> SensorReport:
    """Return a one-row report from the checks that need no other sensor."""
    if len(stream.time_s) < 2:
        return _create_empty_row(name, f"{name}: {messages.NO_SAMPLES}")
    names = parameters.model.segment_names
    index = names.index(name) if name in names else parameters.model.root
    parameters = replace(parameters, segments=names)
    names = (*names[:index], name, *names[index + 1 :])
    inputs = InputStreams(
        names, {index: stream}, stream.time_s if np.ptp(stream.time_s) > 0 else None
    )
    try:
        synchronized = synchronize_recording(inputs, parameters.max_latency_s, time_name=name)
    except InputError as error:
        return _create_empty_row(name, str(error))
    frames, validator = validate_recording(synchronized.frames, parameters, names)
    report = _create_row(inputs, index, frames, validator, parameters)
    row, findings = (*report.rows[0][:-1], _UNKNOWN), (*synchronized.notes, *report.findings)
    return replace(report, rows=(row,), findings=findings)


def _create_empty_row(name: str, finding: str) -> SensorReport:
    return SensorReport(HEADER, ((name, *[_UNKNOWN] * (len(HEADER) - 1)),), (finding,), False)


def _create_row(
    inputs: InputStreams,
    index: int,
    frames: CheckedFrames,
    validator: InputValidator,
    parameters: SensorParameters,
) -> SensorReport:
    name, stream = inputs.names[index], inputs.streams[index]
    sensor, lag_s = validator.signal_monitor.sensors[index], validator.lag_s[index]
    segment = int(validator.consistency_monitor.mapping.segments[index])
    segment_name, condition = parameters.model.segment_names[segment], frames.condition[:, segment]
    is_confirmed = sensor["health"] == Condition.GOOD
    is_faulty = bool((condition == Condition.FAULTY).any())
    if is_confirmed:
        placement = "as named" if segment_name == name else f"on {segment_name}"
    else:
        placement = "withheld" if is_faulty else "unconfirmed"
    lag = f"{1000 * lag_s:+.0f} ms" if lag_s else "none" if is_confirmed else _UNKNOWN
    timing_cells, findings = _describe_timing(name, stream)
    row = (name, *timing_cells, lag, *_describe_units(stream, sensor["scale"]), placement)
    findings += [f"{name}: {note.text}" for note in validator.get_notes(index)]
    lost_fraction = (condition == Condition.LOST).mean()
    is_lost = sensor["dropout_count"] > 0 or lost_fraction > SENSOR_REPORT.max_lost_fraction
    if is_lost and not findings:
        findings.append(f"{name}: no samples for {100 * lost_fraction:.0f} % of the recording.")
    return SensorReport(HEADER, (row,), tuple(findings), not is_faulty and not is_lost)


def _describe_timing(name: str, stream: Stream) -> tuple[tuple[str, ...], list[str]]:
    """Return the cells from `rate` to `longest gap`, and their findings."""
    series = TimestampSeries(name, np.asarray(stream.time_s, float), stream.arrival_s)
    (series,) = repair_timestamps([series])
    is_valid = np.isfinite(stream.samples.sum(axis=1))
    is_valid = is_valid if series.rows is None else is_valid[series.rows]
    if is_valid.sum() < 3:
        return (_UNKNOWN, _UNKNOWN, "100 %", _UNKNOWN), []
    # The rate is estimated again, since a slower sensor has empty cells in a table.
    (series,) = repair_timestamps([series.select_rows(np.flatnonzero(is_valid))])
    period_s, intervals_s = series.sampling.period_s, np.diff(series.time_s)
    gaps_s = intervals_s[intervals_s > SAMPLING.min_loss_periods * period_s] - period_s
    duration_s = float(np.ptp(series.time_s)) + period_s
    rate_hz, loss, findings = 1 / period_s, gaps_s.sum() / duration_s, []
    if loss > SENSOR_REPORT.max_sample_loss:
        findings.append(f"{name}: {100 * loss:.0f} % of samples are lost. Check its link.")
    if rate_hz < SENSOR_REPORT.min_rate_hz:
        findings.append(f"{name}: {rate_hz:.3g} Hz is too slow. Set 100 Hz, or at least 40.")
    longest_gap = f"{gaps_s.max():.2f} s" if len(gaps_s) else "none"
    cells = f"{rate_hz:.1f} Hz", f"{duration_s:.1f} s", f"{100 * loss:.1f} %", longest_gap
    return cells, findings


def _describe_units(stream: Stream, scales: Floats) -> tuple[str, str]:
    """Return the cells `gravity` and `units`."""
    norms = compute_norms(stream.samples) * scales
    if not len(norms):
        return _UNKNOWN, _UNKNOWN
    gravity_m_s2, _ = compute_static_acceleration(norms)
    units = np.where(scales == 1, stream.units, ("g", "deg/s")).tolist()
    min_g, max_g = SENSOR_REPORT.gravity_range_g
    if not min_g < gravity_m_s2 / GRAVITY_M_S2 < max_g:
        units[0] = "?"
    return f"{gravity_m_s2:.2f} m/s²", ", ".join(units)
