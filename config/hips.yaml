# Both hips. Other parameters: parameters.yaml.
/**:
  ros__parameters:
    segments: [pelvis, thigh_r, thigh_l]
