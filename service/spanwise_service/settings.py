"""Every setting, each read from a `SPANWISE_*` variable."""

from functools import cached_property

import psutil
from pydantic import PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from spanwise.clustering.tree.builder import default_memory


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SPANWISE_", env_ignore_empty=True)

    api_keys: SecretStr = SecretStr("")
    allow_anonymous: bool = False
    threads: PositiveInt | None = None
    max_body_bytes: PositiveInt = 100_000_000
    max_reply_bytes: PositiveInt = 100_000_000
    max_memory_bytes: PositiveInt | None = None
    sync_seconds: PositiveFloat = 10
    sync_slots: PositiveInt = 32
    sync_workers: PositiveInt = 4

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, keys: SecretStr) -> SecretStr:
        _read_keys(keys)
        return keys

    @cached_property
    def owners_by_key(self) -> dict[str, str]:
        return _read_keys(self.api_keys)

    @cached_property
    def sync_memory(self) -> int:
        """The bytes that each synchronous computation may take, so that all of them fit at once."""
        share = psutil.virtual_memory().available // 2 // self.sync_workers
        return self.max_memory_bytes or min(default_memory(), share)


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
