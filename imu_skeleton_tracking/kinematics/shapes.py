"""The skeleton as simple solids, each fixed in a segment's frame, for RViz and Foxglove."""

import enum
from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.kinds import SegmentKind, Side
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import IDENTITY_WXYZ

type Color = tuple[float, float, float, float]

_BONE_DIAMETER_M, _JOINT_DIAMETER_M, _FOOT_WIDTH_M = 0.05, 0.08, 0.08
_SENSOR_SIZE_M = (0.045, 0.03, 0.015)
_TRUNK_SIZE_HEIGHT_RATIOS = np.array([0.06, 0.14, 0.2])
_GRAY: Color = (0.8, 0.8, 0.8, 1.0)
_YELLOW: Color = (0.95, 0.85, 0.2, 1.0)
_COLORS = {Side.RIGHT: (0.84, 0.37, 0.0, 1.0), Side.LEFT: (0.0, 0.45, 0.7, 1.0), Side.CENTER: _GRAY}


class ShapeKind(enum.IntEnum):
    """Numbered as in `visualization_msgs/Marker`."""

    CUBE = 1
    SPHERE = 2
    CYLINDER = 3


@dataclass(frozen=True)
class Shape:
    group: str  # bones, joints or sensors
    id: int  # within the group
    segment: int
    kind: ShapeKind
    position_m: Floats  # (3,) of its centre
    wxyz: Floats  # (4,)
    size_m: Floats  # (3,)
    rgba: Color


def create_shapes(
    dimensions: Dimensions, sensor_poses: tuple[Floats, Floats] | None = None
) -> list[Shape]:
    """`sensor_poses` is wxyz (S, 4) and position (S, 3) in each segment, NaN where unknown."""
    identity, shapes = np.array(IDENTITY_WXYZ), []
    for index, segment in enumerate(dimensions.model.segments):
        kind, center_m, size_m = _compute_bone_geometry(index, dimensions)
        color = _COLORS[segment.side]
        shapes.append(Shape("bones", index, index, kind, center_m, identity, size_m, color))
    kind, center_m, size_m = ShapeKind.SPHERE, np.zeros(3), np.full(3, _JOINT_DIAMETER_M)
    for index, child in enumerate(dimensions.model.children.tolist()):
        shapes.append(Shape("joints", index, child, kind, center_m, identity, size_m, _GRAY))
    kind, size_m = ShapeKind.CUBE, np.array(_SENSOR_SIZE_M)
    for index, (wxyz, position_m) in enumerate(zip(*sensor_poses or (), strict=True)):
        if np.isfinite(wxyz).all() and np.isfinite(position_m).all():
            shapes.append(Shape("sensors", index, index, kind, position_m, wxyz, size_m, _YELLOW))
    return shapes


def _compute_bone_geometry(
    segment: int, dimensions: Dimensions
) -> tuple[ShapeKind, Floats, Floats]:
    """Return a segment's kind of shape, centre and size."""
    model, diameter_m = dimensions.model, _BONE_DIAMETER_M
    length_m = dimensions.bones_m[model.bone_segments == segment].sum()
    match model.segments[segment].kind:
        case SegmentKind.PELVIS:
            size_m = np.array([0.1, length_m, 2 * diameter_m])
            return ShapeKind.CUBE, np.array([0.0, 0.0, diameter_m]), size_m
        case SegmentKind.TRUNK:
            size_m = _TRUNK_SIZE_HEIGHT_RATIOS * dimensions.height_m
            return ShapeKind.CUBE, size_m * (0.0, 0.0, 0.5), size_m
        case SegmentKind.FOOT:
            heel_m, toe_m = dimensions.heel_m, dimensions.toe_m
            size_m = np.array([toe_m[0] - heel_m[0], _FOOT_WIDTH_M, diameter_m])
            return ShapeKind.CUBE, (heel_m + toe_m) / 2 + [0.0, 0.0, diameter_m / 2], size_m
    size_m = np.array([diameter_m, diameter_m, length_m])
    return ShapeKind.CYLINDER, np.array([0.0, 0.0, -length_m / 2]), size_m
