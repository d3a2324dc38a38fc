"""Powers of lanes, so that no fuzzifier needs the scalar `pow`."""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from softmeans_algorithms.core.compiled import inlined
from softmeans_algorithms.core.lanes import (
    Lanes,
    exclusive_or,
    exponent_to_low_bits,
    fill,
    if_less,
    low_bits_to_exponent,
)

_LARGEST_WHOLE_EXPONENT = 256
_WHOLE = 2.0**52  # From here up, a float's low bits are a whole number.
_EXPONENT_BIAS = 1023.0
_SMALLEST_LOG = -1000.0


def _coefficients(series: Chebyshev) -> tuple[float, ...]:
    return tuple(series.convert(kind=Polynomial).coef[::-1].tolist())


# log2((1 + s) / (1 − s)) / s as a polynomial in s², for mantissas from √½ to √2; 2^f on ±½.
_LOG_SERIES = _coefficients(
    Chebyshev.interpolate(lambda z: 2 * np.arctanh(z**0.5) / z**0.5 / np.log(2), 5, [0, 0.0295])
)
_EXP_SERIES = _coefficients(Chebyshev.interpolate(np.exp2, 9, [-0.5, 0.5]))


@inlined
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    value = fill(coefficients[0])
    for index in range(1, len(coefficients)):
        value = value * x + coefficients[index]
    return value


@inlined
def log2(x: Lanes) -> Lanes:
    biased = exponent_to_low_bits(x * 2.0**0.5)
    nearest_power = low_bits_to_exponent(biased)
    s = (x - nearest_power) / (x + nearest_power)
    exponent = exclusive_or(biased, _WHOLE) - (_WHOLE + _EXPONENT_BIAS)
    return exponent + s * _polynomial(_LOG_SERIES, s * s)


@inlined
def exp2(x: Lanes) -> Lanes:
    biased = x + (_WHOLE + _EXPONENT_BIAS)
    fraction = x - (biased - (_WHOLE + _EXPONENT_BIAS))
    value = low_bits_to_exponent(biased) * _polynomial(_EXP_SERIES, fraction)
    return if_less(_SMALLEST_LOG, x, value, 0.0)


@inlined
def power(base: Lanes, exponent: float) -> Lanes:
    """base^exponent, to about 1e-13, for a base from 0 to 1 and a positive exponent."""
    whole = int(exponent + 0.5)
    # 1 / (m − 1) misses a whole number by rounding when m is 4/3, say.
    if whole > _LARGEST_WHOLE_EXPONENT or abs(exponent - whole) > 1e-12:
        return if_less(0.0, base, exp2(log2(base) * exponent), 0.0)
    value = base
    whole -= 1
    while whole:
        if whole & 1:
            value *= base
        base *= base
        whole >>= 1
    return value
