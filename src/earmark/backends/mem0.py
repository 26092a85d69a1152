"""Mem0: the open library, embedded or on the application's own stores, or the hosted service."""

import hashlib
import logging
import os
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx

from earmark.backends import setup
from earmark.backends.base import TIMEOUT_S, Copy, Entry
from earmark.backends.layout import entry_of, metadata_of, must_erase, shown
from earmark.backends.names import item_key, user_name
from earmark.backends.scrub import rewrite
from earmark.errors import EarmarkError, Invalid, Unavailable, validating
from earmark.language.embedder import Embedder
from earmark.records import Owner
from earmark.settings import Settings

_SECTIONS = ("vector_store", "embedder", "history_db_path")
_UNUSED_SECTIONS = ("llm", "reranker", "custom_instructions", "version")
# What Mem0 2.2's wrapper of each store does, by its source.
_FORTHRIGHT = {"qdrant", "faiss", "pgvector", "chroma"}  # Reads give all there is, or raise.
_UNLISTABLE = {
    "cassandra": "it applies the limit before the user's filter",
    "langchain": "it lists most stores as empty",
    "weaviate": "it lists memories without their metadata",
}
_FIRST_LISTING = 1000  # Then ten times as many: the stores' own limits are powers of ten.
_PAGE = 200  # The hosted service's largest.
_POLL_S = 0.5


class Mem0Backend:
    """Keeps each item as one memory of its user's, stored verbatim: Mem0's LLM is never called."""

    external = True

    def __init__(self, settings: Settings, embedder: Embedder) -> None:
        _check(settings)
        setup.require(settings, "mem0")
        os.environ.setdefault("MEM0_TELEMETRY", "False")  # Before a factory's module imports it.
        self._settings, self._embedder = settings, embedder
        self._factory = setup.factory(settings)
        theirs = self._factory or settings.backend_api_key or _section(settings, "vector_store")
        self._folder = None if theirs else setup.folder(settings)
        self.place = setup.place(settings, self._folder or _their_folder(settings))
        self._opened = ExitStack()
        self._open: _Library | _Hosted | None = None

    @property
    def client(self) -> Any:
        """Mem0's `Memory` or `MemoryClient`, opened on first use."""
        with self._using() as mem0:
            return mem0.client

    def put(self, owner: Owner, copies: Sequence[Copy]) -> Mapping[str, str]:
        with self._using() as mem0:
            return mem0.put(owner, list({copy.id: copy for copy in copies}.values()))

    def delete(self, owner: Owner, ids: Sequence[str]) -> None:
        with self._using() as mem0:
            mem0.delete(owner, ids)

    def entries(self, owner: Owner) -> Sequence[Entry]:
        with self._using() as mem0:
            return mem0.entries(_user(owner))

    def holds(self, owner: Owner, key: str) -> bool:
        with self._using() as mem0:
            fields = mem0.find(_user(owner), [key]).get(key)
        return fields is not None and fields.get("user_id") == _user(owner) and _live(fields)

    def remove(self, owner: Owner, keys: Sequence[str]) -> None:
        with self._using() as mem0:
            mem0.remove(_user(owner), keys)

    def close(self) -> None:
        self._open = None
        self._opened.close()

    @contextmanager
    def _using(self) -> Iterator["_Library | _Hosted"]:
        try:
            if self._open is None:
                with ExitStack() as opening:
                    self._open = self._connect(opening)
                    self._opened = opening.pop_all()
            yield self._open
        except EarmarkError:
            raise
        except Exception as error:
            if cause := _cause(error):
                raise Unavailable(f"Mem0 cannot be used: {cause}") from None
            raise

    def _connect(self, opening: ExitStack) -> "_Library | _Hosted":
        mem0, settings = _import_mem0(self._folder), self._settings
        if self._factory:
            client = self._factory()
        elif key := settings.backend_api_key:
            http = opening.enter_context(httpx.Client(timeout=TIMEOUT_S))  # Its own waits 300 s.
            client = mem0.MemoryClient(key.get_secret_value(), settings.backend_url, http)
        else:
            client = _memory(settings, self._folder, self._embedder, opening)
        if isinstance(client, mem0.MemoryClient):
            return _Hosted(client)
        if isinstance(client, mem0.Memory):
            return _Library(client)
        kind = type(client).__name__
        raise Invalid(f"backend_factory must return Mem0's Memory or MemoryClient, not {kind}")


