"""Fit an implicit polynomial to a cloud, a mesh or a contour, in the file's own units.

Prints the coefficients, their covariance, the invariants and the intrinsic dimension.
"""

from __future__ import annotations

import argparse
import contextlib
import time
from pathlib import Path
from typing import Any

import numpy as np

from ipoly_ros.algebra import invariants
from ipoly_ros.algebra.basis import exponents
from ipoly_ros.cli.options import check_output
from ipoly_ros.cli.output import print_record, table_lines
from ipoly_ros.cli.zero_set_plot import (
    PICTURE_SUFFIXES,
    read_points,
    save_plot,
    surface_near,
)
from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.estimation import evidence, mahalanobis
from ipoly_ros.estimation.bounded import fit_bounded
from ipoly_ros.estimation.fits import Fit, fit_maximum_likelihood, fit_taubin
from ipoly_ros.estimation.samples import MAX_DEGREE
from ipoly_ros.io.geometry_files import write_mesh
from ipoly_ros.io.reading import naming

FITS = {"likelihood": fit_maximum_likelihood, "taubin": fit_taubin, "bounded": fit_bounded}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument(
        "--degree",
        default="4",
        metavar="N|auto",
        help=f"1 to {MAX_DEGREE}, or the one with the most evidence (default: 4)",
    )
    parser.add_argument(
        "--fit",
        choices=FITS,
        default="likelihood",
        help="robust maximum likelihood (the default), Taubin's, or one with a bounded zero set",
    )
    parser.add_argument(
        "--bounded", dest="fit", action="store_const", const="bounded", help="--fit bounded"
    )
    parser.add_argument(
        "--unit-length",
        type=float,
        default=1.0,
        metavar="L",
        help="the length in which Euclidean invariants are measured (default: 1)",
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw the data and the zero set")
    parser.add_argument("--mesh", type=Path, metavar="PLY", help="write a surface's zero set")


def run(args: argparse.Namespace) -> int:
    if args.degree not in ("auto", *map(str, range(1, MAX_DEGREE + 1))):
        raise SettingsError(f"--degree must be auto or 1 to {MAX_DEGREE}, not {args.degree!r}")
    if not 1e-12 < args.unit_length < 1e12:
        raise SettingsError(f"--unit-length must be a positive length, not {args.unit_length}")
    check_output(args.plot, PICTURE_SUFFIXES, [args.file])
    check_output(args.mesh, (".ply", ".stl", ".obj", ".glb"), [args.file])
    with naming(args.file):
        points = read_points(args.file)
        if args.mesh and points.shape[1] == 2:
            raise InputError("is a contour, so it has no mesh; use --plot")
        start = time.perf_counter()
        fit, record = _fit(points, args)
        record |= _certainty(fit) | _invariants(fit, args.unit_length)
    record = {"source": str(args.file), **record, "seconds": time.perf_counter() - start}
    if args.plot:
        title = f"{args.file.name}: degree {record['degree']}, sigma {fit.sigma:.3g}"
        save_plot(args.plot, [(title, fit.polynomial, fit.sample)])
    if args.mesh:
        write_mesh(args.mesh, surface_near(fit.polynomial, fit.sample, 96))
    print_record(record, args.json, _describe(record))
    return 0


def _fit(points: np.ndarray, args: argparse.Namespace) -> tuple[Fit, dict[str, Any]]:
    odds = evidence.degree_evidence(points) if args.degree == "auto" else {}
    degree = evidence.most_probable(odds) if odds else int(args.degree)
    if odds and args.fit == "bounded":
        degree += degree % 2
    fit = FITS[args.fit](points, degree)
    polynomial = fit.polynomial
    return fit, {
        "dimension": polynomial.dimension,
        "degree": degree,
        "points": len(points),
        "inliers": round(fit.inliers),
        "sigma": fit.sigma,
        "centre": polynomial.centre,
        "scale": polynomial.scale,
        "exponents": exponents(degree, polynomial.dimension),
        "coefficients": polynomial.coefficients,
        **({"log_evidence": odds} if odds else {}),
    }


def _certainty(fit: Fit) -> dict[str, Any]:
    return {
        "covariance": mahalanobis.covariance(fit),
        "information": fit.information,
        "intrinsic_dimension": mahalanobis.intrinsic_dimension(fit),
        "singular_case": evidence.singular_case(fit),
    }


def _invariants(fit: Fit, unit: float) -> dict[str, Any]:
    """Return each set of invariants that this polynomial has, with its Psi (eq. 18)."""
    record: dict[str, Any] = {"invariants": [], "invariants_information": []}
    for key, compute in (
        ("invariants", lambda p: invariants.euclidean_invariants(p, unit)),
        ("affine_invariants", invariants.affine_invariants),
        ("paper_invariants", lambda p: invariants.plane_quartic_invariants(p, unit)),
    ):
        with contextlib.suppress(InputError):
            found = compute(fit.polynomial)
            information = mahalanobis.invariant_information(fit.information, found.jacobian)
            record |= {key: found.values, f"{key}_information": information}
    return record


def _describe(record: dict[str, Any]) -> list[str]:
    def numbers(values: Any) -> str:
        return " ".join(f"{value:.5g}" for value in values)

    names = [
        " ".join(
            f"{axis}^{power}".removesuffix("^1")
            for axis, power in zip("xyz", row, strict=False)
            if power
        )
        for row in record["exponents"]
    ]
    deviations = np.sqrt(record["covariance"].diagonal())
    rows = [
        (f"  {name or 1}", f"{value: .6g}", f"± {deviation:.2g}")
        for name, value, deviation in zip(names, record["coefficients"], deviations, strict=True)
    ]
    centre = " ".join(f"{value:.9g}" for value in record["centre"])
    return [
        f"{record['source']}: degree {record['degree']} in {record['dimension']}D, sigma "
        f"{record['sigma']:.4g}, {record['inliers']:,} inliers of {record['points']:,} points",
        f"intrinsic dimension {record['intrinsic_dimension']} of {len(rows) - 1}: "
        + evidence.SINGULAR_CASES[record["singular_case"]],
        f"coefficients in (point - centre) / scale, centre {centre}, scale {record['scale']:.6g}:",
        *table_lines(rows),
        *(
            f"{key.replace('_', ' ')}: {numbers(values)}"
            for key, values in record.items()
            if key.endswith("invariants") and len(values)
        ),
    ]
