"""Cases for the gates and hyper-connections of com.microsoft."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from casewriter import Case
from contrib import Inputs, Weight, case, computed, in_half_precision, normal, weight


def gated_adds() -> Iterator[Case]:
    yield case("GatedAdd", "", lambda b, s, p: [normal(b, s, 20), normal(b, s, 20), normal(b, s, 1)])
    one = case("GatedAdd", "projected", lambda b, s, p: [normal(s, 20), normal(s, 20), normal(s, 7), weight(7, 1)])
    yield computed(one, lambda x, y, gate, w: [x + y / (1 + np.exp(-gate @ w))])


def scaled_silus() -> Iterator[Case]:
    yield case("ScaledSiLU", "", lambda b, s, p: [normal(b, s, 20)], alpha=1.7)
    yield case("ScaledSiLU", "given", lambda b, s, p: [normal(b, s, 20), np.array(0.3 + p, np.float32)], alpha=1.7)


def gated_norms() -> Iterator[Case]:
    for activation in ("silu", "sigmoid"):
        yield case(
            "GatedRMSNorm",
            activation,
            lambda b, s, p: [normal(b, s, 24), weight(8), normal(b, s, 24)],
            activation=activation,
            epsilon=0.1,
        )


def engram_gates() -> Iterator[Case]:
    def inputs(scales: int, b: int, s: int, p: int) -> Inputs:
        return [
            normal(b, s, 3, 10),
            normal(b, s, 3, 10),
            normal(b, s, 10),
            *(Weight(normal(3, 10)) for _ in range(scales)),
        ]

    yield case("EngramGate", "", partial(inputs, 2))
    yield case("EngramGate", "normed", partial(inputs, 3), "yz", epsilon=0.1)


def hyper_connections() -> Iterator[Case]:
    def fed(shapes: Sequence[Sequence[int]], b: int, s: int, p: int) -> Inputs:
        return [normal(b, s, *shape) for shape in shapes]

    def scaled(streams: Sequence[int], scale: Sequence[int], b: int, s: int, p: int) -> Inputs:
        return [normal(b, s, *streams), weight(*scale) if scale else None]

    for streams in ((3, 10), (30,)):
        op = partial(case, num_branches=3 * (len(streams) == 1))
        for i, scale in enumerate(((), (10,), (30,), (3, 10))):
            yield op("BranchwiseRMSNorm", f"rank{len(streams)}_{i}", partial(scaled, streams, scale), epsilon=0.1)
        for i, mix in enumerate(((3,), (3, 1), (3, 10), (30,))[: 5 - len(streams)]):
            yield op(
                "HyperConnectionPreMix", f"rank{len(streams)}_{i}", partial(fed, [streams, mix]), reduction_scale=0.5
            )
            if i < 3:
                yield op(
                    "HyperConnectionPostMix",
                    f"rank{len(streams)}_{i}",
                    partial(fed, [streams, (10,), mix, (3, 3)][: 3 + (i != 1)]),
                )


def cases() -> Iterator[Case]:
    yield from gated_adds()
    yield from scaled_silus()
    yield from gated_norms()
    yield from engram_gates()
    yield from hyper_connections()
    yield in_half_precision(next(gated_adds()))
    yield in_half_precision(next(scaled_silus()))
    yield in_half_precision(next(gated_norms()))
    yield in_half_precision(next(engram_gates()))
    yield in_half_precision(next(hyper_connections()))
