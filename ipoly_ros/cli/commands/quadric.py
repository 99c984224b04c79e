"""Fit a quadric to each patch, name its kind, and test it against models. Any unit will do.

A model is the three eigenvalues of L1 x² + L2 y² + L3 z² + 1 = 0: a sphere of radius 2 is
--model ball=-0.25,-0.25,-0.25.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.cli.options import check_output
from ipoly_ros.cli.output import for_each, print_record, table_lines
from ipoly_ros.cli.zero_set_plot import (
    MOST_PANELS,
    PICTURE_SUFFIXES,
    read_points,
    save_plot,
)
from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.estimation.quadric_classes import checked_model, compare_models, model_probabilities
from ipoly_ros.estimation.quadrics import Patch, fit_quadric
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.io.reading import naming

MOST_MODELS = 1000
REJECTED = 1e-5
"""A patch is none of the models when the best has a smaller p-value."""

SURE = 0.95


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="NAME=L1,L2,L3",
        help="a model's eigenvalues, in any order, in the files' units to the power -2",
    )
    parser.add_argument(
        "--plot", type=Path, metavar="PNG", help=f"draw up to {MOST_PANELS} patches and their fits"
    )


def run(args: argparse.Namespace) -> int:
    models = _parse_models(args.model)
    check_output(args.plot, PICTURE_SUFFIXES, args.files)
    if args.plot and len(args.files) > MOST_PANELS:
        raise SettingsError(f"--plot draws at most {MOST_PANELS} files")
    panels: list[tuple[str, Polynomial, np.ndarray]] = []

    def fit_one(path: Path) -> None:
        with naming(path):
            points = read_points(path)
            start = time.perf_counter()
            fit = fit_quadric(points)
            record = {"source": str(path), "sigma": fit.sigma, **fit.shape.to_json()}
            record |= {"kind_probability": fit.kind_probability, "inlier_share": fit.patch.share}
            record |= _verdict(fit.patch, models) if models else {}
        record["seconds"] = time.perf_counter() - start
        print_record(record, args.json, _describe(record))
        if args.plot:
            shown = transform_points(fit.polynomial.frame, thinned(fit.patch.points, 3000))
            panels.append((f"{path.name}: {fit.shape.kind}", fit.polynomial, shown))

    status = for_each(args.files, fit_one, "fitting")
    if panels:
        save_plot(args.plot, panels)
    return status


def _parse_models(texts: list[str]) -> dict[str, np.ndarray]:
    if len(texts) > MOST_MODELS:
        raise SettingsError(f"there are more than {MOST_MODELS} models")
    models = {}
    for text in texts:
        name, _, numbers = text.rpartition("=")
        if not name or name in models:
            raise SettingsError(f"--model {text}: write NAME=L1,L2,L3, with a name of its own")
        try:
            models[name] = checked_model([float(number) for number in numbers.split(",")])
        except (ValueError, InputError) as error:
            raise SettingsError(f"--model {text}: {error}") from error
    return models


def _verdict(patch: Patch, models: dict[str, np.ndarray]) -> dict[str, Any]:
    tests = compare_models(patch, models)
    probabilities = model_probabilities(tests)
    best = next(iter(probabilities))
    state = "recognized" if probabilities[best] >= SURE else "ambiguous"
    if tests[best].p_value < REJECTED:
        state = "unknown"
    return {
        "state": state,
        "label": None if state == "unknown" else best,
        "probabilities": probabilities,
        "p_values": {name: test.p_value for name, test in tests.items()},
        "mahalanobis": {name: test.mahalanobis for name, test in tests.items()},
    }


def _describe(record: dict[str, Any]) -> list[str]:
    def uncertain(values: Any, deviations: Any) -> str:
        pairs = zip(values, deviations, strict=True)
        return ", ".join(f"{value:.6g} ± {sd:.2g}" for value, sd in pairs if value is not None)

    def vector(values: Any) -> str:
        return " ".join(f"{value:.8g}" for value in values)

    pose, turns = np.array(record["pose"]), record["axis_sigmas"]
    rows = [("form", record["equation"])]
    if record["kind"] != "plane":
        deviations = np.sqrt(np.diagonal(record["covariance"]))
        rows.append(("eigenvalues", uncertain(record["eigenvalues"], deviations)))
    rows.append(("radii", uncertain(record["radii"], record["radius_sigmas"])))
    rows.append(("half angle", uncertain([record["half_angle"]], [record["half_angle_sigma"]])))
    spread = np.sqrt(np.trace(record["origin_covariance"]))
    rows.append(("origin", f"{vector(pose[:3, 3])} ± {spread:.2g}"))
    for name, axis, turn in zip("xyz", pose[:3, :3].T, turns, strict=True):
        rows.append((f"{name} axis", f"{vector(axis)} ± {turn:.2g} rad" if turn < 1.5 else "open"))
    if "state" in record:
        rows.append(("model", f"{record['state']} {record['label'] or ''}"))
        for name, probability in record["probabilities"].items():
            rows.append(
                (
                    f"  {name}",
                    f"probability {probability:.3f}, p-value {record['p_values'][name]:.3g}",
                )
            )
    title = f"{record['source']}: {record['kind']} (p = {record['kind_probability']:.2f})"
    lines = table_lines([row for row in rows if row[1]])
    return [f"{title}, sigma {record['sigma']:.4g}", *(f"  {line}" for line in lines)]
