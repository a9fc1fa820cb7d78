cmake_minimum_required(VERSION 3.16)
project(imu_skeleton_msgs)

find_package(ament_cmake REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)

# Users keep bags of these, and ROS 2 cannot read a bag whose fields have changed. So a released
# type keeps its fields for good: it may gain constants, and anything else needs a new type.
rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Activity.msg
  msg/ChainState.msg
  msg/FootState.msg
  msg/GaitState.msg
  msg/I2SOrientation.msg
  msg/I2SOrientations.msg
  msg/SegmentStatus.msg
  msg/SkeletonStatus.msg
  srv/CalibrationFile.srv
  srv/Reset.srv
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
