"""Why the results are what they are: outlines, residuals, rivals and reasons over the depth."""

from __future__ import annotations

import importlib.util
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.raster import NEAR, render
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.pictures.canvas import NO_DEPTH, picture_depth, shaded
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Candidate, Result

COLOURS = {"recognized": (40, 230, 110), "ambiguous": (255, 200, 40), "unknown": (245, 110, 255)}
RIVAL, INK = (40, 235, 255), (235, 240, 245)
NEARER, FITS, FARTHER = (50, 110, 255), (225, 240, 225), (255, 50, 40)

LEAST_WIDTH = 640
LINE, FONT_SIZE = 17, 13
MOST_CAPTIONS = 12
LIVE_RIVAL = 0.001
"""A rival with less probability than this is not shown."""

FULL_SCALE, HIDDEN = 4, 12
"""In typical residuals: where the colours end, and how much nearer an occluder is."""


@dataclass(frozen=True, eq=False)
class _Sprite:
    """A model's depth and slant, over a window of the image."""

    window: tuple[slice, slice]
    depth: np.ndarray
    facing: np.ndarray


def draw_results(frame: Frame, results: Sequence[Result], library: Library) -> np.ndarray:
    """Return an RGB picture (rows, columns, 3) of results whose poses are in the fixed frame."""
    image, T_world_camera = picture_depth(frame)
    zoom = -(-LEAST_WIDTH // max(image.depth.shape))
    results = sorted(results, key=lambda result: result.rank or 0)
    residuals = [each.residual for each in results if each.residual and each.label]
    typical = max(float(np.median(residuals)) if residuals else 0.001, 5e-5)
    pixels = shaded(image)

    def sprite(candidate: Candidate | None) -> _Sprite | None:
        if candidate is None or candidate.label not in library:
            return None
        pose = invert(T_world_camera) @ candidate.pose
        return _sprite(library[candidate.label], pose, image.camera)

    best = [sprite(next(iter(each.candidates), None)) for each in results]
    for each in filter(None, best):
        _paint_residuals(pixels, image, each, typical)
    pixels = pixels.repeat(zoom, axis=0).repeat(zoom, axis=1) if zoom > 1 else pixels
    for each in filter(None, (sprite(_rival(result)) for result in results)):
        _paint_outline(pixels, image, each, zoom, RIVAL, dashed=True)
    tags = []
    for number, (result, shown) in enumerate(zip(results, best, strict=True), 1):
        if shown is not None:
            _paint_outline(pixels, image, shown, zoom, COLOURS[result.state])
            tags.append((_top_of(shown, zoom), result.rank or number, COLOURS[result.state]))
    return _captioned(pixels, tags, results, typical)


def _rival(result: Result) -> Candidate | None:
    """Return the second most probable pose or object."""
    others = [*result.hypotheses[1:2], *result.candidates[1:2]]
    rival = max(others, key=lambda each: each.probability, default=None)
    return rival if rival and rival.probability >= LIVE_RIVAL else None


def _sprite(model: Model, T_camera_model: np.ndarray, camera: Camera) -> _Sprite | None:
    mesh = model.mesh
    points = transform_points(T_camera_model, mesh.vertices)
    places = camera.project(points[points[:, 2] > NEAR])
    if not len(places):
        return None
    size = (camera.width, camera.height)
    left, top = np.clip(places.min(axis=0) - 1, 0, size).astype(int).tolist()
    right, bottom = np.clip(places.max(axis=0) + 3, 0, size).astype(int).tolist()
    if right - left < 2 or bottom - top < 2:
        return None
    fx, fy, cx, cy = camera.lens
    window = Camera(right - left, bottom - top, fx, fy, cx - left, cy - top)
    depth, faces = render(mesh, T_camera_model, window)
    if faces.max() < 0:
        return None
    normals, sight = mesh.area_vectors(), T_camera_model[:3, :3].T @ points.mean(axis=0)
    facing = np.abs(normals @ sight) / (np.linalg.norm(normals, axis=1) + 1e-30)
    facing /= np.linalg.norm(sight)
    return _Sprite((slice(top, bottom), slice(left, right)), depth, facing[faces])


def _paint_residuals(pixels: np.ndarray, image: DepthImage, shown: _Sprite, typical: float) -> None:
    """Colour the distance from the model along its normal, but not what stands before it."""
    measured = image.depth[shown.window]
    with np.errstate(invalid="ignore"):
        errors = (measured - shown.depth) * shown.facing / typical
    painted = (shown.depth < np.inf) & (measured > 0) & (errors > -HIDDEN)
    levels = np.clip(errors[painted] / FULL_SCALE * 127 + 127.5, 0, 254).astype(np.uint8)
    pixels[shown.window][painted] = _palette()[levels]


def _paint_outline(
    pixels: np.ndarray,
    image: DepthImage,
    shown: _Sprite,
    zoom: int,
    colour: tuple[int, int, int],
    dashed: bool = False,
) -> None:
    """Draw where the model's depth jumps: its silhouette, holes and steps."""
    nearness = (1 / shown.depth).repeat(zoom, axis=0).repeat(zoom, axis=1)
    jump = 6 * nearness.max() / image.camera.fx  # Steeper than six pixels' width in one pixel.
    edges = np.zeros(nearness.shape, bool)
    for marks, values in ((edges, nearness), (edges.T, nearness.T)):
        across = np.abs(np.diff(values, axis=0)) > jump
        marks[1:] |= across
        marks[:-1] |= across
    rows, columns = np.nonzero(edges)
    kept = (rows // 4 + columns // 4) % 2 == 0 if dashed else slice(None)
    top, left = (side.start * zoom for side in shown.window)
    pixels[rows[kept] + top, columns[kept] + left] = colour


def _top_of(shown: _Sprite, zoom: int) -> tuple[int, int]:
    row, column = np.unravel_index(np.argmax(shown.depth < np.inf), shown.depth.shape)
    top, left = (side.start for side in shown.window)
    return int(left + column) * zoom, max(int(top + row) * zoom - LINE, 0)


def _captioned(
    pixels: np.ndarray, tags: list[tuple], results: Sequence[Result], typical: float
) -> np.ndarray:
    height, width = pixels.shape[0], max(pixels.shape[1], LEAST_WIDTH)
    doubtful_first = sorted(enumerate(results, 1), key=lambda pair: pair[1].state == "recognized")
    lines = [
        (line, COLOURS[result.state])
        for number, result in sorted(doubtful_first[:MOST_CAPTIONS], key=lambda pair: pair[0])
        for line in textwrap.wrap(
            _caption(result.rank or number, result), width // 7, subsequent_indent="     "
        )
    ]
    if not 0 < len(results) <= MOST_CAPTIONS:
        lines.append((f"and {len(results) - MOST_CAPTIONS} more" if results else "no object", INK))
    page = Image.new("RGB", (width, height + LINE * (len(lines) + 2)), NO_DEPTH)
    page.paste(Image.fromarray(pixels))
    pen = ImageDraw.Draw(page)
    for (x, y), number, colour in tags:
        pen.rectangle((x, y, x + 9 * len(str(number)) + 4, y + LINE - 2), colour)
        pen.text((x + 3, y), str(number), NO_DEPTH, _font())
    scale = f"{FULL_SCALE * typical * 1000:.2g} mm"
    legend = [
        (f"{scale} before the model", NEARER),
        ("on it", FITS),
        (f"{scale} behind it", FARTHER),
    ]
    left = 6.0
    for text, colour in [*legend, ("rival", RIVAL)]:
        pen.rectangle((left, height + 9, left + 10, height + 19), colour)
        pen.text((left + 15, height + 6), text, INK, _font())
        left += _font().getlength(text) + 32
    for row, (text, colour) in enumerate(lines, 1):
        pen.text((6, height + 10 + row * LINE), text, colour, _font())
    return np.asarray(page)


def _caption(number: int, result: Result) -> str:
    text = f"{number}  {result.state}"
    if result.candidates:
        best = result.candidates[0]
        text += (
            f"{' ' if result.label else ', nearest is '}{best.label} (p = {best.probability:.3f})"
        )
        if result.residual is not None:
            text += f", residual {result.residual * 1000:.2g} mm"
        if rival := _rival(result):
            name = "another pose" if rival.label == best.label else rival.label
            text += f"; rival: {name} (p = {rival.probability:.3f})"
    return f"{text}: {result.reason}" if result.reason else text


@cache
def _palette() -> np.ndarray:
    shares = np.linspace(-1, 1, 255)
    stops = zip(NEARER, FITS, FARTHER, strict=True)
    return np.column_stack([np.interp(shares, (-1, 0, 1), each) for each in stops]).astype(np.uint8)


@cache
def _font() -> ImageFont.FreeTypeFont:
    """Matplotlib's own font, found without the second that importing it takes."""
    package = importlib.util.find_spec("matplotlib")
    file = Path(str(package and package.origin)).with_name("mpl-data") / "fonts/ttf/DejaVuSans.ttf"
    # Debian removes that copy. Pillow then looks for the file's name among the system's fonts.
    return ImageFont.truetype(str(file), FONT_SIZE)
