# For `colcon build` in this folder: colcon does not look inside a package by itself.
build:
  base-paths: [., imu_skeleton_msgs]
