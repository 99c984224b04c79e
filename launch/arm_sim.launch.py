"""The recognizer, with a simulated camera on a simulated arm, over a table."""

from ipoly_ros.nodes.launching import argument, describe, package_node


def make_nodes(values):
    presets = ["sim.yaml", "arm_sim.yaml", *(["bin.yaml"] if values["scene"] == "bin" else [])]
    scene = {"objects": values["objects"], "seed": values["seed"] and int(values["seed"])}
    return [
        package_node("arm", values, presets[1:]),
        package_node("recognizer", values, presets, {"pose_source": values["pose_source"]}),
        package_node("rangefinder", values, presets, scene),
    ]


def generate_launch_description():
    return describe(
        make_nodes,
        argument("scene", "separate", "Separate objects, or a pile.", "separate", "bin"),
        argument("objects", "", "Built-in objects or mesh files, separated by commas."),
        argument("seed", "", "Seeds the objects' poses and the noise."),
        argument("pose_source", "", "tf or topic."),
    )
