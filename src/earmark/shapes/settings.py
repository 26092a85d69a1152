"""Settings. An argument wins over the environment, and the environment over the TOML file."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import Field, HttpUrl, JsonValue, SecretStr
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from earmark.errors import Invalid, validating
from earmark.shapes.fields import Id, Timezone

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"

BackendName = Literal["builtin", "mem0", "zep", "graphiti", "langmem"]
SecretKind = Literal["card", "cvv", "pin", "password", "code", "id"]


class Settings(BaseSettings):
    """Every setting. Each is also the environment variable `EARMARK_<NAME>`."""

    model_config = SettingsConfigDict(
        env_prefix="EARMARK_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    data: str = Field(default="earmark-data", min_length=1, repr=False)
    host: str = "127.0.0.1"
    port: int = Field(default=8765, ge=0, le=65535)
    workers: int = Field(default=1, ge=1, le=256)
    allow_remote: bool = False
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    max_streams: int = Field(default=1000, ge=1)
    max_requests_per_s: float = Field(default=1000, gt=0, allow_inf_nan=False)
    log_format: Literal["text", "json"] = "text"
    log_error_messages: bool = False
    otlp_endpoint: str | None = Field(default=None, pattern="^https?://")
    timezone: Timezone = "UTC"
    embedder: str = DEFAULT_EMBEDDER
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    runtime: Literal["onnx", "torch"] = "onnx"
    models: Path | None = None
    backend: BackendName = "builtin"
    backend_data: Path | None = None
    backend_url: str | None = None
    backend_api_key: SecretStr | None = None
    backend_config: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    backend_factory: str | None = None
    backend_sync_s: float = Field(default=60, ge=0, allow_inf_nan=False)
    backend_deletes_turns: bool = True
    cache_mb: int = Field(default=1024, ge=1)
    session_idle_s: float = Field(default=1800, gt=0)
    store_delivery: bool = True
    withheld_secrets: tuple[SecretKind, ...] = get_args(SecretKind)
    retention_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    withdrawn_days: float = Field(default=7, ge=0, allow_inf_nan=False)
    asr_model: str = Field(default="openai/whisper-tiny", min_length=1)
    asr_streams: int | None = Field(default=None, ge=1)
    vad: Literal["onnx", "torch"] = "onnx"
    speaker_model: Literal["auto", "builtin", "resemblyzer"] = "auto"
    hearing_heads: Path | None = None
    store_voiceprints: bool = False
    llm_base_url: str | None = None
    llm_model: str | None = None
    llm_api_key: SecretStr | None = None
    llm_timeout_s: float = Field(default=120, gt=0)
    llm_voice: str = Field(default="alloy", min_length=1)
    proxy_base_url: HttpUrl | None = Field(default=None, repr=False)
    proxy_api_key: SecretStr | None = None
    proxy_recall_ms: float = Field(default=1000, gt=0, le=5000)
    vapi_secret: SecretStr | None = Field(default=None, min_length=1)
    elevenlabs_secret: SecretStr | None = Field(default=None, min_length=1)
    webhook_tenant: Id | None = None

    @classmethod
    def load(cls, config: str | Path | None = None, **overrides: Any) -> Self:
        """Read the file and the environment. An override that is None counts as not given."""
        values = read_known(Path(config), cls.model_fields, "setting") if config is not None else {}
        try:
            values |= EnvSettingsSource(cls)()
        except SettingsError as error:
            hint = 'a list is written as JSON, such as ["a", "b"], and so is a table'
            raise Invalid(f"{error}; {hint}") from None
        values |= {name: value for name, value in overrides.items() if value is not None}
        with validating():
            return cls(**values)

    @property
    def transcribes(self) -> bool:
        return self.asr_model.lower() != "none"

    @property
    def serves_platforms(self) -> bool:
        return bool(self.proxy_base_url or self.vapi_secret or self.elevenlabs_secret)

    def without_llm(self) -> Self:
        """These settings, learning with the local extractor."""
        return self.model_copy(update={"llm_base_url": None, "llm_model": None})

    def with_scratch_backend(self, backend: BackendName) -> Self:
        """These settings on an embedded backend inside `data`, apart from any real one."""
        apart: dict[str, Any] = {"backend": backend, "backend_data": None, "backend_config": {}}
        apart |= dict.fromkeys(("backend_url", "backend_api_key", "backend_factory"))
        return self.model_copy(update=apart)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise Invalid(f"{path} is not valid TOML: {error}") from None


def read_known(path: Path, known: Collection[str], noun: str) -> dict[str, Any]:
    """Read a TOML file, and refuse any name that is not `known`."""
    values = read_toml(path)
    if unknown := sorted(values.keys() - known):
        raise Invalid(f"{path}: unknown {noun} {unknown[0]!r}; the {noun}s are {', '.join(known)}")
    return values
