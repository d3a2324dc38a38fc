"""What the routes of one server share."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from softmeans.api.bodies import JsonBodies
from softmeans.api.metrics import Metrics
from softmeans.api.pools import Pools
from softmeans.dispatch.startup import open_engine, warm_kernels
from softmeans.settings import Settings
from softmeans.tables import reading


class Node:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.engine = open_engine(settings, self.metrics.count_job)
        self.pools = Pools(settings)
        self.bodies = JsonBodies(settings)
        self.warm = threading.Event()
        self.closing = asyncio.Event()  # Set to send away the callers who are only waiting.

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run jobs. Compiling goes on behind, so that /healthz answers meanwhile."""
        await asyncio.to_thread(self.engine.start)
        threading.Thread(target=self._warm_up, name="warm-up", daemon=True).start()
        try:
            yield
        finally:
            await asyncio.to_thread(self.engine.stop)

    def _warm_up(self) -> None:
        warm_kernels()
        self.warm.set()
        reading.warm_up()  # Only imports, so readiness need not wait for it.
