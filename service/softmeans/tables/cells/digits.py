"""Reads digits eight letters at a time, since the end of a loop over them is mispredicted."""

from typing import TypeAlias

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from softmeans_algorithms.core.compiled import inlined

Octets: TypeAlias = NDArray[np.uint64]

MOST_DIGITS = 15
"""A float holds this many exactly. A longer whole number is a key, and stays text."""

# Unsigned positions spare every access a test for negative indices.
NONE, ONE, OCTET = np.uint64(0), np.uint64(1), np.uint64(8)

DIGITS_IN_64_BITS = 19

_POWERS_OF_TEN = 10 ** np.arange(DIGITS_IN_64_BITS + 1, dtype=np.uint64)
_FRACTION_BITS, _BIAS = np.uint64(52), np.uint64(1075)
_EACH_BYTE = np.uint64(0x0101010101010101)
ZEROS = _EACH_BYTE * np.uint64(ord("0"))


def octets_of(letters: NDArray[np.uint8]) -> Octets:
    """The eight letters that start at each position."""
    return np.ndarray(max(len(letters) - 7, 0), np.uint64, letters, strides=(1,))


@inlined
def non_digits(digits: np.uint64) -> np.uint64:
    """Of an octet less `ZEROS`, the high bit of each byte that is no digit."""
    return (digits + _EACH_BYTE * np.uint64(0x76) | digits) & _EACH_BYTE * np.uint64(0x80)


@inlined
def value_of(digits: np.uint64) -> np.uint64:
    """Of eight digits, the first in the lowest byte."""
    pairs = (digits * np.uint64(10) + (digits >> OCTET)) & np.uint64(0x00FF00FF00FF00FF)
    fours = (pairs * np.uint64(100) + (pairs >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
    return (fours * np.uint64(10_000) + (fours >> np.uint64(32))) & np.uint64(0xFFFFFFFF)


@inlined
def digit_run(octets: Octets, at: np.uint64, before: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The number `before` with the digits from `at` on appended, and where they stop.

    The last octet must hold no digit.
    """
    number, digits = before, octets[at] ^ ZEROS
    while not non_digits(digits):
        number, at = number * _POWERS_OF_TEN[OCTET] + value_of(digits), at + OCTET
        digits = octets[at] ^ ZEROS
    count = np.uint64(trailing_zeros(non_digits(digits))) // OCTET
    last = value_of(digits << OCTET << OCTET * (OCTET - ONE - count))
    return number * _POWERS_OF_TEN[count] + last, at + count


@inlined
def decimal(digits: int | np.uint64, places: np.uint64) -> float:
    """digits / 10^places. Up to `MOST_DIGITS` it is rounded once, and so exact (Clinger, 1990)."""
    return float(np.float64(digits) / np.float64(_POWERS_OF_TEN[places]))


@inlined
def long_decimal(digits: np.uint64, places: np.uint64) -> float:
    """The same, exactly, for more digits; or NaN in the rare cases that are left to a library.

    A first quotient, mantissa × 2^exponent, is a step or two off. The remainder of the division
    says how many, and it is so small that it can be found modulo 2^64.
    """
    bits = np.float64(decimal(digits, places)).view(np.uint64)
    fraction = bits & (ONE << _FRACTION_BITS) - ONE
    shift = _BIAS - (bits >> _FRACTION_BITS) - places
    # Steps change their size at a power of two.
    if shift > np.uint64(63) or (fraction + np.uint64(2)) << np.uint64(12) < np.uint64(5 << 12):
        return np.nan
    fives = _POWERS_OF_TEN[places] >> places
    remainder = np.int64((digits << shift) - (fraction | ONE << _FRACTION_BITS) * fives)
    steps = np.rint(remainder / np.int64(fives))  # An odd divisor leaves no tie.
    return float(np.int64(np.int64(bits) + np.int64(steps)).view(np.float64))
