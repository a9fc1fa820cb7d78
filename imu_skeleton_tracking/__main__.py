"""`python -m imu_skeleton_tracking` is `imu-skeleton`."""

from imu_skeleton_tracking.cli.main import main

if __name__ == "__main__":
    main()
