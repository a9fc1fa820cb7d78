"""Read OpenSim coordinates (.mot) as clips, by forward kinematics of the subject's model."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.writers.opensim import BODIES
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, to_matrix, to_wxyz
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS, Clip
from imu_skeleton_tracking.training.segment_frames import (
    compute_foot_frame,
    compute_long_bone_frame,
)


class MotReaderOptions(NamedTuple):
    resampling_rate_hz: float = 60.0  # the corpus's rate
    max_gap_s: float = 0.06  # accepts 20 Hz


MOT_READER = MotReaderOptions()
_R_OPENSIM_WORLD = to_matrix(from_axis_angle(0, -np.pi / 2))  # OpenSim's Y axis is up
# The bodies whose origins are the joint centres, in the order of `Clip.joints_m`.
_JOINT_BODIES = [f"{body}_{side}" for side in "rl" for body in ("femur", "tibia", "talus", "toes")]
_REQUIRED_COORDINATES = [
    f"{name}_{side}" for side in "rl" for name in ("hip_flexion", "knee_angle")
]


class NotKinematicsError(InputError):
    """A .mot file contains other data than joint angles, such as ground reaction forces."""


def read_mot(path: Path, model_path: Path) -> list[Clip]:
    """Return one clip per contiguous run of finite rows."""
    opensim = _import_opensim(path)
    time_s, columns, is_in_degrees = _read_table(opensim, path)
    model = _OpenSimModel(opensim, model_path)
    names = [name for name in columns if name in model.coordinates]
    values = np.stack([columns[name] for name in names], axis=1)
    is_rotational = [model.is_rotational(name) for name in names]
    values[:, is_rotational] *= np.pi / 180 if is_in_degrees else 1.0
    finite_rows = np.flatnonzero(np.isfinite(values).all(axis=1))
    gap_indices = np.flatnonzero(np.diff(time_s[finite_rows]) > MOT_READER.max_gap_s) + 1
    clips = []
    for rows in np.split(finite_rows, gap_indices):
        if len(rows) > 1:
            run_values = values[rows]
            run_values[:, is_rotational] = np.unwrap(run_values[:, is_rotational], axis=0)
            clips.append(model.compute_clip(names, _resample_columns(time_s[rows], run_values)))
    if not clips:
        raise InputError(f"{path}: no consecutive rows of finite values at 20 Hz or more")
    return clips


def _import_opensim(path: Path) -> Any:
    try:
        import opensim
    except ImportError as error:
        raise InputError(f"{path}: reading it needs OpenSim: pip install opensim") from error
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("Off")
    return opensim


def _read_table(opensim: Any, path: Path) -> tuple[Floats, dict[str, Floats], bool]:
    """Return the times, the columns by coordinate name, and whether angles are in degrees."""
    try:
        table = opensim.TimeSeriesTable(str(path))
    except RuntimeError as error:
        raise InputError(f"{path}: OpenSim cannot read it: {_summarize_error(error)}") from error
    # A column is named `knee_angle_r`, or `/jointset/knee_r/knee_angle_r/value`.
    names = [label.removesuffix("/value").split("/")[-1] for label in table.getColumnLabels()]
    for name in _REQUIRED_COORDINATES:
        if name not in names:
            raise NotKinematicsError(f"{path}: not joint angles: it has no column {name}")
    if not table.hasTableMetaDataKey("inDegrees"):
        raise InputError(f"{path}: the header must contain inDegrees=yes or inDegrees=no")
    is_in_degrees = table.getTableMetaDataAsString("inDegrees").strip().lower() == "yes"
    columns = dict(zip(names, table.getMatrix().to_numpy().T, strict=True))
    return np.array(table.getIndependentColumn()), columns, is_in_degrees


def _summarize_error(error: Exception) -> str:
    return str(error).partition("\n")[0].split("': ")[-1]


def _resample_columns(time_s: Floats, values: Floats) -> Floats:
    uniform_time_s = np.arange(time_s[0], time_s[-1] + 1e-9, 1 / MOT_READER.resampling_rate_hz)
    return np.stack([np.interp(uniform_time_s, time_s, column) for column in values.T], axis=1)


class _OpenSimModel:
    def __init__(self, opensim: Any, path: Path) -> None:
        try:
            self._model = opensim.Model(str(path))
            self._state = self._model.initSystem()
        except RuntimeError as error:
            raise InputError(
                f"{path}: OpenSim cannot load it: {_summarize_error(error)}"
            ) from error
        self._rotational_type = opensim.Coordinate.Rotational
        self.coordinates = {each.getName(): each for each in self._model.getCoordinateSet()}
        for coordinate in self.coordinates.values():
            coordinate.setLocked(self._state, False)
            coordinate.setClamped(self._state, False)
        self._bodies = {body.getName(): body for body in self._model.getBodySet()}
        for name in (*BODIES, *_JOINT_BODIES, *_REQUIRED_COORDINATES):
            if name not in self._bodies and name not in self.coordinates:
                raise InputError(f"{path}: no {name}; expected the Rajagopal or gait2392 names")

    def is_rotational(self, name: str) -> bool:
        return bool(self.coordinates[name].getMotionType() == self._rotational_type)

    def compute_clip(self, names: list[str], values: Floats) -> Clip:
        """`values` (T, len(names)) are coordinates in radians and metres."""
        R = np.empty((len(values), len(BODIES), 3, 3))
        joints_m = np.empty((len(values), len(_JOINT_BODIES), 3))
        for frame, row in enumerate(values.tolist()):
            for name, value in zip(names, row, strict=True):
                self.coordinates[name].setValue(self._state, value, False)
            self._model.realizePosition(self._state)
            R[frame] = [self._get_rotation(name) for name in BODIES]
            joints_m[frame] = [self._get_origin(name) for name in _JOINT_BODIES]
        R, joints_m = _R_OPENSIM_WORLD.T @ R @ _R_OPENSIM_WORLD, joints_m @ _R_OPENSIM_WORLD
        wxyz = to_wxyz(R @ _compute_segment_frames(R, joints_m))
        return Clip(MOT_READER.resampling_rate_hz, wxyz, joints_m)

    def _get_rotation(self, body: str) -> list[list[float]]:
        rotation = self._bodies[body].getRotationInGround(self._state)
        return [[rotation.get(row, column) for column in range(3)] for row in range(3)]

    def _get_origin(self, body: str) -> list[float]:
        position = self._bodies[body].getPositionInGround(self._state)
        return [position.get(axis) for axis in range(3)]


def _compute_segment_frames(R_world_body: Floats, joints_m: Floats) -> Floats:
    """Return `R_body_segment` (7, 3, 3). The pelvis keeps the model's frame."""
    model, (x_axis, y_axis, _) = LOWER_BODY, np.eye(3)
    frames = np.tile(np.eye(3), (model.segment_count, 1, 1))
    for segment in (*model.thighs, *model.shanks):
        frames[segment] = compute_long_bone_frame(
            segment, R_world_body[:, segment], joints_m, approximate_y_axis=y_axis
        )
    for foot, ankle_row in zip(model.feet, JOINT_ROWS[model.ankles], strict=True):
        height_m = joints_m[:, ankle_row, 2]
        frames[foot] = compute_foot_frame(R_world_body[:, foot], height_m, forward_axis=x_axis)
    return frames
