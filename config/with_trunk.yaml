# The lower body and the lumbar joint. Other parameters: parameters.yaml.
/**:
  ros__parameters:
    segments: [pelvis, thigh_r, shank_r, foot_r, thigh_l, shank_l, foot_l, trunk]
