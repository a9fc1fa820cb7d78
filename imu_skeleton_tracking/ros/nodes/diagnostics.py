"""The entries of `/diagnostics` (REP 107)."""

import enum
import math
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from imu_skeleton_tracking.encoders.fusion import EncoderStatus
from imu_skeleton_tracking.kinematics.segment_state import SegmentState, SegmentStatus
from imu_skeleton_tracking.timing.sample_queue import StreamTiming


class NodeWarning(enum.Enum):
    """A condition of the node itself, as opposed to one of a sensor."""

    NO_JOINT = enum.auto()
    CALIBRATION_NODE_MISSING = enum.auto()
    METHOD_MISMATCH = enum.auto()
    CLOCK_MISSING = enum.auto()
    FREEZE_NOT_SAVED = enum.auto()
    ENCODER_MISSING = enum.auto()
    FRAMES_SKIPPED = enum.auto()
    PROCESS_STALLED = enum.auto()


type NodeWarnings = dict[NodeWarning, str]  # the active ones, each with its message


def _format_values(values: Mapping[str, object]) -> list[KeyValue]:
    return [
        KeyValue(key=key, value=f"{value:.4g}" if isinstance(value, float) else str(value))
        for key, value in values.items()
    ]


def create_sensor_diagnostic(
    node_name: str, topic: str, status: SegmentStatus, timing: StreamTiming, motion_lag_s: float
) -> DiagnosticStatus:
    if status.state in (SegmentState.FAULTY, SegmentState.LOST):
        level = DiagnosticStatus.ERROR
    elif status.state not in (SegmentState.CALIBRATED, SegmentState.ABSENT) or timing.problem:
        level = DiagnosticStatus.WARN
    else:
        level = DiagnosticStatus.OK
    timing_message = "" if status.state == SegmentState.LOST else timing.problem
    state_name = status.state.name.lower()
    values = {
        "state": state_name,
        "rate_hz": timing.rate_hz,
        "lag_s": timing.lag_s + motion_lag_s,
        "loss": timing.loss,
        "latency_s": timing.latency_s,
        "clock": timing.clock,
        "uncertainty_deg": math.degrees(status.uncertainty_rad),
    }
    return DiagnosticStatus(
        level=level,
        name=f"{node_name}: {status.segment}",
        message=" ".join(filter(None, (status.reason, timing_message))) or state_name,
        hardware_id=topic,
        values=_format_values(values),
    )


def create_encoder_diagnostic(
    node_name: str, topic: str, status: EncoderStatus
) -> DiagnosticStatus:
    level = DiagnosticStatus.ERROR if status.is_error else DiagnosticStatus.WARN
    values = {
        "state": status.state,
        "difference_deg": math.degrees(status.difference_rad),
        "lag_s": status.lag_s,
    }
    return DiagnosticStatus(
        level=level if status.cause else DiagnosticStatus.OK,
        name=f"{node_name}: {status.name}",
        message=status.cause or status.state,
        hardware_id=topic,
        values=_format_values(values),
    )


def create_node_diagnostic(
    node_name: str, warnings: NodeWarnings, values: Mapping[str, object]
) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK,
        name=f"{node_name}: tracker",
        message=" ".join(warnings.values()) or "running",
        hardware_id=node_name,
        values=_format_values(values),
    )
