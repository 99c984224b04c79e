"""The polynomial paper's methods, for contours."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.recognition.contours.alignment import Match, Query
from ipoly_ros.recognition.contours.model import ContourModel
from ipoly_ros.recognition.contours.search import EXPLAINED, find_matches, make_query
from ipoly_ros.recognition.contours.weighing import log_odds, log_prior, weigh
from ipoly_ros.recognition.methods.families import Aligner, class_name, class_posterior
from ipoly_ros.recognition.methods.parts import describe, parts_of
from ipoly_ros.recognition.methods.scorers import by_coefficients, by_invariants
from ipoly_ros.recognition.methods.shapes import Proposal, Score, Shape
from ipoly_ros.recognition.methods.verdicts import checked
from ipoly_ros.recognition.result import Result

SHORT_LIST = 8
TESTED_EXAMPLES = 8


def apply_method(
    method: str, models: Sequence[ContourModel], query: Query, confidence: float, tolerance: float
) -> Result:
    """Return the result of `coefficients`, `invariants` or `classes` for a curve."""
    matches = find_matches(models, query, SHORT_LIST)
    best: dict[str, Match] = {}
    for match in sorted(matches, key=lambda match: -log_odds(match, query.matching, tolerance)):
        best.setdefault(match.model.name, match)
    points = transform_points(query.to_input, query.points)
    proposals = [
        Proposal(match.model, query.to_input @ match.pose[None], log_prior(match, query.matching))
        for match in best.values()
    ]
    if method == "classes":
        odds = [log_odds(match, query.matching, tolerance) for match in best.values()]
        members = [Score(x.shape, k, x.poses[0], 0.0) for x, k in zip(proposals, odds, strict=True)]
        check = weigh(matches, query, confidence, tolerance, class_name)
        result = _by_classes(models, members, points, query.matching, check, confidence)
        if result.state != "recognized" or next(iter(best.values())).misfit < EXPLAINED:
            return result
        label = result.candidates[0].label
        if _is_distinct(tuple(models), label, query.matching, tolerance, confidence):
            return result
        ranked = (replace(result.candidates[0], probability=0.5), *result.candidates[1:])
        return replace(result, state="ambiguous", candidates=ranked, hypotheses=ranked)
    check = weigh(matches, query, confidence, tolerance)
    if method == "coefficients":
        return checked(by_coefficients(proposals, points), check, confidence)
    description = describe(points, None, query.matching)
    nearest = [description.distances(parts_of(x.shape, query.matching)).min() for x in proposals]
    proposals = [
        replace(x, invariant_distance=float(d)) for x, d in zip(proposals, nearest, strict=True)
    ]
    return checked(by_invariants(proposals, points), check, confidence)


def _by_classes(
    models: Sequence[ContourModel],
    members: list[Score],
    points: np.ndarray,
    matching: str,
    check: Result,
    confidence: float,
) -> Result:
    """Label by class. Each class has the pose of its example that fits best."""
    classes = class_posterior(models, members, points, _aligner(matching))
    scores: dict[str, Score] = {}
    for member in members:
        name = class_name(member.shape.name)
        odds = float(np.log(classes[name] + 1e-300))
        shape = cast(ContourModel, member.shape).renamed(name)
        scores.setdefault(name, Score(shape, odds, member.pose, -2 * odds))
    return replace(checked(list(scores.values()), check, confidence), classes=classes)


@functools.lru_cache(maxsize=64)
def _is_distinct(
    models: tuple[ContourModel, ...], name: str, matching: str, tolerance: float, confidence: float
) -> bool:
    """Say whether a class recognises one example from the rest, and no other class fits any.

    Where classes overlap, as a bracket and its mate turned round do, a new member may fit one
    example of the wrong class by luck.
    """
    examples = [model for model in models if class_name(model.name) == name][:TESTED_EXAMPLES]
    if len(examples) == 1:
        return True
    rivals = [model for model in models if class_name(model.name) != name]
    holds_together = False
    for example in examples:
        query = make_query(example.points, matching)
        own = find_matches([model for model in examples if model is not example], query)
        others = find_matches(rivals, query) if rivals else []
        if others and weigh(others, query, 1.0, tolerance).unknown_probability < 1 - confidence:
            return False
        result = weigh(own + others, query, 1.0, tolerance, class_name)
        holds_together |= result.label == name and result.probability >= confidence
    return holds_together


@functools.cache
def _aligner(matching: str) -> Aligner:
    def align(shape: Shape, reference: Shape) -> np.ndarray:
        query = make_query(shape.points, matching)
        matches = find_matches([cast(ContourModel, reference)], query)
        best = max(matches, key=lambda match: log_odds(match, matching, 1.0))
        return np.linalg.inv(query.to_input @ best.pose)

    return align
