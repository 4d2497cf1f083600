"""Random bits that follow from their arguments alone, so that one draw never shifts the next."""

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.compile import inlined, kernel


@inlined
def random_bits(seed: int, place: int) -> int:
    """62 bits from SplitMix64, whose stream can be read at any place."""
    bits = np.uint64(seed) + np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(2)))


@inlined
def random_fraction(seed: int, place: int) -> float:
    """A uniform draw from 0 up to 1."""
    return (random_bits(seed, place) >> 9) / 2.0**53


@kernel
def rehash(keys: Ints, places: Ints) -> Ints:
    """A new key for each pair of a key and a place."""
    hashes = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        hashes[row] = random_bits(keys[row], places[row] + 1)
    return hashes


@kernel
def hash_rows(columns: Floats) -> Ints:
    """A hash of each row of a (columns, rows) table. All blanks are alike, and so are 0 and −0."""
    hashes = np.zeros(columns.shape[1], np.int64)
    for column in columns:
        for row, value in enumerate(column):
            bits = -1 if np.isnan(value) else np.float64(value + 0.0).view(np.int64)
            hashes[row] = random_bits(hashes[row] ^ bits, 1)
    return hashes
