"""Fuzzy c-means: its request, result and model."""

from typing import Literal

from service.schemas.fit import FuzzifiedRequest
from service.schemas.model import ModelDocument
from service.schemas.result import Result


class FcmRequest(FuzzifiedRequest):
    pass


class FcmResult(Result):
    pass


class FcmModel(ModelDocument):
    algorithm: Literal["fcm"]
