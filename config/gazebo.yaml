# Gazebo's rgbd_camera through ros_gz_bridge, with /clock bridged too.
# Gazebo's cloud is x-forward but may carry the optical frame's name, so this takes the depth image.
# Set sensor_frame to a z-forward frame of your URDF: the image's header may name the x-forward link,
# and the sensor's <optical_frame_id> is ignored from gz-sensors 10 on.
/**/recognizer:
  ros__parameters:
    use_sim_time: true
    topics:
      depth: /rgbd_camera/depth_image
      camera_info: /rgbd_camera/camera_info
