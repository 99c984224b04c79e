"""From a raw frame to one view for each object in it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.view import Frame, View
from ipoly_ros.perception.scene import SPARSE, Scene
from ipoly_ros.perception.settings import PerceptionSettings
from ipoly_ros.recognition.fitted_view import FittedView
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.observation.observation import observe
from ipoly_ros.recognition.result import Candidate
from ipoly_ros.recognition.scene.views import MOSTLY, object_views
from ipoly_ros.recognition.search import QUICK
from ipoly_ros.recognition.search import search as search_view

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
    thinnest, smallest, largest = (Library() if library is None else library).extremes
    settings = (settings or PerceptionSettings()).for_objects(thinnest, smallest)
    scene = Scene(frame, settings, max(settings.max_size, 1.1 * largest), support)
    if frame.mask is not None:
        views = [scene.masked_view(mask) for mask in _masks(frame, settings.max_objects)]
    elif (
        len(scene.raised) >= SPARSE and library is not None and (library.models or library.scenery)
    ):
        views = _explained_views(scene, library, known, search)
    elif scene.is_one_object():
        views = [scene.whole_view()]
    else:
        views = [scene.view(scene.cells_of(group)) for group in scene.groups()]
    if frame.mask is None:
        views = sorted(views, key=lambda view: -len(view.points))[: settings.max_objects]
    return [view for view in views if len(view.points)]


def _explained_views(
    scene: Scene, library: Library, known: Sequence[Candidate], may_search: bool
) -> list[View]:
    """A small frame is first tried whole: a flange with a boss looks like a laden table."""
    is_wide = scene.support is not None and scene.support.width > 1.2 * library.extremes[2]
    if scene.could_be_one_object() and len(library) and not is_wide:
        bare = scene
        if scene.support is not None:
            bare = Scene(scene.frame, replace(scene.settings, support="none"), scene.largest, None)
        whole, is_lone = bare.whole_view(), scene.is_one_object()
        if is_lone and known:
            return [whole]
        with suppress(InputError):
            if (found := search_view(library, observe(whole), QUICK)).explained:
                return [FittedView.of(whole, found)]
            if found.fits[0].odds < 0:
                return [whole]
        if is_lone and _is_flat(whole, scene.settings.min_height):
            return [whole]
        if is_lone:
            views = object_views(scene, library, known, may_search)
            is_most = len(views) == 1 and len(views[0].points) > MOSTLY * len(whole.points)
            return [whole] if is_most else views
    return object_views(scene, library, known, may_search)


def _is_flat(view: View, within: float) -> bool:
    """A flat sheet shows no border between objects, so any flat faces could tile it."""
    return bool(np.linalg.eigvalsh(np.cov(view.points.T))[0] < (within / 2) ** 2)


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
