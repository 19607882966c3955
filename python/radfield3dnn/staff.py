"""Points that face somewhere and wear lead, and the staff of a scene."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _c, _handles
from ._c import AnyPath, Floats
from .beams import numbers
from .configs import Config
from .errors import SettingsError
from .simulation import open_scene

PARTS = "chest", "eye", "knee"  # by rfnn_body_part
LEAD = "apron_mm", "back_mm", "collar_mm", "glasses_mm"


@dataclass(frozen=True)
class Point:
    """A place, in metres from the isocentre. If it faces somewhere, it gets personal doses."""

    position_m: Sequence[float]
    name: str | None = None
    facing: Sequence[float] | None = None
    """The direction out of the body, of any length."""
    person: str | None = None
    """Points with the same text give one effective dose together, at the chest."""
    part: str = "chest"
    """The apron covers the "chest", the glasses the "eye", and nothing the "knee"."""
    apron_mm: float = 0.0
    back_mm: float = 0.0
    """The lead in the apron's back, which is open without it."""
    collar_mm: float = 0.0
    glasses_mm: float = 0.0


Points = AnyPath | Point | Iterable[Point] | Mapping[str, Point | ArrayLike] | ArrayLike


def points_from_c(pointer: Any, count: int) -> list[Point]:
    return [
        Point(
            position_m=tuple(point.position_m),
            name=_c.string(point.name) or None,
            facing=tuple(point.facing) if any(point.facing) else None,
            person=_c.string(point.person) or None,
            part=PARTS[point.part],
            **{name: getattr(point.lead, name) for name in LEAD},
        )
        for point in _c.items(pointer, count)
    ]


def staff_of(scene: Any) -> list[Point]:
    count = _c.new("size_t *")
    return points_from_c(_c.lib.rfnn_scene_get_staff(scene, count), count[0])


def read_staff(scene: Config = "lab") -> list[Point]:
    """The eye, chest and knee of each person in that scene."""
    with open_scene(scene) as opened:
        return staff_of(opened)


def read_points(path: AnyPath) -> list[Point]:
    """The rows of a list of points. A warning tells what was ignored or assumed."""
    with _c.make("rfnn_points_file", _c.lib.rfnn_points_file_read, path, _c.ffi.NULL) as file:
        _c.warn(file.note)
        return points_from_c(file.points, file.count)


def _as_points(points: Any) -> list[Point] | Floats:
    """Bare positions stay an array."""
    if isinstance(points, str | os.PathLike):
        return read_points(points)
    if isinstance(points, Point):
        return [points]
    if isinstance(points, Mapping):
        named = zip(points, NativePoints(list(points.values())).points, strict=True)
        return [replace(point, name=str(name)) for name, point in named]
    is_array = hasattr(points, "__array__") or not isinstance(points, Iterable)
    items = points if is_array else list(points)
    if is_array or not any(isinstance(item, Point) for item in items):
        return _handles.positions(items).copy()
    return [item if isinstance(item, Point) else Point(item) for item in items]


def _members(point: Point) -> dict[str, object]:
    if point.part not in PARTS:
        raise SettingsError(f"there is no part {point.part!r}; choose from {list(PARTS)}")
    return {
        "name": point.name,
        "position_m": numbers(point.position_m, 3, "position_m"),
        "facing": [0, 0, 0] if point.facing is None else numbers(point.facing, 3, "facing"),
        "person": point.person,
        "part": PARTS.index(point.part),
        "lead": {name: getattr(point, name) for name in LEAD},
    }


class NativePoints:
    """An array of rfnn_point. Bare positions become Point objects only if those are asked for."""

    def __init__(self, points: Points) -> None:
        self._given = given = _as_points(points)
        self.count = len(given)
        if isinstance(given, list):
            self.pointer = _c.new("rfnn_point[]", [_members(point) for point in given])
        else:
            self.pointer = _c.new("rfnn_point[]", self.count)
            self.positions_m[...] = given

    def __reduce__(self) -> tuple[Any, ...]:
        return NativePoints, (self._given,)

    @property
    def positions_m(self) -> Floats:
        """A view [count, 3]."""
        rows = np.frombuffer(_c.ffi.buffer(self.pointer), np.float32)
        first = _c.ffi.offsetof("rfnn_point", "position_m") // 4
        return rows.reshape(self.count, _c.ffi.sizeof("rfnn_point") // 4)[:, first : first + 3]

    @cached_property
    def points(self) -> list[Point]:
        given = self._given
        return given if isinstance(given, list) else [Point(tuple(p)) for p in given.tolist()]