class _Library:
    """A `Memory`, worked through its vector store, since `add` takes no id, time or batch."""

    def __init__(self, memory: Any) -> None:
        self.client, self._store = memory, memory.vector_store
        self._provider = memory.config.vector_store.provider
        _require_listing(self._provider)
        self._scrub_owed = True  # An earlier process may have died before its scrub.

    def put(self, owner: Owner, copies: Sequence[Copy]) -> dict[str, str]:
        user, keys = _user(owner), {copy.id: item_key(owner, copy.id) for copy in copies}
        new = {keys[copy.id]: copy for copy in copies}
        payloads = {key: _payload(user, copy) for key, copy in new.items()}
        held = self.find(user, payloads)
        due = [key for key in payloads if not _covers(held.get(key, {}), payloads[key])]
        texts = [payloads[key]["data"] for key in due]
        vectors = self.client.embedding_model.embed_batch(texts, "add") if due else []
        fresh = dict(zip(due, vectors, strict=True))
        self._erase_traces(user, [k for k in held if must_erase(_entry(k, held[k]), new[k])])
        with self._watched():
            for key in fresh.keys() & held.keys():  # On some stores `insert` would add a twin.
                self._store.update(vector_id=key, vector=fresh.pop(key), payload=payloads[key])
            if fresh:
                added = [payloads[key] for key in fresh]
                self._store.insert(vectors=list(fresh.values()), ids=list(fresh), payloads=added)
        self._scrub()
        return keys

    def delete(self, owner: Owner, ids: Sequence[str]) -> None:
        self.remove(_user(owner), [item_key(owner, item_id) for item_id in ids])

    def entries(self, user: str) -> list[Entry]:
        listed = self._listing(self._store, user)
        return [_entry(key, fields) for key, fields in listed.items() if _live(fields)]

    def find(self, user: str, keys: Collection[str]) -> dict[str, Any]:
        """The payloads of the keys that exist, whoever's they are."""
        found = {}
        for key in keys:
            with suppress(KeyError):  # How some stores say that it is not there.
                if row := self._store.get(vector_id=key):
                    found[key] = row.payload or {}
        if self._provider not in _FORTHRIGHT and len(found) < len(keys):
            # Their `get` also answers None when it fails.
            listed = self._listing(self._store, user)
            found |= {key: listed[key] for key in keys if key in listed}
        return found

    def remove(self, user: str, keys: Sequence[str]) -> None:
        held = self.find(user, set(keys))
        # One that is gone counts too: Mem0's own delete leaves its words in the history.
        own = {key for key in keys if key not in held or held[key].get("user_id") == user}
        self._erase_traces(user, own)
        with self._watched():
            for key in own & held.keys():
                self._store.delete(vector_id=key)
        self._scrub()

    def _listing(self, store: Any, user: str) -> dict[str, Any]:
        """Mem0 has no paging, so ask for more until there is room to spare."""
        limit, before = _FIRST_LISTING, -1
        while True:
            with self._watched():
                rows = store.list(filters={"user_id": user}, top_k=limit)
            rows = rows[0] if rows and isinstance(rows[0], list) else rows
            if len(rows) < limit:
                break
            limit, before = limit * 10, len(rows)
        if self._provider not in _FORTHRIGHT and len(rows) <= before:
            raise Unavailable(f"Mem0's {self._provider} store lists at most {before:,} memories")
        # Some stores match a user's name in any case.
        return {str(row.id): row.payload for row in rows if row.payload.get("user_id") == user}

    def _erase_traces(self, user: str, keys: Collection[str]) -> None:
        """Erase what Mem0 keeps beside these memories: entities, history and raw messages."""
        if not keys:
            return
        self._scrub_owed = True
        name = f"{self.client.collection_name}_entities"
        if self._provider != "qdrant" or self._store.client.collection_exists(name):
            entities = self.client.entity_store
            for entity, fields in self._listing(entities, user).items():
                linked = fields.get("linked_memory_ids") or []
                kept = [key for key in linked if key not in keys]
                with self._watched():
                    if linked and not kept:
                        entities.delete(vector_id=entity)
                    elif len(kept) < len(linked):
                        payload = fields | {"linked_memory_ids": kept}
                        entities.update(vector_id=entity, vector=None, payload=payload)
        # The user comes last in a scope, after any agent and run.
        scope = "&user_id=" + user.replace("%", "%25").replace("&", "%26").replace("=", "%3D")
        with self.client.db._lock, self.client.db.connection as history:
            history.executemany("DELETE FROM history WHERE memory_id = ?", [(k,) for k in keys])
            history.execute(
                "DELETE FROM messages WHERE substr('&' || session_scope, -length(?)) = ?",
                (scope, scope),
            )

    def _scrub(self) -> None:
        if not self._scrub_owed:
            return
        with self.client.db._lock:
            rewrite(self.client.db.connection)
        if self._provider == "qdrant" and (path := self._store.client.init_options.get("path")):
            for name in (self.client.collection_name, f"{self.client.collection_name}_entities"):
                if (file := Path(path, "collection", name, "storage.sqlite")).exists():
                    with closing(sqlite3.connect(file)) as connection:
                        rewrite(connection)
        self._scrub_owed = False

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """Raise the failures that many of Mem0's stores only log, with users' words in the line."""
        if self._provider == "qdrant":  # It raises, and warns of a missing keyword index.
            yield
            return
        log, thread = (
            logging.getLogger(f"mem0.vector_stores.{self._provider}"),
            threading.get_ident(),
        )
        level, levels = log.level, [logging.NOTSET]

        def divert(record: logging.LogRecord) -> bool:
            if ours := threading.get_ident() == thread:
                levels.append(record.levelno)
            return not ours

        log.addFilter(divert)
        log.setLevel(min(log.getEffectiveLevel(), logging.WARNING))
        try:
            yield
        finally:
            log.setLevel(level)
            log.removeFilter(divert)
        if max(levels) >= logging.WARNING:
            raise Unavailable(f"Mem0's {self._provider} store failed, or cut its answer short")


