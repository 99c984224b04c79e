import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection3DArray

from ipoly_ros.nodes.qos import LATCHED


def test_a_picked_part_leaves_the_truth_and_the_scanners_image(ros):
    truths, masks = ros.listen(Detection3DArray, "truth", LATCHED), ros.listen(Image, "mask")
    scene = {"scene": "bin", "objects": "bracket", "parts": 2, "position": [0.5, 0.0, 0.0]}
    camera = {"kind": "structured_light", "output": "depth", "width": 320, "height": 180}
    ros.start("rangefinder", parameters=scene | camera | {"publish_mask": True})
    picks = ros.node.create_publisher(PoseStamped, "picked", 1)
    ros.wait(lambda: truths and masks and picks.get_subscription_count())
    assert set(np.frombuffer(masks[-1].data, np.uint16)) == {0, 1, 2}
    taken, left = (each.results[0].pose.pose for each in truths[0].detections)
    picks.publish(PoseStamped(header=truths[0].header, pose=taken))
    ros.wait(lambda: len(truths) == 2 and np.frombuffer(masks[-1].data, np.uint16).max() == 1)
    (still,) = (each.results[0].pose.pose for each in truths[1].detections)
    assert abs(still.position.x - left.position.x) < 0.03
    assert abs(still.position.x - 0.5) < 0.2
