# The simulated run of sim.launch.py and `make demo`. docs/ros.md lists every parameter.
/**/recognizer:
  ros__parameters:
    sensor_frame: camera_optical_frame

/**/rangefinder:
  ros__parameters:
    objects: mouse_2
    rate: 5.0
