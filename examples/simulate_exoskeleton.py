"""Writes what an exoskeleton would give: a recording with knee encoders, and its mountings.

The wearer sits, rises and walks slowly. The files are `exoskeleton.csv` and `mountings.yaml`.
"""

from pathlib import Path

import polars as pl
import yaml

from imu_skeleton_tracking import ANGLE_NAMES, SEGMENTS
from imu_skeleton_tracking.simulation import Imperfections, Sit, Stand, Walk, simulate

START_S = 5.0  # a script starts standing, so the recording begins once the wearer is seated
CHANNELS = [f"{quantity}_{axis}" for quantity in ("acc", "gyr") for axis in "xyz"]

simulation = simulate(
    [Stand(1), Sit(11), Walk(12, speed_m_s=0.4)],
    seed=1,
    imperfections=Imperfections(soft_tissue=0),
)
columns = {"time": simulation.time_s}
for segment, samples in zip(SEGMENTS, simulation.frames.samples.swapaxes(0, 1), strict=True):
    columns |= {f"{segment}_{name}": x for name, x in zip(CHANNELS, samples.T, strict=True)}
for angle in ("knee_angle_r", "knee_angle_l"):
    columns[f"{angle}_encoder"] = simulation.truth.angles_rad[:, ANGLE_NAMES.index(angle)]
table = pl.DataFrame(columns).filter(pl.col("time") >= START_S)
table.write_csv("exoskeleton.csv", float_precision=5)

mountings = {
    segment: {"rotation_wxyz": wxyz, "fixed": True}
    for segment, wxyz in zip(SEGMENTS, simulation.mounting_wxyz.tolist(), strict=True)
}
document = {"format_version": 2, "segments": mountings}
Path("mountings.yaml").write_text(yaml.safe_dump(document, default_flow_style=None))
