# The left knee and ankle. Other parameters: parameters.yaml.
/**:
  ros__parameters:
    segments: [thigh_l, shank_l, foot_l]
