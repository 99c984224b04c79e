"""What a user would use instead: Open3D's global registration, and OpenCV's point-pair features."""

from __future__ import annotations

import multiprocessing
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

import numpy as np
import open3d

from benchmarks.timing import time_each
from ipoly_ros.geometry.mesh import Mesh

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
            points, normals = mesh.sample(20_000, np.random.default_rng(0))
            cloud = _cloud(points)
            cloud.normals = open3d.utility.Vector3dVector(normals)
            cloud = cloud.voxel_down_sample(VOXEL).normalize_normals()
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


@dataclass
class PointPairRun:
    """The seconds of one detector's training, and its seconds and score for each cloud.

    A training that was stopped has its time limit as a lower bound, and no scores.
    """

    training: float
    matching: list[float] = field(default_factory=list)
    scores: list[tuple[float, float]] = field(default_factory=list)


def run_point_pairs(
    mesh: Mesh, step: float, clouds: list[np.ndarray], limit: float
) -> PointPairRun:
    """Train and match in a child process, as nothing else can interrupt OpenCV.

    Training walks a bucket's whole list for each pair that it puts in. So its time grows with the
    square of the number of pairs, which itself grows with the fourth power of 1 / `step`.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_train_and_match, args=(mesh, step, clouds, theirs))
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


def _train_and_match(mesh: Mesh, step: float, clouds: list[np.ndarray], parent: Connection) -> None:
    model = _PointPairModel(mesh, step)
    parent.send("training")
    parent.send(time_each(model.detector.trainModel, [model.points])[0])
    scores: list[tuple[float, float]] = []
    parent.send((time_each(lambda cloud: scores.append(model.score(cloud)), clouds), scores))


class _PointPairModel:
    """OpenCV's detector for one mesh. But for the step, it is called as OpenCV's sample does."""

    def __init__(self, mesh: Mesh, step: float) -> None:
        import cv2

        self.points = np.hstack(mesh.sample(20_000, np.random.default_rng(0))).astype(np.float32)
        self.detector = cv2.ppf_match_3d_PPF3DDetector(step, 0.05)

    def score(self, points: np.ndarray) -> tuple[float, float]:
        """Match, refine the best poses by Open3D's ICP, and score them as the other peer does."""
        cloud = _cloud(points).voxel_down_sample(VOXEL / 2)
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(2 * VOXEL, 30))
        cloud.orient_normals_towards_camera_location()
        scene = np.hstack([cloud.points, cloud.normals]).astype(np.float32)
        model = _cloud(self.points[:, :3])
        model.normals = open3d.utility.Vector3dVector(self.points[:, 3:].astype(float))
        plane = registration.TransformationEstimationPointToPlane()
        fits = [
            registration.registration_icp(cloud, model, VOXEL, np.linalg.inv(found.pose), plane)
            for found in self.detector.match(scene, 1 / 40, 0.05)[:3]
        ]
        return max(((round(fit.fitness, 2), -fit.inlier_rmse) for fit in fits), default=(0.0, 0.0))
