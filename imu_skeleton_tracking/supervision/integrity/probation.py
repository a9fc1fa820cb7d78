"""After a failure, a sensor's residual variance must return to a multiple of what it was before."""

from typing import NamedTuple

from imu_skeleton_tracking.estimation.health_state import FAILED, NORMAL
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.supervision.integrity.health import UNSTEADY


class ProbationOptions(NamedTuple):
    """Durations count only motion."""

    duration_s: float = 1.5
    timeout_s: float = 8.0
    max_scatter: float = 6.0
    max_excess_ratio: float = 3.0
    max_excess_s: float = 3.0  # the integral of the relative excess over those two limits


PROBATION_TEST = ProbationOptions()


@kernel
def update_probation(health: Record, has_prediction: bool, dt_s: float) -> None:
    if not health.is_moving:
        return
    ratio = max(
        health.excess_ratio / PROBATION_TEST.max_excess_ratio,
        health.scatter / PROBATION_TEST.max_scatter,
    )
    health.duration_s += dt_s
    health.quiet_s = health.quiet_s + dt_s * has_prediction if ratio < 1 else 0.0
    health.excess_s += dt_s * max(ratio - 1, 0.0)
    has_timed_out = health.duration_s > PROBATION_TEST.timeout_s and ratio > 1
    if health.quiet_s > PROBATION_TEST.duration_s:
        health.state = NORMAL
    elif health.excess_s > PROBATION_TEST.max_excess_s or has_timed_out:
        health.state, health.fault = FAILED, UNSTEADY
