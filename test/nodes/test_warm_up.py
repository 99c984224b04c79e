"""No kernel is left to compile when the first frame comes."""

import subprocess
import sys

REHEARSAL = """
import sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from ipoly_ros.geometry.view import Frame
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings
from ipoly_ros.nodes.recognizer.session import Session
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import random_poses, start_pose

def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("ipoly_ros")]
    kernels = {k for module in modules for k in vars(module).values() if isinstance(k, Dispatcher)}
    return {(k.__module__, k.__name__, str(types)) for k in kernels for types in k.signatures}

session = Session(RecognizerSettings(library=sys.argv[1]))
ready = compiled()
rng, parts = np.random.default_rng(1), demo_objects()
for names, table in ((["mouse_1"], False), (["bottle", "mouse_2", "pipe_elbow", "mouse_3"], True)):
    meshes = [parts[name] for name in names]
    placed = [m.transformed(pose) for m, pose in zip(meshes, random_poses(meshes, rng, table))]
    camera = Rangefinder(placed, RangefinderSettings(table=table))
    session.loop.reset()
    for distance in (0.3, 0.6, 0.9):
        frame = camera.capture(start_pose(placed, rng, distance))
        session.loop.update(Frame(frame.data.organised_points(), frame.T_world_sensor))
print(sorted(compiled() - ready))
"""


def test_scenes_need_no_kernel_that_the_warm_up_missed(library):
    command = [sys.executable, "-c", REHEARSAL, str(library)]
    assert subprocess.check_output(command, text=True, timeout=900).strip() == "[]"
