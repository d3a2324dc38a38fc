"""The routes, a module for each resource. A function's name is its operation id."""

from service.api.routes import datasets, fits, health, jobs, predictions, results

# One flat list, since matching through included routers is slower.
ROUTES = [
    route
    for resource in (fits, predictions, jobs, results, datasets, health)
    for route in resource.router.routes
]
