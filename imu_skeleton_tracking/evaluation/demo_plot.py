"""A plot of a tracked walk over its truth: the skeleton during one stride, and the angles."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.evaluation.scores import find_nearest_rows
from imu_skeleton_tracking.io.atomic import write_atomically
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import rotate
from imu_skeleton_tracking.simulation import GaitSimulation

_SIDE_COLORS, _TRUTH_COLOR, _WITHHELD_COLOR = ("#d55e00", "#0072b2"), "#b8b8b8", "#f3f0e8"
_ANGLE_LABELS = {
    "hip_flexion": "Hip flexion",
    "knee_angle": "Knee flexion",
    "ankle_angle": "Dorsiflexion",
}
_POSE_COUNT, _POSE_SPACING_M = 7, 1.0


def write_demo_plot(result: Result, simulation: GaitSimulation, path: Path) -> None:
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    grid = figure.add_gridspec(1 + len(_ANGLE_LABELS), 2, height_ratios=[1.5, 1, 1, 1])
    _draw_stride(figure.add_subplot(grid[0, :]), result.motion, simulation)
    for row, (name, label) in enumerate(_ANGLE_LABELS.items(), 1):
        right = figure.add_subplot(grid[row, 0], ylabel=f"{label} (°)")
        left = figure.add_subplot(grid[row, 1], sharey=right)
        for axes, suffix, color in zip((right, left), "rl", _SIDE_COLORS, strict=True):
            _draw_angle(axes, result.motion, simulation.truth, f"{name}_{suffix}", color)
            axes.set_xlabel("Time (s)" if row == len(_ANGLE_LABELS) else "")
    legend_entries = (
        (_SIDE_COLORS[Side.RIGHT], 2, "Tracked, right"),
        (_SIDE_COLORS[Side.LEFT], 2, "Tracked, left"),
        (_TRUTH_COLOR, 4, "Simulated truth"),
        (_WITHHELD_COLOR, 10, "Withheld until calibrated"),
    )
    handles = [Line2D([], [], color=c, lw=width, label=text) for c, width, text in legend_entries]
    figure.axes[0].legend(
        handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncol=4, frameon=False
    )
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=110)


def _draw_angle(axes: Axes, motion: Motion, truth: Motion, name: str, color: str) -> None:
    angle_deg = np.degrees(motion.angles_rad[:, motion.model.angle_names.index(name)])
    true_angle_deg = np.degrees(truth.angles_rad[:, truth.model.angle_names.index(name)])
    axes.plot(truth.time_s, true_angle_deg, color=_TRUTH_COLOR, lw=2.5)
    axes.plot(motion.time_s, angle_deg, color=color, lw=1.1)
    is_withheld, transform = np.isnan(angle_deg).tolist(), axes.get_xaxis_transform()
    axes.fill_between(motion.time_s, 0, 1, is_withheld, color=_WITHHELD_COLOR, transform=transform)
    axes.margins(x=0)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_stride(axes: Axes, motion: Motion, simulation: GaitSimulation) -> None:
    start_s, end_s = simulation.heel_strikes_s[Side.RIGHT][-2:]
    layers = (simulation.truth, (_TRUTH_COLOR, _TRUTH_COLOR), 5), (motion, _SIDE_COLORS, 1.8)
    for index, time_s in enumerate(np.linspace(start_s, end_s, _POSE_COUNT)):
        offset_m = np.array([index * _POSE_SPACING_M, 0.0])
        for layer, colors, width in layers:
            row = int(find_nearest_rows(layer.time_s, np.array([time_s]))[0])
            for side in (Side.LEFT, Side.RIGHT) if row >= 0 else ():
                leg_m = offset_m + _project_leg(layer, row, side, simulation.dimensions)
                axes.plot(*leg_m.T, color=colors[side], lw=width, solid_capstyle="round")
    axes.set_title(f"The last stride, {start_s:.1f} to {end_s:.1f} s, from the side", fontsize=11)
    axes.set_aspect("equal")
    axes.set_axis_off()


def _project_leg(motion: Motion, row: int, side: Side, dimensions: Dimensions) -> Floats:
    """Return a sagittal polyline (N, 2): pelvis, hip, knee, ankle, heel, toe, ankle."""
    model, wxyz = motion.model, motion.wxyz[row]
    origins_m = motion.position_m[row] - motion.position_m[row, model.pelvis]
    foot = model.feet[side]
    hip_m, knee_m, ankle_m = origins_m[[model.thighs[side], model.shanks[side], foot]]
    sole_m = ankle_m + rotate(wxyz[foot], np.array([dimensions.heel_m, dimensions.toe_m]))
    _, left, up = rotate(wxyz[model.pelvis], np.eye(3))
    points_m = np.array([0.15 * up, hip_m, knee_m, ankle_m, *sole_m, ankle_m])
    forward = np.array([left[1], -left[0], 0.0]) / np.hypot(left[0], left[1])
    return np.stack([points_m @ forward, points_m[:, 2]], axis=1)
