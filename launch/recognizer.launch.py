"""The recognizer alone, for a real sensor."""

from ipoly_ros.nodes.launching import argument, describe, package_node

PRESETS = ("none", "realsense", "zivid", "gazebo", "turntable", "fixed")
TOPICS = ("points", "depth", "camera_info", "scan", "mask", "sensor_pose", "trigger")


def make_nodes(values):
    names = values["preset"].split(",")
    if not set(names) <= set(PRESETS):
        raise ValueError(f"preset takes any of {', '.join(PRESETS)}, not {values['preset']!r}")
    presets = [f"{name}.yaml" for name in names if name != "none"]
    parameters = {f"topics.{topic}": values[topic] for topic in TOPICS}
    parameters |= {name: values[name] for name in ("fixed_frame", "pose_source", "method")}
    return [package_node("recognizer", values, ["recognizer.yaml", *presets], parameters)]


def generate_launch_description():
    return describe(
        make_nodes,
        argument("preset", "none", f"Any of these, separated by commas: {', '.join(PRESETS)}."),
        argument("fixed_frame", "", "The frame in which the objects stand still."),
        argument("pose_source", "", "tf or topic."),
        argument("method", "", "The method of recognition."),
        *(argument(topic, "", f"The name to use for {topic}.") for topic in TOPICS),
    )
