"""Fit the polynomials with which internal/ir/point expands its functions. Needs numpy and mpmath.

python scripts/fit_functions.py | gofmt > internal/ir/point/coefficients.go
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import mpmath  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[Array], Array]

erf: Function = np.vectorize(math.erf)


def single(x: Array) -> Array:
    return x.astype(np.float32).astype(np.float64)


def nodes(low: float, high: float) -> Array:
    """Return Chebyshev nodes, which crowd where a fit strays most."""
    angles = (np.arange(1000) + 0.5) * np.pi / 1000
    return (low + high) / 2 + (high - low) / 2 * np.cos(angles)


def minimax(columns: Array, target: Array, damping: Function) -> Array:
    """Minimise the worst of (columns @ c - target) / damping(c) over float32 values c.

    This is Lawson's reweighted least squares. Coefficients are rounded one at a time, so that
    the later ones make up for the rounding of the earlier.
    """
    c = np.zeros(columns.shape[1])
    weights = np.ones(len(target))
    for fixed in range(len(c)):
        for _ in range(300):
            rows = np.sqrt(weights) / damping(c)
            free = columns[:, fixed:] * rows[:, None]
            rest = (target - columns[:, :fixed] @ c[:fixed]) * rows
            norms = np.linalg.norm(free, axis=0)
            c[fixed:] = np.linalg.lstsq(free / norms, rest)[0] / norms
            weights *= np.sqrt(np.abs((columns @ c - target) / damping(c))) + 1e-12
            weights /= weights.max()
        c[fixed] = single(c)[fixed]
    return c


def series(f: Function, x: Array, head: Array, powers: Iterable[int]) -> Array:
    """Fit f(x) as head plus the given powers of x, to the least relative error."""
    y = f(x)
    return minimax(np.stack([x**n for n in powers], 1), y - head, lambda _: y)


def odd_ratio(f: Function, slope: float, end: float, terms: int) -> tuple[Array, Array]:
    """Fit f(x) as x p(x^2) / q(x^2) up to end, where p(0) is slope and q(0) is 1."""
    x = nodes(0, end)
    y = f(x) / x
    powers = np.stack([x ** (2 * n) for n in range(1, terms + 1)], 1)
    columns = np.stack([powers, -y[:, None] * powers], 2).reshape(len(x), -1)
    slope = float(np.float32(slope))
    c = minimax(columns, y - slope, lambda c: y * (1 + powers @ c[1::2]))
    return np.append(slope, c[0::2]), np.append(1, c[1::2])


def saturation(p: Array, q: Array, start: float) -> float:
    """Return the first float32 at which an odd ratio, evaluated in float32, is 1."""
    first, last = np.array([start, 2 * start], np.float32).view(np.int32)
    x = np.arange(first, last, dtype=np.int32).view(np.float32).astype(np.float64)
    square = single(x * x)

    def horner(c: Array) -> Array:
        total = np.zeros_like(x)
        for coefficient in c[::-1]:
            total = single(total * square + coefficient)
        return total

    return float(x[np.argmax(single(single(x * horner(p)) / horner(q)) >= 1)])


def declare(name: str, c: Array, meaning: str) -> None:
    print(f"\n// {meaning}")
    print(f"var {name} = []float64{{{', '.join(str(np.float32(v)) for v in c)}}}")


def declare_ratio(name: str, f: Function, slope: float, end: float, terms: int) -> None:
    p, q = odd_ratio(f, slope, end, terms)
    declare(f"{name}Above", p, f"{name}(x) = x p(x²) / q(x²): this is p,")
    declare(f"{name}Below", q, "this is q,")
    print("\n// and this is where their ratio first rounds to 1.")
    print(f"const {name}Limit = {np.float32(saturation(p, q, 0.75 * end))!s}")


def declare_double(name: str, f: Callable[[Any], Any], ends: list[float], terms: int, meaning: str) -> None:
    """Interpolate f at Chebyshev nodes, which is within a bit of the best fit."""
    c = mpmath.chebyfit(f, ends, terms)[::-1]
    print(f"\n// {meaning}")
    print(f"var {name}64 = []float64{{")
    for row in range(0, terms, 4):
        print("".join(f"{float(v)!r}, " for v in c[row : row + 4]))
    print("}")


def declare_doubles() -> None:
    def odd(f: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda square: (f(mpmath.sqrt(square)) / mpmath.sqrt(square) - 1) / square

    def scaled_erfc(u: Any) -> Any:
        x = 1 / (u + 0.25) - 2
        return mpmath.erfc(x) * mpmath.exp(x * x)

    print("\n// Those for float64 follow. Where no more is said, they are as their namesakes above.")
    declare_double("expm1Series", lambda x: (mpmath.expm1(x) - x) / x**2, [-0.347, 0.348], 11, "For expm1.")
    declare_double("atanhSeries", odd(lambda x: 2 * mpmath.atanh(x / 2)), [0, 0.3432**2], 8, "For atanh.")
    declare_double("sinSeries", odd(mpmath.sin), [0, 0.64], 7, "For sin, where |x| <= 0.8.")
    declare_double("cosSeries", lambda s: mpmath.cos(mpmath.sqrt(s)), [0, 0.64], 8, "For cos, where |x| <= 0.8.")
    declare_double("atanSeries", odd(mpmath.atan), [0, 1], 21, "For atan.")
    declare_double(
        "erfSeries",
        lambda s: mpmath.erf(mpmath.sqrt(s)) / mpmath.sqrt(s) - 1,
        [0, 1],
        13,
        "erf(x) = x + x p(x²) for |x| <= 1.",
    )
    declare_double(
        "erfcSeries", scaled_erfc, [-0.125, 1 / 12], 15, "erfc(x) = exp(-x²) p(1/(x+2) - 1/4) for 1 <= x <= 6."
    )

    with mpmath.workprec(1300):
        bits = int(2 ** (23 * 52) * 2 / mpmath.pi)
    digits = [bits >> 52 * place & (1 << 52) - 1 for place in reversed(range(23))]
    print("\n// The digits of 2/π after the point, in base 2^52.")
    print("var quarterDigits = []float64{")
    for row in range(0, len(digits), 6):
        print("".join(f"{digit:#015x}, " for digit in digits[row : row + 6]))
    print("}")


def main() -> None:
    print("// Code generated by scripts/fit_functions.py. DO NOT EDIT.\n\npackage point")

    x = nodes(-0.694, 0.694)
    c = series(np.exp, x, 1 + x, range(2, 8))
    declare("expSeries", np.append([1, 1], c), "exp(x) = p(x) for |x| <= log 2.")
    x = nodes(-0.347, 0.347)
    c = series(np.expm1, x, x, range(2, 7))
    declare("expm1Series", c, "expm1(x) = x + x² p(x) for |x| <= log √2.")
    x = nodes(0.5**0.5 - 1, 2**0.5 - 1)
    c = series(np.log1p, x, x, range(2, 10))
    declare("log1pSeries", c, "log1p(x) = x + x² p(x) for √½ <= 1+x <= √2.")
    x = nodes(0, 0.1716)
    c = series(lambda x: 2 * np.arctanh(x / 2), 2 * x, 2 * x, range(3, 11, 2))
    declare("atanhSeries", c, "2 atanh(x/2) = x + x³ p(x²) for |x| <= 0.3432.")

    x = nodes(0, 1)
    c = series(np.sin, x, x, range(3, 11, 2))
    declare("sinSeries", c, "sin(x) = x + x³ p(x²) for |x| <= 1.")
    c = series(np.cos, x, np.ones_like(x), range(2, 10, 2))
    declare("cosSeries", np.append(1, c), "cos(x) = p(x²) for |x| <= 1.")
    c = series(np.arctan, x, x, range(3, 19, 2))
    declare("atanSeries", c, "atan(x) = x + x³ p(x²) for |x| <= 1.")

    declare_ratio("tanh", np.tanh, 1, 8.1, 4)
    declare_ratio("erf", erf, 2 / math.sqrt(math.pi), 3.8, 5)

    with mpmath.workprec(300):
        bits = int(2 ** (7 * 32 - 23) / (2 * mpmath.pi))
    words = ", ".join(f"{word:#010x}" for word in np.frombuffer(bits.to_bytes(28), ">u4"))
    print("\n// The bits after the binary point of 2^-23 / 2π.")
    print(f"var turnBits = []uint32{{{words}}}")

    with mpmath.workprec(300):
        declare_doubles()


if __name__ == "__main__":
    main()
