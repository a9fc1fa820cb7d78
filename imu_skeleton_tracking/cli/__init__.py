"""The `imu-skeleton` command: one module per subcommand, each with a click `command`."""
