"""The figures of docs/model-card.md: the shipped networks alone, on people held out of training.

Usage: networks.py [FUSED_WEIGHTS]
"""

import sys
import time

import single_thread  # noqa: F401

# isort: split
import numpy as np
from accuracy_common import SEGMENT_GROUPS, format_percent, get_data_directory, print_table

from imu_skeleton_tracking.calibration.network.predictor import Predictor, load_predictor
from imu_skeleton_tracking.calibration.network.windows import Window
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import to_matrix
from imu_skeleton_tracking.simulation import STYLES, Activity, Run, Walk, generate
from imu_skeleton_tracking.training.corpus import read_corpus
from imu_skeleton_tracking.training.evaluation import evaluate_predictor
from imu_skeleton_tracking.training.labeled_clip import LabeledClip
from imu_skeleton_tracking.training.split import split_clips
from imu_skeleton_tracking.training.window_dataset import WindowDataset

SUBJECT_COUNT, WINDOW_COUNT = 20, 1_000
HEADER = ("Motion", *SEGMENT_GROUPS, "Inside 95 %", "Uncertain", "Confident outliers")
GAITS: dict[str, list[Activity]] = {
    "normal": [Walk(4)],
    "the nine other styles": [Walk(4, style=style) for style in STYLES if style != "normal"],
    "0.2 m/s": [Walk(4, 0.2), Walk(4, 0.2, style="shuffling")],
    "backwards": [Walk(4, direction_deg=180)],
    "sideways": [Walk(4, direction_deg=90), Walk(4, direction_deg=-90)],
    "running": [Run(4)],
}


def generate_dataset(activities: list[Activity]) -> WindowDataset:
    clips = (generate([activities[seed % len(activities)]], seed) for seed in range(SUBJECT_COUNT))
    return WindowDataset([LabeledClip(clip, "") for clip in clips])


def compute_error_row(
    name: str, predictor: Predictor, dataset: WindowDataset, drop_sensors: bool = False
) -> list[object]:
    errors = evaluate_predictor(predictor, dataset, WINDOW_COUNT, drop_sensors=drop_sensors)
    errors_deg = np.degrees(np.linalg.norm(errors.errors_rad, axis=-1))
    variances = np.diagonal(errors.covariance_rad2, axis1=-2, axis2=-1)
    is_known = np.isfinite(errors_deg)
    is_uncertain = np.degrees(variances.max(axis=-1)[is_known] ** 0.5) > 15
    return [
        name,
        *(float(np.nanmedian(errors_deg[:, part])) for part in SEGMENT_GROUPS.values()),
        format_percent(errors.coverage_95),
        format_percent(is_uncertain.mean()),
        f"{(~is_uncertain & (errors_deg[is_known] > 45)).mean():.2%}".replace("%", " %"),
    ]


def measure_cost_ms(predictor: Predictor, dataset: WindowDataset, batch_size: int) -> float:
    poses = dataset.extract_windows(np.arange(batch_size))
    R = to_matrix(poses.wxyz)
    parts = zip(R, poses.compute_joint_positions(R), strict=True)
    windows = [Window(0.0, *part, np.ones(LOWER_BODY.segment_count, bool)) for part in parts]
    repeat_count, start_s = 640 // batch_size, time.process_time()
    for _ in range(repeat_count):
        predictor.predict(windows)
    return (time.process_time() - start_s) * 1e3 / (repeat_count * batch_size)


def main(weights: str = "") -> None:
    fused, baseline = load_predictor("fused", weights), load_predictor("baseline")
    validation_clips = split_clips(read_corpus(get_data_directory() / "motion" / "index.csv"))[1]
    captured, normal = WindowDataset(validation_clips), generate_dataset(GAITS["normal"])
    rows = [
        compute_error_row("`fused`", fused, captured),
        compute_error_row("`fused`, sensors missing at random", fused, captured, drop_sensors=True),
        compute_error_row("`baseline`", baseline, captured),
    ]
    print_table("Captured motion", "Median error from one window, in degrees.", HEADER, rows)
    gait_rows = (
        compute_error_row(name, fused, generate_dataset(activities))
        for name, activities in GAITS.items()
    )
    print_table("Generated motion", f"`fused`, {SUBJECT_COUNT} people a row.", HEADER, gait_rows)
    costs = (
        [name, measure_cost_ms(predictor, normal, 1), measure_cost_ms(predictor, normal, 32)]
        for name, predictor in (("`fused`", fused), ("`baseline`", baseline))
    )
    print_table(
        "Cost", "CPU time per window, in ms.", ("Method", "Alone", "In a batch of 32"), costs
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
