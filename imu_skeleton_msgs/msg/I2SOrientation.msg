# One sensor's IMU-to-segment (I2S) orientation, or mounting.

string segment

# The sensor's epoch. The tracker ignores a mounting from another epoch.
int64 epoch

# Rotates vectors from the IMU's frame into the segment's.
geometry_msgs/Quaternion orientation

# Of a small rotation about the segment's X, Y and Z: 3 x 3, row-major, in rad^2.
float64[9] covariance

# Of the network's 6D rotation at its most confident step. NaN if the network was not used.
float64[6] network_variances
