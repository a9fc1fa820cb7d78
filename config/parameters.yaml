# Every parameter of both nodes, at its default. Copy this file and keep what you change.
# Written by `make generated`. ROS cannot read an empty list: write [""].
/**:
  ros__parameters:

    # ---- Nodes only

    # One `sensor_msgs/Imu` topic for each of `segments`, in that order; with `assignment: auto`, in
    # any order. Empty takes `imu_<segment>/data_raw`.
    topics: [""]

    # Goes before each TF frame's name. Give each wearer their own.
    frame_prefix: "human_"

    # Send the transform of the pelvis, and of any other chain's root. Turn it off to give each root
    # a parent of your own.
    publish_odom_tf: true

    # Send each sensor's frame, `<frame_prefix>imu_<segment>`, under its segment's.
    publish_sensor_tf: false

    # A saved calibration to start from. Its fixed mountings are given at once. The save and load
    # services take it as their default path.
    calibration_file: ""

    # ---- Sensor set

    # The segments that carry a sensor. A joint is tracked if both its segments do. From a file, the
    # set is limited to what the file holds. (pelvis, thigh_r, shank_r, foot_r, thigh_l, shank_l,
    # foot_l, trunk)
    segments:
      - "pelvis"
      - "thigh_r"
      - "shank_r"
      - "foot_r"
      - "thigh_l"
      - "shank_l"
      - "foot_l"

    # ---- Sensors

    # How long a frame waits for a late sensor, plus one burst interval if samples arrive in bursts,
    # and the longest lag that is corrected live. (0 to 1.5)
    max_latency_s: 0.03

    # `declared`: each input is on the segment it is named after, which the walk must confirm.
    # `auto`: the inputs are in any order, and the walk says which is where. (declared, auto)
    assignment: "declared"

    # The inputs that give acceleration in g, by segment name, or `all`. (pelvis, thigh_r, shank_r,
    # foot_r, thigh_l, shank_l, foot_l, trunk, all)
    acceleration_in_g: [""]

    # The inputs that give angular velocity in deg/s, by segment name, or `all`. (pelvis, thigh_r,
    # shank_r, foot_r, thigh_l, shank_l, foot_l, trunk, all)
    angular_velocity_in_deg_s: [""]

    # ---- Calibration

    # `fused`: the network and physical evidence together. `baseline`: the published method. Give
    # both nodes the same. (fused, baseline)
    method: "fused"

    # A weights file from `imu-skeleton train`. Empty takes the method's shipped weights.
    weights: ""

    # ---- Tracking

    # The wearer's height, as a prior on bone lengths. 0 is unknown. (0.8 to 2.4)
    height_m: 0.0

    # `anatomical` takes the segments' frames from the joint centres. With `standing`, every angle
    # is zero in the wearer's quiet standing, and none is given without that pose. (anatomical,
    # standing)
    angle_zero: "anatomical"

    # Live, give segments whose loaded mounting motion has yet to confirm. A sensor that sits
    # differently than in the file then gives wrong angles until the wearer moves.
    publish_unverified: false

    # Give segments with identity mountings until they are calibrated, as the paper does. Those
    # angles are wrong: never use this with a motor.
    publish_uncalibrated: false

    # The floor is level: take every step for a level one, and not only those that look so. Wrong on
    # stairs and slopes.
    level_floor: false

    # How fast a better mounting replaces the one in use. (0.001 to 1)
    blend_rate_rad_s: 0.05

    # The share of the sensors' rotation at a straight knee that `fused` takes for skin twisting
    # about the bones. 0 gives knee rotation as the sensors show it. (0 to 1)
    skin_twist_share: 0.4

    # Joint centres are fixed once the 99 % region of each is within this radius. 0 never fixes
    # them. (0 to 0.2)
    converged_radius_m: 0.05

    # Accelerometer noise density, m/s²/√Hz, with model errors. (0.001 to 1)
    accelerometer_noise: 0.03

    # Gyroscope noise density, rad/s/√Hz, with model errors. (0.0001 to 0.1)
    gyroscope_noise: 0.002

    # How far a joint's two sides may part, m/√Hz. (0.0001 to 0.1)
    joint_position_noise: 0.003

    # How fast a joint's two sides may part, m/s/√Hz. (0.001 to 1)
    joint_velocity_noise: 0.03

    # How fast a foot that is flat on the ground may move, m/s/√Hz. (0.0001 to 0.1)
    zero_velocity_noise: 0.002

    # How far the thigh's and the shank's Y axes may part, rad/√Hz. (0.001 to 10)
    knee_axis_noise: 0.04

    # ---- Encoders

    # The robot's `sensor_msgs/JointState` topic, live or in a bag. Empty reads none.
    encoder_topic: ""

    # Each encoder as `ANGLE=JOINT`, with an optional sign and offset in rad:
    # `knee_angle_r=-right_knee+0.05`. Empty takes the joints that are named as our angles.
    encoder_joints: [""]

    # One standard deviation of the difference between an encoder and the wearer's angle. It does
    # not apply between two fixed mountings, which are on the device's own links. (0.005 to 0.5)
    encoder_misalignment_rad: 0.026
