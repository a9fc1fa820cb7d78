"""The kinematic model as data: segments, joints, proportions and joint angles."""
