# A RealSense D400 on the wrist, under realsense2_camera's default names. It streams 16-bit depth.
/**/recognizer:
  ros__parameters:
    topics:
      depth: /camera/camera/depth/image_rect_raw
      camera_info: /camera/camera/depth/camera_info
    perception:
      # Stereo depth is false close up, and its noise grows with the square of the range.
      min_range: 0.15
      max_range: 1.5
