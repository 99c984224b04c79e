# The parameters that a new cell most often changes, as recognizer.launch.py sets them. Copy this
# file, and pass it as config:=FILE. docs/ros.md lists every parameter.
/**/recognizer:
  ros__parameters:
    library: ""  # a folder made by `ipoly enroll`; empty for the built-in objects
    fixed_frame: world  # the objects stand still in it, and z is up
    pose_source: tf  # or topic, for a PoseStamped on sensor_pose
    recognition:
      confidence: 0.98  # the probability that `recognized` needs
    planning:
      standoff: 0.4  # from the sensor to the object (m); 0 lets it come nearer
      min_range: 0.15  # the sensor comes no nearer to any object (m)
    stop:
      max_views: 20
