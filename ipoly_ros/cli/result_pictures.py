"""What `recognize` shows beside its results: pictures, and a viewer."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from ipoly_ros.cli.options import check_output
from ipoly_ros.errors import SettingsError
from ipoly_ros.geometry.view import Frame
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result

SUFFIXES = (".png", ".jpg", ".jpeg")


def add_picture_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `Pictures` reads."""
    parser.add_argument(
        "--picture",
        type=Path,
        metavar="FILE",
        help="draw the results over the depth; a folder takes several frames",
    )
    parser.add_argument("--show", action="store_true", help="open each frame in Open3D's viewer")


class Pictures:
    """Carries out `--picture` and `--show`.

    Attributes:
        takes_one: Whether `--picture` names a file, and no folder.
    """

    def __init__(self, args: argparse.Namespace) -> None:
        self._path, self._show = args.picture, args.show
        self._written: set[Path] = set()
        self.takes_one = bool(self._path and self._path.suffix and not self._path.is_dir())
        if self.takes_one:
            inputs = [*args.inputs, *filter(None, [args.mask and Path(args.mask)])]
            check_output(self._path, SUFFIXES, inputs)
        elif self._path and self._path.is_file():
            raise SettingsError(f"{self._path}: is neither a picture's name nor a folder")
        if self._show:
            from ipoly_ros.io.pictures.viewer import require_viewer

            require_viewer()

    def add(
        self,
        source: Path,
        number: int | None,
        frame: Frame,
        results: Sequence[Result],
        library: Library,
    ) -> None:
        """Draw and show one frame's results."""
        name = source.resolve().stem + ("" if number is None else f"_{number:06d}")
        if self._path:
            from PIL import Image

            from ipoly_ros.io.pictures.results import draw_results

            picture = Image.fromarray(draw_results(frame, results, library))
            picture.save(self._file(name), compress_level=1, quality=95)
        if self._show:
            from ipoly_ros.io.pictures.viewer import show_results

            show_results(frame, results, library, name)

    def _file(self, name: str) -> Path:
        if self.takes_one:
            return self._path
        self._path.mkdir(parents=True, exist_ok=True)
        file = self._path / f"{name}_results.png"
        if file in self._written:
            file = self._path / f"{name}_results_{len(self._written)}.png"
        self._written.add(file)
        return file
