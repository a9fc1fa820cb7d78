"""The integrity monitor: tests of each joint that withhold a sensor which moves on its segment."""
