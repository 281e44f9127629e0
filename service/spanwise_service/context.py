"""What the routes work with while the server runs."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request

from spanwise_service.datasets.catalogue import Catalogue
from spanwise_service.jobs.intake import Intake
from spanwise_service.jobs.queue import Queue
from spanwise_service.jobs.records import Records
from spanwise_service.settings import Settings
from spanwise_service.storage.opening import Stores
from spanwise_service.synchronous import Synchronous


class Service:
    def __init__(self, settings: Settings, stores: Stores, stopping: Callable[[], bool]) -> None:
        self.settings, self.stores, self.stopping = settings, stores, stopping
        self.synchronous = Synchronous(settings)
        self.records = Records(stores.database)
        self.datasets = Catalogue(stores)
        self.intake = Intake(settings, stores, Queue(stores.database), self.datasets)


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def owner_of(request: Request) -> str:
    owner: str = request.state.owner
    return owner


TheService = Annotated[Service, Depends(service_of)]
Owner = Annotated[str, Depends(owner_of)]
