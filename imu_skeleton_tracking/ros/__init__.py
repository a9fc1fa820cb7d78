"""The ROS 2 nodes and tools: adapters around the core, and the only importers of rclpy."""
