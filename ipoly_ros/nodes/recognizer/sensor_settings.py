"""How the recognizer takes its sensor's data."""

from __future__ import annotations

from dataclasses import dataclass, field

from rclpy.exceptions import InvalidTopicNameException
from rclpy.validate_topic_name import validate_topic_name

from ipoly_ros.errors import SettingsError
from ipoly_ros.io.calibration import LENSES
from ipoly_ros.settings import SettingsGroup, setting


@dataclass(frozen=True)
class TopicSettings(SettingsGroup):
    """The names of the inputs, so that a YAML file can do without remapping."""

    points: str = setting("points", "PointCloud2 to read.")
    depth: str = setting("depth", "Depth Image to read, or its /compressedDepth.")
    camera_info: str = setting("camera_info", "CameraInfo of the depth image.")
    scan: str = setting("scan", "LaserScan to read.")
    mask: str = setting("mask", "Image of labels, used whenever it has a publisher.")
    sensor_pose: str = setting("sensor_pose", "PoseStamped to read if pose_source is topic.")
    trigger: str = setting("trigger", "Trigger service of a triggered camera.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value, _ in self.flattened("topics."):
            try:
                validate_topic_name(value)
            except InvalidTopicNameException as error:
                raise SettingsError(f"{name} is no valid ROS name: {value!r}") from error


@dataclass(frozen=True)
class SensorSettings(SettingsGroup):
    """Frames, timing and triggering."""

    fixed_frame: str = setting("world", "The frame in which the objects stand still, with z up.")
    sensor_frame: str = setting(
        "", "The sensor's optical frame. Empty: the frame in the data's header."
    )
    lens: str = setting(
        "auto",
        "Whether depth images go by K and D, or by P. auto: by P if the topic's name has rect.",
        choices=("auto", *LENSES),
    )
    depth_scale: float = setting(
        0.0,
        "Metres in one unit of the data. 0: millimetres for 16-bit depth, else metres.",
        0.0,
        1e3,
    )
    pose_source: str = setting(
        "tf",
        "Where the sensor's pose comes from: tf2, or the topic sensor_pose.",
        choices=("tf", "topic"),
    )
    triggered: bool = setting(
        False, "Call the service trigger for each view, once the sensor has moved and settled."
    )
    accept_moving: bool = setting(False, "Take views while the sensor moves.")
    settle_time: float = setting(0.15, "How long the sensor must have been still (s).", 0.0, 5.0)
    still_distance: float = setting(0.001, "A still sensor moves less than this (m).", 1e-6, 1.0)
    still_angle: float = setting(0.003, "A still sensor turns less than this (rad).", 1e-6, 1.0)
    view_spacing: float = setting(
        0.0, "Skip frames taken nearer than this to the last view (m).", 0.0, 10.0
    )
    queue_length: int = setting(30, "Frames that may wait for their pose or mask.", 1, 300)
    pose_timeout: float = setting(2.0, "How long a frame may wait for them (s).", 0.01, 60.0)
    view_timeout: float = setting(
        5.0, "Time without a view after which it is asked for again (s).", 0.1, 3600.0
    )
    topics: TopicSettings = field(default_factory=TopicSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.triggered and self.pose_source == "tf" and not self.sensor_frame:
            raise SettingsError("triggered needs sensor_frame, to see the sensor come to rest")
