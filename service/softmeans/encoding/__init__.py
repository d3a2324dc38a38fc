"""From a Table to the points that a method fits or scores, and from its centers back."""

from softmeans.encoding.centers import (
    decode_centers,
    decode_value,
    encode_centers,
    encode_level,
    encode_value,
    level_shares,
    named_shares,
)
from softmeans.encoding.choice import choose_columns
from softmeans.encoding.circles import arc_ends, as_polar, circles, from_polar
from softmeans.encoding.encoder import (
    Encoded,
    FuzzyEncoded,
    apply_encoding,
    apply_fuzzy_encoding,
    encode,
    precedent_of,
)
from softmeans.encoding.gathering import Blanks, read_weights, rows_that_have, rows_to_keep
from softmeans.encoding.picks import Pick
from softmeans.encoding.scaling import evened, scaled, unit_sizes, unscaled
from softmeans.encoding.terms import is_worded, spelled_out

__all__ = [
    "Blanks",
    "Encoded",
    "FuzzyEncoded",
    "Pick",
    "apply_encoding",
    "apply_fuzzy_encoding",
    "arc_ends",
    "as_polar",
    "choose_columns",
    "circles",
    "decode_centers",
    "decode_value",
    "encode",
    "encode_centers",
    "encode_level",
    "encode_value",
    "evened",
    "from_polar",
    "is_worded",
    "level_shares",
    "named_shares",
    "precedent_of",
    "read_weights",
    "rows_that_have",
    "rows_to_keep",
    "scaled",
    "spelled_out",
    "unit_sizes",
    "unscaled",
]
