"""What a user would use instead: Open3D's global registration, and OpenCV's point-pair features."""

from __future__ import annotations

import multiprocessing
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

import numpy as np
import open3d

from benchmarks.timing import time_each
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, make_pose, transform_points

registration = open3d.pipelines.registration

VOXEL = 0.005
RANSAC_ITERATIONS = 10_000


class Open3dRecogniser:
    """FPFH + RANSAC + ICP against every model. The models' features are made beforehand."""

    def __init__(self, meshes: dict[str, Mesh]) -> None:
        open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
        open3d.utility.random.seed(0)
        self.models = {}
        for name, mesh in meshes.items():
            cloud = _surface(mesh).voxel_down_sample(VOXEL).normalize_normals()
            self.models[name] = cloud, _features(cloud)

    def recognise(self, points: np.ndarray) -> str:
        """Return the model that covers most of the points, and among equals the closest."""
        cloud = _cloud(points).voxel_down_sample(VOXEL)
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(2 * VOXEL, 30))
        cloud.orient_normals_towards_camera_location()
        features = _features(cloud)
        return max(self.models, key=lambda name: _score(cloud, features, *self.models[name]))


def _cloud(points: np.ndarray) -> open3d.geometry.PointCloud:
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))


def _surface(mesh: Mesh) -> open3d.geometry.PointCloud:
    points, normals = mesh.sample(20_000, np.random.default_rng(0))
    cloud = _cloud(points)
    cloud.normals = open3d.utility.Vector3dVector(normals)
    return cloud


def _features(cloud: open3d.geometry.PointCloud) -> registration.Feature:
    search = open3d.geometry.KDTreeSearchParamHybrid(5 * VOXEL, 100)
    return registration.compute_fpfh_feature(cloud, search)


def _score(cloud, features, model, model_features) -> tuple[float, float]:
    coarse = registration.registration_ransac_based_on_feature_matching(
        cloud,
        model,
        features,
        model_features,
        mutual_filter=False,
        max_correspondence_distance=1.5 * VOXEL,
        ransac_n=3,
        checkers=[
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(1.5 * VOXEL),
        ],
        criteria=registration.RANSACConvergenceCriteria(RANSAC_ITERATIONS, 0.999),
    )
    plane = registration.TransformationEstimationPointToPlane()
    fine = registration.registration_icp(cloud, model, VOXEL, coarse.transformation, plane)
    return round(fine.fitness, 2), -fine.inlier_rmse


@dataclass(frozen=True)
class PointPairSettings:
    """How OpenCV's detector is run.

    Attributes:
        step: Between the model's points, and the scene's, as a share of the model's size.
        voters: The share of the scene's points that vote.
        poses: How many of the best poses are refined by ICP.
    """

    step: float
    voters: float
    poses: int


@dataclass
class PointPairRun:
    """The seconds of one detector's training, and its seconds and fits for each cloud.

    A fit is a score and `T_sensor_model`. A training that was stopped has its time limit as a
    lower bound, and no fits.
    """

    training: float
    matching: list[float] = field(default_factory=list)
    fits: list[list[tuple[tuple[float, float], np.ndarray]]] = field(default_factory=list)


def run_point_pairs(
    mesh: Mesh, settings: PointPairSettings, clouds: list[np.ndarray], limit: float
) -> PointPairRun:
    """Train and match in a child process, as nothing else can interrupt OpenCV.

    Training walks a bucket's whole list for each pair that it puts in. So its time grows with the
    square of the number of pairs, which itself grows with the fourth power of 1 / `step`.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_train_and_match, args=(mesh, settings, clouds, theirs))
    child.start()
    theirs.close()
    try:
        ours.recv()
        if not ours.poll(limit):
            return PointPairRun(limit)
        return PointPairRun(ours.recv(), *ours.recv())
    finally:
        child.kill()
        child.join()


def _train_and_match(
    mesh: Mesh, settings: PointPairSettings, clouds: list[np.ndarray], parent: Connection
) -> None:
    model = PointPairModel(mesh, settings.step)
    parent.send("training")
    parent.send(time_each(lambda _: model.train(), [None])[0])
    fits: list[list] = []
    parent.send((time_each(lambda cloud: fits.append(model.fit(cloud, settings)), clouds), fits))


class PointPairModel:
    """OpenCV's detector for one mesh, in millimetres.

    It merges poses that are `step` units apart, so in metres it averages unrelated ones.
    """

    def __init__(self, mesh: Mesh, step: float) -> None:
        import cv2

        self.cloud = _surface(mesh)
        self.spacing = step * mesh.diameter
        self.detector = cv2.ppf_match_3d_PPF3DDetector(step, 0.05)

    def train(self) -> None:
        self.detector.trainModel(_in_millimetres(self.cloud))

    def fit(
        self, points: np.ndarray, settings: PointPairSettings
    ) -> list[tuple[tuple[float, float], np.ndarray]]:
        """Match, refine the best poses by Open3D's ICP, and score each."""
        cloud = _cloud(points).voxel_down_sample(self.spacing / 3)
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(self.spacing, 30))
        cloud.orient_normals_towards_camera_location()
        # OpenCV's spacing in the scene is a share of the scene's own box, not of the model.
        spacing = self.spacing / np.ptp(points, axis=0).max()
        found = self.detector.match(_in_millimetres(cloud), settings.voters, spacing)
        plane, fits = registration.TransformationEstimationPointToPlane(), []
        centre, radius = self.cloud.get_center(), self.spacing / settings.step / 2
        thinned = cloud.voxel_down_sample(self.spacing / 2)
        for each in found[: settings.poses]:
            pose = make_pose(each.pose[:3, :3], each.pose[:3, 3] / 1000)
            apart = np.linalg.norm(thinned.points - transform_points(pose, centre), axis=1)
            near = thinned.select_by_index(np.flatnonzero(apart < 1.2 * radius))
            fit = registration.registration_icp(near, self.cloud, self.spacing, invert(pose), plane)
            explained = round(len(fit.correspondence_set) / len(thinned.points), 2)
            fits.append(((explained, -fit.inlier_rmse), invert(fit.transformation)))
        return fits


def _in_millimetres(cloud: open3d.geometry.PointCloud) -> np.ndarray:
    return np.hstack([1000 * np.asarray(cloud.points), cloud.normals]).astype(np.float32)
