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
from softmeans.encoding.encoder import (
    Encoded,
    FuzzyEncoded,
    apply_encoding,
    apply_fuzzy_encoding,
    encode,
)
from softmeans.encoding.gathering import Blanks, rows_that_have, rows_to_keep
from softmeans.encoding.kinds import Pick
from softmeans.encoding.scaling import scaled, unit_sizes, unscaled
from softmeans.encoding.terms import is_worded, spelled_out

__all__ = [
    "Blanks",
    "Encoded",
    "FuzzyEncoded",
    "Pick",
    "apply_encoding",
    "apply_fuzzy_encoding",
    "choose_columns",
    "decode_centers",
    "decode_value",
    "encode",
    "encode_centers",
    "encode_level",
    "encode_value",
    "is_worded",
    "level_shares",
    "named_shares",
    "rows_that_have",
    "rows_to_keep",
    "scaled",
    "spelled_out",
    "unit_sizes",
    "unscaled",
]
