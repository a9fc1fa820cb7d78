# The left knee. Other parameters: parameters.yaml.
/**:
  ros__parameters:
    segments: [thigh_l, shank_l]
