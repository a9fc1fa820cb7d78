"""The JSON that the page's scripts read. They take the segments and joints from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.model.dimensions import compute_segment_origins
from imu_skeleton_tracking.model.kinds import JointKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import rotate
from imu_skeleton_tracking.report.cycles import MeanCycle
from imu_skeleton_tracking.report.labels import ANGLE_LABELS
from imu_skeleton_tracking.report.series import encode_channels
from imu_skeleton_tracking.report.trial import TrialAnalysis


def create_page_data(calibration: Calibration, trial: TrialAnalysis) -> dict[str, Any]:
    """Times are relative to the first row."""
    model, start_s = calibration.model, trial.summary.start_s
    contacts = [np.stack([f.start_s - start_s, f.contact], axis=1)[1:] for f in trial.gait.spells]
    return {
        **trial.series.encoded,
        "contacts": [
            {"side": side, "intervals": encode_channels(intervals, 0.001)}
            for side, intervals in enumerate(contacts)
            if trial.has_sensor[model.feet[side]]
        ],
        "strides": _serialize_strides(trial),
        "cycles": serialize_cycles(trial.summary.cycles),
        "jointGroups": _serialize_joint_groups(model, trial.series.angles_rad),
        "body": _serialize_body(calibration, trial.series.is_active),
    }


def serialize_cycles(cycles: Sequence[MeanCycle]) -> list[dict[str, Any]]:
    return [
        {
            "label": ANGLE_LABELS[cycle.joint_kind][cycle.axis],
            "order": 3 * cycle.joint_kind + cycle.axis,
            "side": int(cycle.side),
            "count": cycle.stride_count,
            "toeOff": _serialize_array(np.array(cycle.toe_off_percent), 1),
            "uncertainty": _serialize_array(np.array(cycle.uncertainty_deg), 1),
            "mean": _serialize_array(cycle.mean_deg, 2),
            "std": _serialize_array(cycle.std_deg, 2),
        }
        for cycle in cycles
    ]


def _serialize_array(values: Floats, digits: int) -> Any:
    """Return nested lists with None for NaN, which JSON lacks."""
    return np.where(np.isfinite(values), values.round(digits), np.array(None)).tolist()


def _serialize_strides(trial: TrialAnalysis) -> dict[str, Any]:
    strides, start_s = trial.gait.strides, trial.summary.start_s
    return {
        "foot": strides.foot.tolist(),
        "steady": strides.steady.astype(int).tolist(),
        "start": _serialize_array(strides.heel_strike_s - start_s, 3),
        "toeOff": _serialize_array(strides.toe_off_s - start_s, 3),
        "end": _serialize_array(strides.next_heel_strike_s - start_s, 3),
        "columns": [
            {
                "name": column.name,
                **column.format._asdict(),
                "values": _serialize_array(column.values, column.format.digits),
            }
            for column in trial.stride_columns
        ],
    }


def _serialize_joint_groups(model: KinematicModel, angles_rad: Floats) -> list[dict[str, Any]]:
    """The joints of one kind share a chart. A joint without any angle is left out."""
    sides = model.segment_sides[model.children].tolist()
    has_angles = np.isfinite(angles_rad[:, ::3]).any(axis=0)
    return [
        {
            "labels": ANGLE_LABELS[kind],
            "joints": [{"index": index, "side": sides[index]} for index in joints],
        }
        for kind in JointKind
        if (joints := np.flatnonzero(has_angles & (model.joint_kinds == kind)).tolist())
    ]


def _serialize_body(calibration: Calibration, is_active: Flags) -> dict[str, Any]:
    model, dimensions = calibration.model, calibration.dimensions
    origins_m = compute_segment_origins(model, calibration.joint_position_m)
    sensor_positions_m = -rotate(calibration.mounting_wxyz, origins_m)
    lengths_m = np.full(model.segment_count, np.nan)
    lengths_m[model.bone_segments] = dimensions.bones_m
    return {
        "segments": [
            {
                "name": segment.name,
                "kind": segment.kind.name.lower(),
                "side": int(segment.side),
                "isActive": bool(is_active[index]),
                "isRoot": bool(model.get_chain_roots(is_active)[index]),
                "length": _serialize_array(lengths_m[index], 3),
                "mounting": _serialize_array(calibration.mounting_wxyz[index], 4),
                "sensorPosition": _serialize_array(sensor_positions_m[index], 3),
            }
            for index, segment in enumerate(model.segments)
        ],
        "feet": model.feet.tolist(),
        "legLength": round(dimensions.leg_length_m, 3),
        "heel": _serialize_array(dimensions.heel_m, 3),
        "toe": _serialize_array(dimensions.toe_m, 3),
    }
