# The right knee. Other parameters: parameters.yaml.
/**:
  ros__parameters:
    segments: [thigh_r, shank_r]
