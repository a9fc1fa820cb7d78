"""Signal checks, kinematic consistency, fault isolation and sensor assignment."""
