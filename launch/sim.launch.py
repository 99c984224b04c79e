"""The recognizer, with a simulated sensor that jumps to each next view."""

from ipoly_ros.nodes.launching import argument, describe, package_node


def make_nodes(values):
    presets = ["sim.yaml", *(["probe.yaml"] if values["sensor"] == "probe" else [])]
    presets += ["bin.yaml"] if values["scene"] == "bin" else []
    scene = {"objects": values["objects"], "seed": values["seed"] and int(values["seed"])}
    chosen = {"pose_source": values["pose_source"], "method": values["method"]}
    return [
        package_node("recognizer", values, presets, chosen),
        package_node("rangefinder", values, presets, scene),
    ]


def generate_launch_description():
    return describe(
        make_nodes,
        argument("sensor", "camera", "A depth camera, or a touch probe.", "camera", "probe"),
        argument("scene", "separate", "Separate objects, or a pile.", "separate", "bin"),
        argument("objects", "", "Built-in objects or mesh files, separated by commas."),
        argument("seed", "", "Seeds the objects' poses and the noise."),
        argument("pose_source", "", "tf or topic."),
        argument("method", "", "The method of recognition."),
    )
