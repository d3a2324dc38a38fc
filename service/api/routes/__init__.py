"""The routes, a module for each resource. A function's name is its operation id."""

from service.api.routes import datasets, fits, health, jobs, predictions, results

ROUTERS = (
    fits.router,
    predictions.router,
    jobs.router,
    results.router,
    datasets.router,
    health.router,
)
