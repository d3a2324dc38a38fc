"""Validation of options, with pydantic's complaints reworded to name each field once."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from softmeans.errors import Fault, InvalidInputError

Model = TypeVar("Model", bound=BaseModel)
Location = tuple[str | int, ...]

_MOST_COMPLAINTS = 50
_LONGEST_NAME = 60
_EXPECTATION = "Input should be "
# As in scikit-learn, scikit-fuzzy, R's e1071, pandas and the literature.
_OTHER_NAMES = {
    "clusters": ("k", "c", "n", "n_clusters", "centers"),
    "fuzzifier": ("m", "fuzziness", "exponent"),
    "max_iterations": ("max_iter", "maxiter", "iter_max", "iterations"),
    "tolerance": ("tol", "error", "epsilon"),
    "seed": ("random_state",),
    "restarts": ("n_init", "nstart"),
    "initial_centers": ("init",),
    "id_column": ("id", "ids", "index", "index_col"),
    "weight_column": ("weight", "weights", "sample_weight"),
    "column_types": ("types", "dtype", "dtypes"),
    "exclude": ("drop", "ignore"),
    "data": ("x", "rows"),
    "separator": ("sep", "delimiter"),
}


def validated(model: type[Model], fields: Mapping[str, Any]) -> Model:
    """`fields` as a `model`, or InvalidInputError. The error never repeats a value."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        complaints = error.errors(include_url=False, include_input=False)[:_MOST_COMPLAINTS]
        located = [{**each, "loc": _without_union_tags(each, fields)} for each in complaints]
        raise invalid_fields(located, model) from None


def invalid_fields(
    complaints: Iterable[Mapping[str, Any]], model: type[BaseModel] | None = None
) -> InvalidInputError:
    """One error for pydantic's `complaints`. A misspelt field is matched against the model's."""
    by_field: dict[Location, list[Mapping[str, Any]]] = {}
    for complaint in complaints:
        by_field.setdefault(tuple(complaint["loc"]), []).append(complaint)
    # Every branch of a union complains. The one that got furthest is the one that was meant.
    passed = {location[:depth] for location in by_field for depth in range(1, len(location))}
    faults = [
        _fault(location, group, model)
        for location, group in by_field.items()
        if location not in passed
    ]
    return InvalidInputError("invalid_request", " ".join(each.detail for each in faults), faults)


def _without_union_tags(complaint: Mapping[str, Any], fields: Mapping[str, Any]) -> Location:
    """Keep the steps of a location that lead somewhere in the input."""
    value: Any = fields
    steps: list[str | int] = []
    for step in complaint["loc"]:
        in_object = isinstance(value, Mapping) and step in value
        if in_object or (isinstance(value, list) and step in range(len(value))):
            value = value[step]
            steps.append(step)
    if complaint["type"] == "missing":
        steps.append(complaint["loc"][-1])
    return tuple(steps)


def _fault(
    location: Location, complaints: Sequence[Mapping[str, Any]], model: type[BaseModel] | None
) -> Fault:
    steps = (
        f"[{step}]" if isinstance(step, int) else f".{step[:_LONGEST_NAME]}" for step in location
    )
    field = "".join(steps).removeprefix(".")
    kinds = {complaint["type"] for complaint in complaints}
    if "extra_forbidden" in kinds:
        meant = _meant(str(location[-1]), _fields_in(model, location[:-1]))
        advice = f"Did you mean `{meant}`?" if meant else "Remove it."
        return Fault(f"`{field}` is not a known field. {advice}", field)
    if "missing" in kinds:
        return Fault(f"`{field}` is required.", field)

    messages = list(dict.fromkeys(_plain(complaint) for complaint in complaints))
    if not field:
        return Fault(" ".join(f"{message[:1].upper()}{message[1:]}." for message in messages))
    if all(message.startswith(_EXPECTATION) for message in messages):
        choices = ", or ".join(message.removeprefix(_EXPECTATION) for message in messages)
        return Fault(f"`{field}` should be {choices}.", field)
    specific = [message for message in messages if not message.startswith(_EXPECTATION)]
    return Fault(f"`{field}`: {'; or '.join(specific)}.", field)


def _fields_in(annotation: Any, location: Location) -> list[str]:
    """The fields of whatever models the annotation allows at this location."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [name for each in get_args(annotation) for name in _fields_in(each, location)]
    fields = annotation.model_fields
    for depth, step in enumerate(location):
        if isinstance(step, str) and step in fields:
            return _fields_in(fields[step].annotation, location[depth + 1 :])
    return list(fields)


def _meant(name: str, known: list[str]) -> str | None:
    """The field that other tools call so, that starts so, or that is spelled most alike."""
    key = name[:_LONGEST_NAME].casefold()
    called = [field for field, others in _OTHER_NAMES.items() if key in others and field in known]
    begun = [field for field in known if field.startswith(f"{key}_")]
    return next(iter(called + begun + difflib.get_close_matches(key, known, 1, 0.7)), None)


def _plain(complaint: Mapping[str, Any]) -> str:
    """A complaint in the words of JSON rather than of Python."""
    if complaint["type"] in ("model_type", "model_attributes_type", "dict_type"):
        return _EXPECTATION + "an object"
    if complaint["type"] in ("list_type", "tuple_type"):
        return _EXPECTATION + "a list"
    message: str = complaint["msg"].removeprefix("Value error, ").removesuffix(".")
    message = message.replace("greater than or equal to", "at least")
    message = message.replace("less than or equal to", "at most")
    return message.replace(" after validation", "").partition(", unable to parse")[0]
