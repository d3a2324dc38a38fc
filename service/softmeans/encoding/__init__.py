"""From a Table to the points that a method fits or scores, and from its centers back."""

from softmeans.encoding.blanks import rows_to_keep
from softmeans.encoding.centers import (
    decode_centers,
    decode_value,
    encode_centers,
    encode_value,
    level_shares,
    unscaled,
)
from softmeans.encoding.choice import Pick, choose_columns
from softmeans.encoding.encoder import Encoded, apply_encoding, encode
from softmeans.encoding.fuzzy.encode import encode_fuzzy
from softmeans.encoding.fuzzy.matching import apply_fuzzy_encoding, fuzzy_positions
from softmeans.encoding.fuzzy.scales import is_worded
from softmeans.encoding.fuzzy.words import spelled_out

__all__ = [
    "Encoded",
    "Pick",
    "apply_encoding",
    "apply_fuzzy_encoding",
    "choose_columns",
    "decode_centers",
    "decode_value",
    "encode",
    "encode_centers",
    "encode_fuzzy",
    "encode_value",
    "fuzzy_positions",
    "is_worded",
    "level_shares",
    "rows_to_keep",
    "spelled_out",
    "unscaled",
]
