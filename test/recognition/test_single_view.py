import numpy as np
import pytest
import trimesh
from recognition_scenes import PARTS, block, eye_at, is_right, random_eye, shoot, solid
from scipy.stats import chi2

from ipoly_ros import DepthImage, InputError, Library, View, enroll, recognize
from ipoly_ros.geometry.poses import invert, make_pose, random_rotation, to_motions
from ipoly_ros.recognition.observation.observation import observe


def trials(parts, count, seed, **how):
    rng = np.random.default_rng(seed)
    for name, mesh in list(PARTS.items()) * count:
        view, truth = shoot(mesh, random_eye(mesh, rng), rng, **how)
        yield name, recognize(parts, view), truth


@pytest.mark.parametrize(
    ("how", "share"),
    [({}, 0.9), ({"noise": 1e-4}, 0.9), ({"noise": 0.003}, 0.8), ({"hidden": 0.4}, 0.8)],
)
def test_objects_are_found_and_never_confidently_wrong(parts, how, share):
    done = [(r, is_right(parts, r, name, truth)) for name, r, truth in trials(parts, 4, 0, **how)]
    assert np.mean([right for _, right in done]) >= share
    assert all(right for result, right in done if result.state == "recognized")


def test_probabilities_sum_to_one(parts):
    for _, result, _ in trials(parts, 1, 1, hidden=0.5):
        chances = [candidate.probability for candidate in result.candidates]
        assert chances == sorted(chances, reverse=True)
        assert sum(chances) + result.unknown_probability == pytest.approx(1)
        assert sum(each.probability for each in result.hypotheses) == pytest.approx(sum(chances))


def test_the_covariance_covers_the_error_and_is_not_loose(parts):
    rng, mesh, squares = np.random.default_rng(2), PARTS["mouse_1"], []
    for _ in range(40):
        view, truth = shoot(mesh, random_eye(mesh, rng), rng)
        result = recognize(Library([parts["mouse_1"]]), view)
        turn = to_motions(truth @ invert(result.pose))[:3]
        error = np.r_[truth[:3, 3] - result.pose[:3, 3], turn]
        squares.append(error @ np.linalg.solve(result.covariance, error))
    assert np.mean(np.array(squares) < chi2.ppf(0.95, 6)) >= 0.85
    assert np.median(squares) > 0.5


def test_moving_the_sensor_frame_moves_the_pose_and_leaves_the_label(parts):
    rng = np.random.default_rng(3)
    view, truth = shoot(PARTS["step"], eye_at(PARTS["step"], (0.2, 0.3, 0.3)), rng)
    for _ in range(5):
        turn, world = random_rotation(rng), make_pose(random_rotation(rng), (900, -300, 20))
        result = recognize(parts, View(view.points @ turn.T, world))
        assert result.label == "step"
        assert np.allclose(invert(world @ make_pose(turn)) @ result.pose, truth, atol=0.01)


def test_the_same_input_gives_the_same_output(parts):
    first, second = ([r.to_json() for _, r, _ in trials(parts, 1, 4)] for _ in range(2))
    assert first == second


def test_strangers_are_unknown(parts):
    rng = np.random.default_rng(5)
    strangers = [trimesh.creation.torus(0.04, 0.015), trimesh.creation.cone(0.05, 0.07)]
    states = [
        recognize(parts, shoot(mesh, random_eye(mesh, rng), rng)[0]).state
        for mesh in map(solid, strangers * 10)
    ]
    assert "recognized" not in states
    assert states.count("unknown") >= 17


def test_a_small_part_of_an_object_is_enough(parts):
    rng = np.random.default_rng(6)
    view, truth = shoot(PARTS["step"], eye_at(PARTS["step"], (-0.2, 0.3, 0.3)), rng)
    corner = truth[:3, :3] @ (0.015, 0.025, 0.03) + truth[:3, 3]
    near = view.points[np.linalg.norm(view.points - corner, axis=1) < 0.022]
    assert len(near) < 0.25 * len(view.points)
    assert is_right(parts, recognize(parts, View(near)), "step", truth)


def test_clutter_in_the_mask_is_survived(parts):
    rng = np.random.default_rng(7)
    cluttered = solid(
        trimesh.Trimesh(PARTS["mug"].vertices, PARTS["mug"].triangles),
        block((0.04, 0.04, 0.01), PARTS["mug"].centre + np.array((0, 0.06, -0.03))),
    )
    view, truth = shoot(cluttered, eye_at(cluttered, (0.1, 0.1, 0.45)), rng)
    assert is_right(parts, recognize(parts, view), "mug", truth)


def test_free_space_is_evidence_and_an_occluder_is_not():
    short, long = solid(block((0.05, 0.04, 0.03))), solid(block((0.09, 0.04, 0.03)))
    library, rng = Library([enroll("short", short), enroll("long", long)]), np.random.default_rng(8)
    view, _ = shoot(short, eye_at(short, (0.0, -0.35, 0.35)), rng)
    depth, mask = view.scene.depth, np.isfinite(view.scene.depth)

    def chance_of_long(backdrop):
        image = DepthImage(np.where(mask, depth, backdrop), view.scene.camera)
        candidates = recognize(library, View.from_depth(image, mask)).candidates
        return sum(each.probability for each in candidates if each.label == "long")

    assert chance_of_long(np.inf) < 1e-3
    assert chance_of_long(0.3) > 0.03


@pytest.mark.parametrize("noise", [1e-4, 1e-3, 3e-3])
def test_noise_is_estimated_from_the_data(noise):
    plate = solid(block((0.12, 0.1, 0.01)))
    view, _ = shoot(plate, eye_at(plate, (0.0, 0.02, 0.5)), np.random.default_rng(9), noise)
    assert observe(view).seen.noise.white == pytest.approx(noise, rel=0.25)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.empty((0, 3)), "too few"),
        (np.full((500, 3), 0.5), "too few"),
        (np.linspace((0, 0, 0.5), (0.1, 0.05, 0.6), 500), "on a line"),
        (np.random.default_rng(0).uniform(-0.05, 0.05, (2000, 3)), "surround the sensor"),
    ],
)
def test_degenerate_points_are_refused(parts, points, cause):
    with pytest.raises(InputError, match=cause):
        recognize(parts, View(points))


@pytest.mark.parametrize(
    "sides", [(0.1, 0.1, 0.1), (0.03, 0.03, 0.03), (0.3, 0.3, 0.0), (0.04, 0.04, 0.0)]
)
def test_shapeless_points_are_not_recognised(parts, sides):
    points = np.random.default_rng(1).uniform(-0.5, 0.5, (5000, 3)) * sides + (0, 0, 0.5)
    result = recognize(parts, View(points))
    assert result.state != "recognized"
    assert result.candidates
    assert np.isfinite(result.covariance).all()
