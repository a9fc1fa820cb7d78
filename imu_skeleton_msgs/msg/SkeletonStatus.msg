# Published at 10 Hz, with or without input, and at once when a segment's state changes.

# The node's clock.
std_msgs/Header header

# Every segment that is not ABSENT is CALIBRATED, and there are some.
bool calibrated

# The calibration is not updated.
bool frozen

# The seven segments of the lower body, ABSENT or not, and then the trunk if it is configured.
SegmentStatus[] segments
