std_msgs/Header header
ObjectType type
float32 confidence
sensor_msgs/PointCloud2[] point_clouds
shape_msgs/Mesh bounding_mesh
geometry_msgs/Point[] bounding_contours
geometry_msgs/PoseWithCovarianceStamped pose
