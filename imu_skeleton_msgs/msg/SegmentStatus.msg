# Whether a segment may be acted on, and if not, why.
# Treat a state that is not listed here as withheld: a later release may add some.

uint8 WAITING=0      # withheld: no samples yet, or too little motion to estimate the sensor's heading
uint8 CALIBRATING=1  # withheld: the mounting is not known yet
uint8 UNVERIFIED=2   # withheld unless `publish_unverified`: motion has yet to confirm the mounting
uint8 CALIBRATED=3   # valid
uint8 SLIPPING=4     # withheld: the sensor has moved on the segment
uint8 FAULTY=5       # withheld: the signal, its timing or its placement is wrong
uint8 LOST=6         # withheld: the sensor is silent
uint8 ABSENT=7       # no fault: no sensor is configured on it, or on any of its neighbours

string segment
uint8 state

# The mounting's largest standard deviation, in rad. NaN without a mounting.
float64 uncertainty

# Human-readable cause and remedy. The wording may change; act on `state`.
string reason

# The sensor's epoch: a period with one mounting. A reset, a slip or a restart begins a new one.
int64 epoch

# The topic that feeds this segment. Empty if no sensor is configured on it.
string topic