class _Hosted:
    """A `MemoryClient`. The service picks each key, so a copy is found by listing its user."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def put(self, owner: Owner, copies: Sequence[Copy]) -> dict[str, str]:
        user = _user(owner)
        held, keys = self._copies(user), {}
        for copy in copies:
            same = next((entry for entry in held[copy.id] if not must_erase(entry, copy)), None)
            if same is None:  # An update would keep the old words in the memory's history.
                answer = self.client.add(
                    shown(copy.text), user_id=user, metadata=metadata_of(copy), infer=False
                )
                added = answer.get("results") if isinstance(answer, dict) else answer
                if added and "id" in added[0]:
                    keys[copy.id] = added[0]["id"]
            else:
                keys[copy.id] = same.key
                if same.copy != copy:
                    self.client.update(same.key, metadata=metadata_of(copy))
            self._drop([entry.key for entry in held[copy.id] if entry is not same])
        # A delete could overtake an add that was only queued, so wait until it shows.
        deadline = time.monotonic() + TIMEOUT_S
        while queued := [copy for copy in copies if copy.id not in keys]:
            if time.monotonic() > deadline:
                raise Unavailable("Mem0 accepted some memories, and does not list them yet")
            time.sleep(_POLL_S)
            held = self._copies(user)
            keys |= {c.id: entry.key for c in queued for entry in held[c.id] if entry.copy == c}
        return keys

    def delete(self, owner: Owner, ids: Sequence[str]) -> None:
        held = self._copies(_user(owner))
        self._drop([entry.key for item_id in ids for entry in held[item_id]])

    def entries(self, user: str) -> list[Entry]:
        rows: dict[str, Any] = {}
        counts, number, more = set(), 0, True
        while more:
            number += 1
            page = self.client.get_all(filters={"user_id": user}, page=number, page_size=_PAGE)
            before = len(rows)
            rows |= {row["id"]: row for row in page["results"]}
            counts.add(page["count"])
            more = bool(page["next"]) and len(rows) > before
        # A delete between two pages moves a memory onto a page that has been read.
        if counts != {len(rows)}:
            raise Unavailable("Mem0's listing changed between pages, or was cut short")
        return [
            entry_of(key, row["memory"] or "", row.get("metadata") or {}, row.get("created_at"))
            for key, row in rows.items()
            if row.get("user_id", user) == user and _live(row)
        ]

    def find(self, user: str, keys: Collection[str]) -> dict[str, Any]:
        from mem0.exceptions import MemoryNotFoundError

        found = {}
        for key in keys:
            with suppress(MemoryNotFoundError):
                found[key] = self.client.get(key)
        return found

    def remove(self, user: str, keys: Sequence[str]) -> None:
        self._drop([key for key, row in self.find(user, keys).items() if row["user_id"] == user])

    def _copies(self, user: str) -> defaultdict[str, list[Entry]]:
        held = defaultdict(list)
        for entry in self.entries(user):
            if entry.copy:
                held[entry.copy.id].append(entry)
        return held

    def _drop(self, keys: Sequence[str]) -> None:
        from mem0.exceptions import MemoryNotFoundError

        for key in keys:
            with suppress(MemoryNotFoundError):
                self.client.delete(key)


def _user(owner: Owner) -> str:
    """Mem0 refuses whitespace in an id, and takes `*` for everyone."""
    return user_name(owner, lambda character: not (character.isspace() or character in "*\0"))


def _payload(user: str, copy: Copy) -> dict[str, str]:
    """The fields that `Memory.add` would write."""
    from mem0.utils.lemmatization import lemmatize_for_bm25

    text, at = shown(copy.text), copy.at.astimezone(UTC).isoformat()
    return {
        "user_id": user,
        "data": text,
        "hash": hashlib.md5(text.encode(), usedforsecurity=False).hexdigest(),
        "text_lemmatized": lemmatize_for_bm25(text),
        "role": copy.role,
        "created_at": at,
        "updated_at": at,
        **metadata_of(copy),
    }


def _entry(key: str, payload: Mapping[str, Any]) -> Entry:
    return entry_of(key, payload.get("data") or "", payload, payload.get("created_at"))


def _covers(held: Mapping[str, Any], payload: Mapping[str, str]) -> bool:
    return _live(held) and all(held.get(name) == value for name, value in payload.items())


def _live(fields: Mapping[str, Any]) -> bool:
    """Mem0's own readers leave out a memory once its expiration date has passed."""
    return str(fields.get("expiration_date") or "9999") >= datetime.now(UTC).date().isoformat()


