"""The papers' methods as beliefs over 3D objects."""

import json

import numpy as np
import pytest

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.belief import RecognitionSettings
from ipoly_ros.recognition.methods.registry import METHODS, make_belief
from ipoly_ros.recognition.methods.shapes import Score
from ipoly_ros.recognition.methods.verdicts import checked
from ipoly_ros.recognition.metrics import add_s
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Candidate, Result
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder

SETTINGS = RecognitionSettings()
every_method = pytest.mark.parametrize("method", METHODS[1:])


@pytest.fixture(scope="module")
def meshes():
    return demo_objects()


@pytest.fixture(scope="module")
def library(meshes):
    return Library(enroll(name, meshes[name]) for name in ("mouse_1", "mouse_2", "bottle"))


def view_of(mesh, eye=(0.25, 0.3, 0.3)):
    pose = look_at(mesh.centre + eye, mesh.centre)
    frame = Rangefinder([mesh]).capture(pose)
    return View.from_depth(frame.data, frame.mask > 0, pose)


@every_method
def test_an_object_and_its_pose_from_two_views(method, library, meshes):
    belief, bottle = make_belief(method, library, SETTINGS), library["bottle"]
    first = belief.update(view_of(meshes["bottle"]))
    assert belief.update(view_of(meshes["bottle"])) is first
    result = belief.update(view_of(meshes["bottle"], (-0.4, 0.1, 0.2)))
    assert (result.state, result.label) == ("recognized", "bottle")
    assert add_s(bottle.points, result.pose, np.eye(4)) < 0.05 * bottle.size
    assert next(iter(json.loads(json.dumps(result.to_json()))["distances"])) == "bottle"


def test_coefficients_are_tested_by_the_psi_that_the_views_accumulate(library, meshes):
    belief, margins = make_belief("coefficients", library, SETTINGS), []
    for eye in ((0.25, 0.3, 0.3), (-0.3, -0.3, 0.2), (0.1, -0.1, -0.45)):
        distances = belief.update(view_of(meshes["mouse_2"], eye)).distances
        margins.append(distances["mouse_1"] - distances["mouse_2"])
    assert 0 < margins[0] < margins[2]


def test_coefficients_tell_mice_apart_and_classes_join_them(library, meshes):
    view = view_of(meshes["mouse_2"])
    assert make_belief("coefficients", library, SETTINGS).update(view).label == "mouse_2"
    assert make_belief("classes", library, SETTINGS).update(view).class_name == "mouse"


@every_method
def test_strangers_and_degenerate_views_are_never_recognized(method, library, meshes):
    assert make_belief(method, library, SETTINGS).update(view_of(meshes["mug"])).state == "unknown"
    scatter = np.random.default_rng(0).uniform(-0.02, 0.02, (500, 3))
    for spread in ((1, 1, 1), (1, 1, 0), (1, 0, 0), (0, 0, 0)):
        belief = make_belief(method, library, SETTINGS)
        try:
            belief.update(View(scatter * spread + (0, 0, 0.5)))
        except InputError:
            assert not belief.result.candidates
        assert belief.result.state != "recognized"
        assert json.dumps(belief.result.to_json(), allow_nan=False)


def test_a_method_that_the_check_contradicts_is_not_sure(library):
    check = Result("recognized", (Candidate("mouse_1", 1.0, np.eye(4)),), np.eye(6))
    scores = [
        Score(library[name], odds, np.eye(4), 0) for name, odds in (("bottle", 50), ("mouse_1", 0))
    ]
    result = checked(scores, check, 0.95)
    assert (result.state, result.label, result.probability) == ("ambiguous", "bottle", 0.5)


def test_an_unknown_method_is_refused(library):
    with pytest.raises(SettingsError, match="coefficients"):
        make_belief("magic", library, SETTINGS)
