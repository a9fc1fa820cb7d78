"""Forward kinematics and odometry: segment poses and joint angles from the filter output."""
