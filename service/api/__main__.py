"""Prints the OpenAPI description."""

import json

from service.app import create_app
from service.settings import Settings

print(json.dumps(create_app(Settings()).openapi(), indent=2))
