"""The algorithms that the service offers."""

import importlib
import pkgutil
import traceback
from typing import Any

from service import methods
from service.methods.base import Method

METHODS: dict[str, Method[Any, Any]] = {}
for _module in pkgutil.iter_modules(methods.__path__):
    if _module.name in ("fcm", "viewpoints", "linguistic", "spectral", "mixed"):
        try:
            _method = importlib.import_module(f"service.methods.{_module.name}").METHOD
        except Exception:
            traceback.print_exc()
        else:
            METHODS[_method.name] = _method
