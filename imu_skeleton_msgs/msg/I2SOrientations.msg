# From the calibration node to the tracker. Latched, and sent only when a mounting changes.

# The time of the newest motion that was used.
std_msgs/Header header

# The method that estimated the mountings, such as "fused" or "baseline".
string method

# Only the segments that have a mounting.
I2SOrientation[] orientations