def _cause(error: BaseException | None) -> str | None:
    """Name a known failure. Mem0's own messages can quote the request, so none is passed on."""
    while error is not None:
        status = getattr(getattr(error, "response", error), "status_code", None)
        if isinstance(status, int):
            known = {401: "the key was refused", 403: "the key was refused", 429: "rate limited"}
            return f"{known.get(status, 'the request failed')} (HTTP {status})"
        if isinstance(error, httpx.TimeoutException | TimeoutError):
            return "it did not answer in time"
        if isinstance(error, httpx.TransportError | ConnectionError):
            return "it is unreachable"
        if isinstance(error, sqlite3.OperationalError):
            return f"SQLite says: {error}"
        if isinstance(error, RuntimeError) and "already accessed by another" in str(error):
            return "its Qdrant folder is locked by another client; to share it, run a Qdrant server"
        if isinstance(error, ImportError):
            return f"its configuration needs a package that is missing: {error}"
        error = error.__cause__ or error.__context__
    return None


def _section(settings: Settings, name: str) -> dict[str, Any]:
    section = settings.backend_config.get(name, {})
    if not isinstance(section, dict) or not isinstance(section.get("config", {}), dict):
        raise Invalid(f"backend_config.{name} must be a table with a provider and a config table")
    return deepcopy(section)  # Mem0 writes its defaults into it.


def _check(settings: Settings) -> None:
    modes = ("backend_config", "backend_factory", "backend_api_key")
    if len(given := [mode for mode in modes if getattr(settings, mode)]) > 1:
        raise Invalid(f"{' and '.join(given)} each choose a Mem0; set only one")
    if url := settings.backend_url:
        if not settings.backend_api_key:
            raise Invalid("backend_url names a hosted Mem0, which also needs backend_api_key")
        if not url.startswith(("http://", "https://")):
            raise Invalid("backend_url must start with http:// or https://")
    if unknown := sorted(settings.backend_config.keys() - {*_SECTIONS, *_UNUSED_SECTIONS}):
        known = ", ".join(_SECTIONS + _UNUSED_SECTIONS)
        raise Invalid(f"backend_config: unknown key {unknown[0]!r}; Mem0's are {known}")
    _section(settings, "embedder")
    _require_listing(str(_section(settings, "vector_store").get("provider")))


