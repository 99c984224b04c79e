"""From a raw frame to one view for each object in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.view import Frame, View
from ipoly_ros.perception.scene import Scene
from ipoly_ros.perception.settings import PerceptionSettings
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Candidate
from ipoly_ros.recognition.scene.segmentation import ModelSegmenter

__all__ = ["PerceptionSettings", "extract_views"]


def extract_views(
    frame: Frame,
    settings: PerceptionSettings | None = None,
    library: Library | None = None,
    support: np.ndarray | None = None,
    known: Sequence[Candidate] = (),
    search: bool = True,
) -> list[View]:
    """Return a view of each object in a frame, largest first, or in the order of the mask's labels.

    Args:
        frame: The measurement. Its mask, if it has one, replaces segmentation.
        settings: The region of interest and the sizes of objects.
        library: Where geometry cannot tell how many objects there are, recognition decides.
        support: The support plane in the fixed frame, if an earlier view has shown it.
        known: Objects of the library already recognised in the fixed frame. What they explain
            needs no new recognition.
        search: Whether to recognise what `known` leaves open, which a repeated view can skip.
    """
    frame = frame if isinstance(frame, Frame) else Frame(frame)
    settings = settings or PerceptionSettings()
    largest = max([settings.max_size, *(1.1 * model.size for model in library or ())])
    scene = Scene(frame, settings, largest, support)
    if frame.mask is not None:
        views = [scene.masked_view(mask) for mask in _masks(frame, settings.max_objects)]
    elif scene.is_one_object():
        views = [scene.whole_view()]
    elif library:
        views = _explained_views(scene, ModelSegmenter(scene, library, known, search))
    else:
        groups = [g for parts in scene.neighbourhoods() for g in scene.objects_among(parts)]
        views = _views(scene, list(map(scene.cells_of, groups)))
    return [view for view in views if len(view.points)]


def _explained_views(scene: Scene, explainer: ModelSegmenter) -> list[View]:
    """A small frame is first tried whole: a flange with a boss looks like a laden table."""
    if scene.could_be_one_object():
        bare = Scene(scene.frame, replace(scene.settings, support="none"), scene.largest, None)
        result = explainer.recognise(whole := bare.whole_view())
        if result is not None and result.state != "unknown":
            return [whole]
    near = scene.neighbourhoods()
    return _views(scene, [cells for parts in near for cells in explainer.objects_among(parts)])


def _views(scene: Scene, objects: list[np.ndarray]) -> list[View]:
    largest_first = sorted(objects, key=len, reverse=True)
    return [scene.view(cells) for cells in largest_first[: scene.settings.max_objects]]


def _masks(frame: Frame, most: int) -> list[np.ndarray]:
    """Return a boolean mask for each of the `most` largest labels, in ascending order."""
    data, labels = frame.data, np.asarray(frame.mask)
    shape = data.depth.shape if isinstance(data, DepthImage) else np.shape(data)[:-1]
    if labels.shape not in (shape, (int(np.prod(shape)),)):
        raise InputError(f"the mask has shape {labels.shape}, but the frame has {shape}")
    if labels.dtype.kind not in "biu":
        raise InputError(f"the mask must hold whole numbers, not {labels.dtype}")
    values, counts = np.unique(labels[labels > 0], return_counts=True)
    largest = np.sort(values[np.argsort(-counts, kind="stable")[:most]])
    return [labels.ravel() == value for value in largest]
