# Both knees and ankles, as two chains. Other parameters: parameters.yaml.
/**:
  ros__parameters:
    segments: [thigh_r, shank_r, foot_r, thigh_l, shank_l, foot_l]