def _require_listing(provider: str) -> None:
    if fault := _UNLISTABLE.get(provider):
        raise Invalid(f"Mem0 cannot list a user's memories from {provider}: {fault}")


def _their_folder(settings: Settings) -> Path | None:
    """Where a configured store keeps its files, so that a wiped one is known to be new."""
    path = _section(settings, "vector_store").get("config", {}).get("path")
    return setup.folder(settings.model_copy(update={"backend_data": Path(path)})) if path else None


def _import_mem0(home: Path | None) -> Any:
    """Mem0 reads its environment once, at import, and makes its home folder there and then."""
    moved = home is not None and "MEM0_DIR" not in os.environ
    if moved:
        os.environ["MEM0_DIR"] = str(home)
    try:
        import mem0
    finally:
        if moved:
            del os.environ["MEM0_DIR"]
    if os.environ.get("MEM0_TELEMETRY", "").lower() not in ("true", "1", "yes"):
        # The application may have imported it first.
        mem0.memory.main.MEM0_TELEMETRY = mem0.memory.telemetry.MEM0_TELEMETRY = False
        mem0.memory.telemetry.client_telemetry.close()
    return mem0


class _Embedding:
    """An `Embedder` in the shape that Mem0 calls."""

    def __init__(self, embedder: Embedder) -> None:
        self._embed: Callable[[Sequence[str]], Any] = embedder.embed

    def embed(self, text: str, memory_action: str | None = None) -> Any:
        return self.embed_batch([text])[0]

    def embed_batch(self, texts: Sequence[str], memory_action: str = "add") -> Any:
        return self._embed(texts).tolist()


def _memory(settings: Settings, folder: Path | None, embedder: Embedder, opening: ExitStack) -> Any:
    """Build a `Memory` from the settings, with Earmark's parts where they name none."""
    from mem0 import Memory
    from mem0.configs.base import MemoryConfig
    from mem0.utils.factory import EmbedderFactory

    store = _section(settings, "vector_store")
    if folder is None:
        # Their programs' history holds the words too, and by default it is here.
        history = Path(os.environ.get("MEM0_DIR") or Path.home() / ".mem0", "history.db")
        history = history if history.exists() else Path(":memory:")
    else:
        qdrant = folder if (folder / "meta.json").exists() else folder / "qdrant"
        store, history = {"config": {"path": str(qdrant)}}, folder / "history.db"
    # The constructor builds OpenAI clients, which want a key. Neither is ever called.
    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    with validating():
        config = MemoryConfig(
            vector_store=store,
            embedder=_section(settings, "embedder") or unused,
            llm=unused,
            history_db_path=settings.backend_config.get("history_db_path", str(history)),
        )
    embedding, size = _Embedding(embedder), embedder.dimensions
    if _section(settings, "embedder"):
        try:
            embedding = EmbedderFactory.create(
                config.embedder.provider, config.embedder.config, None
            )
        except Exception as error:  # noqa: BLE001  (each provider raises its own)
            raise Invalid(f"backend_config.embedder cannot be opened: {error}") from None
        size = len(embedding.embed("size", "search"))
        config.embedder = type(config.embedder)(**unused)
    options = config.vector_store.config
    if "embedding_model_dims" in type(options).model_fields.keys() - options.model_fields_set:
        options.embedding_model_dims = size
    _require_size(getattr(options, "embedding_model_dims", size), size)
    memory = Memory(config)
    memory.embedding_model = embedding
    opening.callback(memory.close)
    if config.vector_store.provider == "qdrant":
        opening.callback(memory.vector_store.client.close)
        _require_size(memory.vector_store.col_info().config.params.vectors.size, size)
    elif config.vector_store.provider == "faiss":
        _require_size(memory.vector_store.index.d, size)
    return memory


def _require_size(stored: int | None, made: int) -> None:
    if stored not in (None, made):
        raise Invalid(
            f"Mem0's store is for vectors of {stored} dimensions, and the embedder makes {made}; "
            "name the embedder that filled it in backend_config.embedder"
        )
