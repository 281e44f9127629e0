"""Every setting, each read from a `SPANWISE_*` variable."""

import re
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import DirectoryPath, Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from spanwise.methods import available_memory, default_memory


class Settings(BaseSettings):
    """docs/deployment.md says what each one means."""

    model_config = SettingsConfigDict(env_prefix="SPANWISE_", env_ignore_empty=True)

    api_keys: SecretStr = SecretStr("")
    allow_anonymous: bool = False
    data_dir: Path = Path("spanwise-data")
    database_url: SecretStr | None = None
    storage_url: str | None = None
    s3_key_id: SecretStr | None = None
    s3_secret_key: SecretStr | None = None
    secrets_dir: DirectoryPath | None = None
    run_jobs: bool = True
    job_workers: PositiveInt = 2
    job_retention_days: float = Field(30, ge=0, le=36_500)
    job_seconds: PositiveFloat = 86_400
    part_seconds: PositiveFloat = 5
    drain_seconds: float = Field(5, ge=0, le=3600)
    worker_timeout_seconds: float = Field(15, ge=3)
    max_queued_jobs: PositiveInt = 1000
    max_result_bytes: PositiveInt = 50_000_000_000
    max_stored_bytes: PositiveInt = 1_000_000_000_000
    max_objects: PositiveInt = 100_000_000
    max_features: PositiveInt = 100_000
    body_timeout_seconds: PositiveFloat = 60
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    threads: PositiveInt | None = None
    max_body_bytes: PositiveInt = 100_000_000
    max_upload_bytes: PositiveInt = 1_000_000_000
    max_job_upload_bytes: PositiveInt = 50_000_000_000
    max_unpacked_bytes: PositiveInt = 2_000_000_000
    max_reply_bytes: PositiveInt = 100_000_000
    max_memory_bytes: PositiveInt | None = None
    sync_seconds: PositiveFloat = 10
    slowness: PositiveFloat | None = None
    sync_slots: PositiveInt = 32
    sync_workers: PositiveInt = 4
    max_waiting: PositiveInt = 2000
    pool_seconds: PositiveFloat = 600
    keep_alive_seconds: PositiveInt = 75
    root_path: str = ""

    @field_validator("root_path")
    @classmethod
    def _check_root_path(cls, path: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9/_.~-]*", path):
            raise ValueError("it must be a path such as /spanwise, of letters, digits and _.~-")
        return "".join(f"/{part}" for part in path.split("/") if part)

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_any_case(cls, level: str) -> str:
        return level.lower()

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, keys: SecretStr) -> SecretStr:
        _read_keys(keys)
        return keys

    @field_validator("database_url")
    @classmethod
    def _check_database(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"postgres(ql)?(\+\w+)?://", url.get_secret_value()):
            raise ValueError("it must start with postgresql://; leave it unset for SQLite")
        return url

    @field_validator("storage_url")
    @classmethod
    def _check_storage(cls, url: str | None) -> str | None:
        if url and "://" in url and not url.startswith(("s3://", "file:///")):
            raise ValueError("it must be a folder, or s3://bucket/prefix")
        return url

    @cached_property
    def owners_by_key(self) -> dict[str, str]:
        """The owner of each API key."""
        return _read_keys(self.api_keys)

    @cached_property
    def has_several_owners(self) -> bool:
        """Whether places must be shared among owners."""
        return len(set(self.owners_by_key.values())) > 1

    @property
    def job_places(self) -> int:
        """One more than an owner may fill, if there can be another. Workers have no keys."""
        return self.job_workers + (self.has_several_owners or self.database_url is not None)

    @cached_property
    def job_memory(self) -> int:
        """The bytes that one job may use."""
        return self._share_of_memory(1 / 2 / self.job_places)

    @cached_property
    def sync_memory(self) -> int:
        """The bytes that one synchronous call may use."""
        return self._share_of_memory(3 / 8 / self.sync_workers)

    def seconds_here(self, estimate: float) -> float:
        """What work with this `estimate` is likely to take on this machine."""
        return estimate * (self.slowness or 1)

    def reading_memory(self) -> int:
        """For one body or upload. That is soon over, so it may have most of what is free now."""
        return self.max_memory_bytes or available_memory() * 3 // 4

    def _share_of_memory(self, share: float) -> int:
        """Every job and synchronous call must fit at once."""
        return self.max_memory_bytes or min(default_memory(), int(available_memory() * share))


def read_settings() -> Settings:
    """From the environment, and then from the files of the same names in any `secrets_dir`."""
    folder = Settings().secrets_dir
    return Settings(_secrets_dir=folder)


def _read_keys(keys: SecretStr) -> dict[str, str]:
    owners: dict[str, str] = {}
    text = keys.get_secret_value()
    for place, entry in enumerate(text.split(",") if text else [], start=1):
        owner, _, key = (part.strip() for part in entry.partition(":"))
        if not owner or not key:
            raise ValueError(f"entry {place} must be owner:key, with commas between entries")
        if owners.setdefault(key, owner) != owner:
            raise ValueError(f"entry {place} gives another owner's key to {owner}")
    return owners
