"""An answer written in pieces is the same JSON as one written whole."""

import numpy as np
import pytest

from softmeans.api.answers import json_response
from softmeans.json_text import json_bytes

NUMBERS = np.arange(660_000.0)


@pytest.mark.parametrize(
    "large",
    [
        NUMBERS,
        NUMBERS.reshape(-1, 3),
        NUMBERS.reshape(3, -1, 2),
        NUMBERS.reshape(11, -1, 2),
        [None, *NUMBERS.reshape(-1, 6).tolist()],
        [NUMBERS.reshape(-1, 3).tolist()] * 2,
        {"lower": NUMBERS, "upper": NUMBERS},
    ],
    ids=range(7),
)
def test_pieces_are_small_and_add_up(large):
    document = {"before": [], "result": {"empty": {}, "large": large}, "after": None}
    pieces = list(json_response(document).chunks)
    assert b"".join(pieces) == json_bytes(document)
    assert max(map(len, pieces)) < 1_200_000
