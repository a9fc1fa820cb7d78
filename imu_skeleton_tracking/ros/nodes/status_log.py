"""Edge-triggered logging of segment states and warnings."""

from collections import defaultdict
from collections.abc import Sequence

from rclpy.node import Node

from imu_skeleton_tracking.encoders.fusion import EncoderStatus
from imu_skeleton_tracking.kinematics.segment_state import SegmentState, SegmentStatus
from imu_skeleton_tracking.ros.nodes.diagnostics import NodeWarning, NodeWarnings

_WARNING_STATES = (SegmentState.SLIPPING, SegmentState.FAULTY, SegmentState.LOST)


class StatusLog:
    """Each method logs what was absent from its previous call."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._notes: set[str] = set()
        self._warnings: set[NodeWarning] = set()
        self._states: dict[str, SegmentState] = {}
        self._encoder_states: dict[str, str] = {}

    def log_notes(self, notes: Sequence[str]) -> None:
        for note in notes:
            if note not in self._notes:
                self._logger.warning(note)
        self._notes = set(notes)

    def log_warnings(self, warnings: NodeWarnings) -> None:
        for warning, message in warnings.items():
            if warning not in self._warnings:
                self._logger.warning(message)
        self._warnings = set(warnings)

    def log_encoders(self, statuses: Sequence[EncoderStatus]) -> None:
        for status in statuses:
            if status.state != self._encoder_states.get(status.name):
                text = ": ".join(filter(None, (status.name, status.state, status.cause)))
                self._log_transition(text, status.is_error)
        self._encoder_states = {status.name: status.state for status in statuses}

    def log_states(self, statuses: Sequence[SegmentStatus]) -> None:
        """Log state transitions only, since a cause can contain values that keep changing."""
        transitions: defaultdict[tuple[SegmentState, str], list[str]] = defaultdict(list)
        for status in statuses:
            is_unconfigured = status.state == SegmentState.ABSENT and not status.cause
            if status.state != self._states.get(status.segment) and not is_unconfigured:
                transitions[status.state, status.cause].append(status.segment)
        self._states = {status.segment: status.state for status in statuses}
        for (state, cause), segments in transitions.items():
            text = ": ".join(filter(None, (", ".join(segments), state.name.lower(), cause)))
            self._log_transition(text, state in _WARNING_STATES)

    def _log_transition(self, text: str, is_warning: bool) -> None:
        # rclpy allows one severity per call site.
        if is_warning:
            self._logger.warning(text)
        else:
            self._logger.info(text)
