# Contact, events and phase of both feet, at the IMU rate. It needs no calibration.

# The time of the measurement.
std_msgs/Header header

FootState right
FootState left
