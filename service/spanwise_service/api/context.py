"""What the routes work with while the server runs."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request

from spanwise_service.api.calls import Call, Capacity
from spanwise_service.jobs.intake import Intake
from spanwise_service.jobs.job_records import Record, Records
from spanwise_service.jobs.queue import Queue
from spanwise_service.jobs.watching import Watcher
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.job_schemas import Job
from spanwise_service.storage.catalogue import Catalogue
from spanwise_service.storage.opening import Stores


class Service:
    """A running server's parts. `stopping` says whether it has been told to stop."""

    def __init__(self, settings: Settings, stores: Stores, stopping: Callable[[], bool]) -> None:
        self.settings, self.stores = settings, stores
        self.started = asyncio.Event()
        """Set once the kernels are loaded. The port opens before that."""
        self.is_draining = False
        """Set once it has been told to stop, though it may serve on for a moment."""
        self.capacity = Capacity(settings)
        self.records = Records(stores.database)
        self.watcher = Watcher(self.records, stopping)
        self.datasets = Catalogue(stores)
        self.intake = Intake(settings, stores, Queue(stores.database), self.datasets)

    def job(self, record: Record) -> Job:
        """A job's record, as its owner sees it."""
        return Job.of(record, self.settings.root_path)


async def service_at_once(request: Request) -> Service:
    """The server that received the `request`, though it may still be starting."""
    service: Service = request.app.state.service
    return service


async def service_of(request: Request) -> Service:
    """The server that received the `request`, once it has started."""
    service = await service_at_once(request)
    await service.started.wait()
    return service


async def owner_of(request: Request) -> str:
    """The owner whose key the `request` has."""
    owner: str = request.state.owner
    return owner


async def begin_call(request: Request) -> Call:
    """With a slot, or else a 429."""
    service = await service_of(request)
    call = Call(request, service.settings, service.capacity)
    await call.take_slot()
    return call


TheCall = Annotated[Call, Depends(begin_call)]
TheService = Annotated[Service, Depends(service_of)]
ServiceAtOnce = Annotated[Service, Depends(service_at_once)]
Owner = Annotated[str, Depends(owner_of)]
