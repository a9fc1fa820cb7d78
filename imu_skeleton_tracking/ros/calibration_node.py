"""The `calibration_node` executable."""

from imu_skeleton_tracking.ros.process import run_node


def main() -> None:
    run_node("imu_skeleton_tracking.ros.nodes.calibration", "CalibrationNode")


if __name__ == "__main__":
    main()
