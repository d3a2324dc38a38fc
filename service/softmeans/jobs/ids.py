"""The ids of jobs, datasets and nodes. They sort by age and cannot be guessed."""

import os
import re
import time

_SHAPE = re.compile(r"[0-9a-f]{32}")


def new_id() -> str:
    return first_id_at(time.time()) + os.urandom(9).hex()


def first_id_at(moment: float) -> str:
    """A text that sorts after every id made before `moment`, and before the others."""
    return f"{max(0, int(moment * 1e6)):014x}"


def is_id(text: str) -> bool:
    return _SHAPE.fullmatch(text) is not None
