"""What a model is valid for."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from . import _c
from ._c import Floats

Range: TypeAlias = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Domain:
    """Each range is (min, max). Solids may collide inside them all, which `Model.covers` tells."""

    ranges: dict[str, Range]
    """Of the named inputs, and of "lao" and "cranial" if the model has a C-arm's angles."""
    shape: str | None
    """Of the opening: "rectangle", "cone" or "ellipsoid"."""
    mean_energy_ev: Range
    energy_spread_ev: Range
    """Of the tube's spectrum: its standard deviation."""
    region_m: tuple[Range, ...]
    """Along x, y and z from the isocentre."""
    directions: Floats = field(repr=False)
    """[n, 3], of a dataset. A beam lies within the tolerance of one of them, if there are any."""
    direction_tolerance_deg: float


def domain_from_c(info: Any) -> Domain:
    def pair(interval: Any) -> Range:
        return interval.min, interval.max

    own = info.domain
    ranges = {"lao": pair(own.lao_deg), "cranial": pair(own.cranial_deg)}
    ranges = {name: r for name, r in ranges.items() if 0 < r[1] - r[0] < math.inf}
    ranges |= {_c.string(i.name): pair(i.range) for i in _c.items(info.inputs, info.input_count)}
    box_m = tuple((-edge / 2, edge / 2) for edge in info.box_m)
    shape = _c.string(_c.lib.rfnn_collimation_name(info.collimation))
    return Domain(
        ranges=ranges,
        shape=shape if info.collimation else None,
        mean_energy_ev=pair(own.mean_energy_ev),
        energy_spread_ev=pair(own.energy_spread_ev),
        region_m=tuple(map(pair, info.region_m)) if info.is_scene_model else box_m,
        directions=_c.view(own.directions, 3 * own.direction_count).reshape(-1, 3).copy(),
        direction_tolerance_deg=own.direction_tolerance_deg,
    )
