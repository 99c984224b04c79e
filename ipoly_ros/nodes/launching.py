"""What the launch files share."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    OpaqueFunction,
    SetEnvironmentVariable,
    Shutdown,
)
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from ipoly_ros.nodes.parameters import LAUNCH_ARGUMENTS
from ipoly_ros.nodes.share import share_path

Arguments = Mapping[str, str]
PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"


def describe(
    make_nodes: Callable[[Arguments], Sequence[Node]], *arguments: DeclareLaunchArgument
) -> LaunchDescription:
    """Return a launch of some nodes, with their own arguments and those that all launches take."""
    shared = [
        argument("library", "", "A folder made by `ipoly enroll`."),
        argument("config", "", "Your YAML file of parameters."),
        argument("namespace", "", "The namespace of the nodes."),
        argument("use_sim_time", "", "Follow /clock: true or false."),
        argument("rviz", "false", "Open RViz: true or false."),
    ]

    def start(context: LaunchContext) -> list[Node]:
        values = context.launch_configurations
        return [*make_nodes(values), *([_rviz(values)] if is_true(values["rviz"]) else [])]

    profile = os.environ.get(PROFILE, str(share_path("config", "fastdds.xml")))
    setup = [SetEnvironmentVariable(PROFILE, profile), OpaqueFunction(function=start)]
    return LaunchDescription([*shared, *arguments, *setup])


def argument(name: str, default: str, meaning: str, *choices: str) -> DeclareLaunchArgument:
    """Declare a launch argument."""
    return DeclareLaunchArgument(
        name, default_value=default, description=meaning, choices=list(choices) or None
    )


def is_true(text: str) -> bool:
    """Read a launch argument that is true or false."""
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"expected true or false, not {text!r}")
    return text.lower() in ("true", "1")


def package_node(
    name: str,
    values: Arguments,
    presets: Sequence[str] = (),
    parameters: Mapping[str, Any] | None = None,
) -> Node:
    """Return one of our nodes. If it stops, the launch ends.

    Its parameters come from the `presets` in config/, then the user's file, then `parameters`,
    of which those that are empty strings are left out.
    """
    files = [share_path("config", preset) for preset in presets]
    if values["config"]:
        # launch_ros would only warn of a missing file, and start with the defaults.
        files.append(Path(values["config"]).expanduser().resolve(strict=True))
    given = {**_clock(values), **(parameters or {})}
    if name == "recognizer":
        given["library"] = values["library"]
    typed = {
        key: ParameterValue(value, value_type=type(value))
        for key, value in given.items()
        if value != ""
    }
    settings = {key: given[key] for key in typed if key != "use_sim_time"}
    return Node(
        package="ipoly_ros",
        executable=name,
        name=name,
        namespace=values["namespace"],
        parameters=[*files, typed],
        additional_env={LAUNCH_ARGUMENTS: json.dumps(settings)},
        output="screen",
        on_exit=Shutdown(),
    )


def _clock(values: Arguments) -> dict[str, bool]:
    return {"use_sim_time": is_true(values["use_sim_time"])} if values["use_sim_time"] else {}


def _rviz(values: Arguments) -> Node:
    frame = ["-f", values["fixed_frame"]] if values.get("fixed_frame") else []
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=values["namespace"],
        arguments=["-d", str(share_path("config", "ipoly.rviz")), *frame],
        parameters=[_clock(values)],
    )
