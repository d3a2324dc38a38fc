"""The routes, a module for each resource. A function's name is its operation id."""

from fastapi import APIRouter

from service.api.routes import datasets, fits, health, jobs, predictions, results

router = APIRouter(generate_unique_id_function=lambda route: route.name)
for _resource in (fits, predictions, jobs, results, datasets, health):
    router.include_router(_resource.router)
