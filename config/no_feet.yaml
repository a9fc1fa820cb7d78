# Both hips and knees. Other parameters: parameters.yaml.
/**:
  ros__parameters:
    segments: [pelvis, thigh_r, shank_r, thigh_l, shank_l]
