"""The shipped configuration and the reference page agree with the settings."""

import os
from pathlib import Path

import pytest
import yaml

from ipoly_ros.nodes.rangefinder.node import RangefinderNodeSettings
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings

ROOT = Path(__file__).parents[2]
NODES = {"recognizer": RecognizerSettings(), "rangefinder": RangefinderNodeSettings()}


def dotted(tree, prefix=""):
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def settings_in(text, node):
    section = yaml.safe_load(text).get(f"/**/{node}", {"ros__parameters": {}})
    values = dict(dotted(section["ros__parameters"]))
    values.pop("use_sim_time", None)
    return NODES[node].updated(values)


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.yaml")), ids=lambda path: path.name)
def test_every_preset_is_valid_and_the_template_only_fixes_the_standoff(path):
    """A real camera may be blind at the close range that the default allows."""
    settings = {node: settings_in(path.read_text(), node) for node in NODES}
    usual = {"planning.standoff": NODES["recognizer"].planning.usual_standoff}
    template = NODES | {"recognizer": NODES["recognizer"].updated(usual)}
    assert settings != NODES
    assert (settings == template) == (path.name == "recognizer.yaml")


def parameter_table(settings):
    rows = ["| Parameter | Default | Meaning |", "| --- | --- | --- |"]
    for name, value, spec in settings.flattened():
        default = yaml.safe_dump([value], default_flow_style=True, width=999).strip()[1:-1]
        choices = f" One of {', '.join(spec.choices)}." if spec.choices else ""
        rows.append(f"| `{name}` | `{default}` | {spec.description.rstrip('.')}.{choices} |")
    return "\n".join(rows)


@pytest.mark.parametrize("node", NODES)
def test_the_reference_lists_every_parameter(node):
    """To rewrite the tables, run this test with UPDATE_DOCS=1."""
    page, mark = ROOT / "docs/ros.md", f"<!-- {node} parameters -->"
    before, table, after = page.read_text().split(mark)
    expected = f"\n\n{parameter_table(NODES[node])}\n\n"
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(mark.join([before, table := expected, after]))
    assert table == expected
