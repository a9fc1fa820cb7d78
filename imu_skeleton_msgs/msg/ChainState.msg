# From the tracker to the calibration node: N samples of the chain of S sensors, and the latest
# estimate of its J joints. Arrays are flat and row-major, with the shapes given in brackets.

# The time of the last sample, and the world frame.
std_msgs/Header header

string[] segments  # [S] the segment that each sensor is on
string[] joints    # [J]

# [S] Each sensor's epoch: a period with one mounting. A reset, a slip or a restart begins a new one.
int64[] epoch
# [S] Sensors in one group share a heading and an origin. The values of an UNTRACKED sensor
# are undefined.
int64 UNTRACKED=-1
int64[] group

float64[] time_offset       # [N] in s from header.stamp
float64[] imu_wxyz          # [N, S, 4] quaternions, IMU to world
float64[] imu_position      # [N, S, 3] in m, in the world
float64[] angular_velocity  # [N, S, 3] in rad/s, in the IMU's frame, bias-corrected
bool[] contact              # [N, S] whether a foot is flat and stationary on the ground
bool[] rest                 # [N, S] whether a sensor is at rest

float64[] joint_position    # [J, 2, 3] in m, in the parent's and then the child's IMU frame
float64[] joint_covariance  # [6 J, 6 J] of joint_position, in m^2
