"""The shapes of weights, states and labels, from those of the data. A 0 is unknown."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from mxops._base import modes
from mxops._base.attributes import parse_bool, parse_int, parse_ints
from mxops._base.geometry import Shape
from mxops._ops.recurrent.layers import parse_network

Attributes = Mapping[str, Any]
Shapes = Mapping[str, Shape]


def _filters(a: Attributes, known: Shapes, transposed: bool) -> Shapes:
    filters, groups = (parse_int(name, a[name], 1) for name in ("num_filter", "num_group"))
    data, last = known.get("data", ()), str(a["layout"]).endswith("C")
    if len(data) < 3:
        return {"bias": (filters,)}
    kernel, channels = parse_ints("kernel", a["kernel"], len(data) - 2), data[-1 if last else 1]
    outer, inner = (channels, filters // groups) if transposed else (filters, channels // groups)
    return {
        "weight": (outer, *kernel, inner) if last else (outer, inner, *kernel),
        "bias": (filters,),
    }


def of_convolution(a: Attributes, known: Shapes) -> Shapes:
    return _filters(a, known, transposed=False)


def of_deconvolution(a: Attributes, known: Shapes) -> Shapes:
    return _filters(a, known, transposed=True)


def of_fully_connected(a: Attributes, known: Shapes) -> Shapes:
    if "data" not in known:
        return {}
    data, units = known["data"], parse_int("num_hidden", a["num_hidden"], 1)
    features = math.prod(data[1:] if parse_bool("flatten", a["flatten"]) else data[-1:])
    return {"weight": (units, features), "bias": (units,)}


def per_channel(*names: str) -> Callable[[Attributes, Shapes], Shapes]:
    def shapes(a: Attributes, known: Shapes) -> Shapes:
        return dict.fromkeys(
            names, known.get("data", ())[parse_int("axis", a.get("axis", 1)) :][:1]
        )

    return shapes


def of_group_norm(a: Attributes, known: Shapes) -> Shapes:
    """MXNet 1 has a scale for each group, and 2 for each channel."""
    size = known.get("data", ())[1:2] if modes.current().array else (a["num_groups"],)
    return {"gamma": size, "beta": size}


def of_prelu(a: Attributes, known: Shapes) -> Shapes:
    return {"gamma": known.get("data", ())[1:2] or known.get("data", ())}


def of_upsampling(a: Attributes, known: Shapes) -> Shapes:
    scale = parse_int("scale", a["scale"], 1)
    side = 2 * scale - scale % 2
    return {"weight": (*(known.get("data", ())[1:2] or (0,)), 1, side, side)}


def of_rnn(a: Attributes, known: Shapes) -> Shapes:
    if len(known.get("data", ())) != 3:
        return {}
    _, batch, features = known["data"]
    names = "mode", "state_size", "num_layers", "bidirectional", "projection_size"
    network = parse_network(*map(a.get, names))
    passes = network.layers * network.directions
    return {
        "parameters": (features and network.parameter_size(features),),
        "state": (passes, batch, network.projection or network.size),
        "state_cell": (passes, batch, network.size),
        "sequence_length": (batch,),
    }


def of_class_labels(a: Attributes, known: Shapes) -> Shapes:
    data = known.get("data", ())
    if parse_bool("multi_output", a["multi_output"]):
        return {"label": (data[0], math.prod(data[2:])) if data else ()}
    return {"label": data[:-1]}


def of_targets(a: Attributes, known: Shapes) -> Shapes:
    data = known.get("data", ())
    return {"label": data[:1] if data[1:] == (1,) else data}


def of_concat(a: Attributes, known: Shapes) -> Shapes:
    ranks = set(map(len, known.values()))
    if len(ranks) != 1:
        return {}
    joined = parse_int("dim", a["dim"]) % max(*ranks, 1)
    sizes = zip(*known.values(), strict=True)
    return dict.fromkeys(known, tuple(max(s) * (axis != joined) for axis, s in enumerate(sizes)))


def of_proposal(a: Attributes, known: Shapes) -> Shapes:
    if len(known.get("cls_prob", ())) != 4:
        return {}
    batch, channels, *image = known["cls_prob"]
    return {"bbox_pred": (batch, 2 * channels, *image), "im_info": (batch, 3)}


def all_alike(*names: str) -> Callable[[Attributes, Shapes], Shapes]:
    return lambda _, known: dict.fromkeys(names, next(iter(known.values()), ()))
