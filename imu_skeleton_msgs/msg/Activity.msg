# What the wearer is doing, at the IMU rate. Postures and transfers need a calibrated thigh.
# Treat a value that is not listed here as UNKNOWN: a later release may add some.

uint8 UNKNOWN=0
uint8 SITTING=1
uint8 STANDING=2
uint8 WALKING=3
uint8 RUNNING=4
uint8 STAIRS_UP=5
uint8 STAIRS_DOWN=6
uint8 SIT_TO_STAND=7
uint8 STAND_TO_SIT=8

# The time of the measurement.
std_msgs/Header header

uint8 activity

# The constant's name in lowercase, as in the `activity` column of a table.
string name
