# Both ankles, as two chains. A pelvis sensor would add no joint. Other parameters: parameters.yaml.
/**:
  ros__parameters:
    segments: [shank_r, foot_r, shank_l, foot_l]
