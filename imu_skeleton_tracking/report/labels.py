"""Display names and number formats."""

import numpy as np

from imu_skeleton_tracking.model.kinds import JointKind, Side
from imu_skeleton_tracking.model.kinematic_model import KinematicModel

UNKNOWN_TEXT = "–"
ANGLE_LABELS = {
    JointKind.HIP: ("Hip flexion", "Hip adduction", "Hip rotation"),
    JointKind.KNEE: ("Knee flexion", "Knee adduction", "Knee rotation"),
    JointKind.ANKLE: ("Ankle dorsiflexion", "Ankle inversion", "Ankle rotation"),
    JointKind.LUMBAR: ("Lumbar extension", "Lumbar bending", "Lumbar rotation"),
}


def format_number(value: float, digits: int, unit: str = "", sign: str = "") -> str:
    """With `sign="+"`, a positive value has a plus sign."""
    if not np.isfinite(value):
        return UNKNOWN_TEXT
    rounded = round(value, digits) + 0.0
    return f"{rounded:{sign if rounded else ''}.{digits}f}".replace("-", "−") + unit


def format_duration(duration_s: float) -> str:
    return f"{duration_s:.1f} s" if duration_s < 120 else f"{duration_s / 60:.1f} min"


def format_joint_name(model: KinematicModel, joint: int) -> str:
    side, kind = model.segments[model.children[joint]].side, JointKind(model.joint_kinds[joint])
    return (f"{kind.name} joint" if side == Side.CENTER else f"{side.name} {kind.name}").lower()
