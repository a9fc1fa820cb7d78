# Contact, gait phase and latest events of one foot.

uint8 UNKNOWN=0
uint8 SWING=1
uint8 STANCE=2
uint8 contact

# From 0 at heel strike up to 1. NaN while standing, in the first steps, or without a leg sensor.
float64 phase

# The duration of the cycle that the phase assumes, in s. NaN whenever the phase is.
float64 stride_time

# The latest event of each kind, or zero before the first. A new event shows as a new value.
builtin_interfaces/Time heel_strike
builtin_interfaces/Time toe_off
