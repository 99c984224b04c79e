"""Settings as typed, described and validated ROS parameters."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from ipoly_ros.errors import SettingsError
from ipoly_ros.settings import GroupT, SettingsGroup, Spec

LARGEST_INTEGER = 2**63 - 1
LAUNCH_ARGUMENTS = "IPOLY_LAUNCH_ARGUMENTS"
"""A variable that holds, as JSON, values that overrule every file. ROS lets the order of a file's
sections decide, so that `execute: true` in one could beat the launch's `execute:=false`."""


def declare_settings(
    node: Node,
    defaults: GroupT,
    changeable: Callable[[str], bool] = lambda name: False,
    foreign: tuple[str, ...] = (),
) -> GroupT:
    """Declare all of a node's settings, and return them with the user's values.

    A value that is unknown, of the wrong type or out of range raises SettingsError. Settings are
    read-only, but for those whose dotted name `changeable` accepts. Names that start with one of
    `foreign` are for other nodes, which share a `/**` section of a file with this one.
    """
    # rclpy has no public way to list the values that were given for undeclared parameters.
    given = node._parameter_overrides
    ours = [name for name in given if not (node.has_parameter(name) or name.startswith(foreign))]
    settings = defaults.updated({name: given[name].value for name in ours})
    settings = settings.updated(json.loads(os.environ.get(LAUNCH_ARGUMENTS, "{}")))
    for name, value, spec in settings.flattened():
        descriptor = _descriptor(spec, read_only=not changeable(name))
        value = list(value) if isinstance(value, tuple) else value
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    node.add_on_set_parameters_callback(lambda changes: _validate(node, defaults, changes))
    return settings


def current_settings(node: Node, defaults: GroupT) -> GroupT:
    """Return the settings as the node's parameters now have them."""
    return defaults.updated(_values(node, defaults))


def _values(node: Node, defaults: SettingsGroup) -> dict[str, Any]:
    return {name: node.get_parameter(name).value for name, _, _ in defaults.flattened()}


def _validate(node: Node, defaults: SettingsGroup, changes: list[Parameter]) -> SetParametersResult:
    values = _values(node, defaults)
    for change in changes:
        if change.name in values:
            is_array = change.type_ == Parameter.Type.DOUBLE_ARRAY
            values[change.name] = list(change.value) if is_array else change.value
    try:
        defaults.updated(values)
    except SettingsError as error:
        return SetParametersResult(successful=False, reason=str(error))
    return SetParametersResult(successful=True)


def _descriptor(spec: Spec, read_only: bool) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=spec.description, read_only=read_only)
    if spec.choices:
        descriptor.additional_constraints = f"One of: {', '.join(spec.choices)}"
    kind = type(spec.default)
    if kind in (int, float) and (spec.low, spec.high) != (None, None):
        largest = LARGEST_INTEGER if kind is int else sys.float_info.max
        low = kind(-largest if spec.low is None else max(spec.low, -largest))
        high = kind(largest if spec.high is None else min(spec.high, largest))
        if kind is int:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
