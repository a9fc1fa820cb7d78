# The right knee and ankle. Other parameters: parameters.yaml.
/**:
  ros__parameters:
    segments: [thigh_r, shank_r, foot_r]
