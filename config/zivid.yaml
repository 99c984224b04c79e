# A Zivid under zivid_camera's default names. It captures only when its service is called.
# Its clouds reach 80 MB, so give the driver fastdds_large.xml.
/**/recognizer:
  ros__parameters:
    sensor_frame: zivid_optical_frame
    triggered: true
    settle_time: 0.3
    view_timeout: 15.0
    topics:
      points: /points/xyz
      trigger: /capture
    planning:
      standoff: 0.7  # The M70's focus. Give your model's: 0.6 for an M60, 1.3 for an M130.
      min_range: 0.4
      field_of_view: 0.62
