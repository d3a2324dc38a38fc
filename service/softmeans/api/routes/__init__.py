"""The routes, a module for each resource. A function's name is its operation id."""

from softmeans.api.routes import datasets, fits, health, jobs, page, predictions, results

ROUTERS = [each.router for each in (fits, predictions, jobs, results, datasets, health, page)]
