"""Joint encoders: a measurement of a joint angle, and a cross-check of its two IMUs."""
