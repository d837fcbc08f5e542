"""Cases for the ops of com.microsoft that carry a state from one call to the next."""

from collections.abc import Iterator

from casewriter import Case
from contrib import HEADS, SIZE, Inputs, case, normal, weight


def stateful() -> Iterator[Case]:
    def linear(b: int, s: int, p: int) -> Inputs:
        qkv = [normal(b, s, heads * SIZE) / 4 for heads in (HEADS, 2, 2)]
        return [*qkv, normal(b, 2, SIZE, SIZE), -abs(normal(b, s, 2)), abs(normal(b, s, 2)) / 3]

    yield case("LinearAttention", "", linear, "ys", q_num_heads=HEADS, kv_num_heads=2)
    yield case(
        "CausalConvWithState",
        "",
        lambda b, s, p: [normal(b, 6, s), weight(6, 1, 4), weight(6), normal(b, 6, 3)],
        "ys",
        activation="silu",
    )


def cases() -> Iterator[Case]:
    yield from stateful()
