"""A loopback stand-in for Zep, which answers in the SDK's own types and keeps its stated limits."""

import json
import threading
import time
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from zep_cloud import types

KEY = "stand-in"


class Refusal(Exception):
    """Its arguments are the status, the message and any headers."""


def need(condition, message, status=400):
    if not condition:
        raise Refusal(status, message, {})


def stamped(**fields):
    return {"uuid": str(uuid.uuid4()), "created_at": datetime.now(UTC).isoformat(), **fields}


def strict(shape, fields):
    need(fields.keys() <= shape.model_fields.keys(), "unsupported_filter")
    return shape.model_validate(fields)


def checked(metadata):
    need(len(metadata) <= 10, "too many metadata keys")
    need(all(isinstance(value, str | int | float) for value in metadata.values()), "not a scalar")
    return metadata


class ZepServer:
    def __init__(self):
        self.users, self.graphs, self.replies, self.deletes, self.requests = {}, {}, {}, [], []
        self.clock, self.delete_s = time.monotonic, 0.05
        self.per_minute, self.spent = None, []
        self.status = None  # Fail every request with this.
        self.empty_pages = False
        self.late = None  # A list: adds get no answer, and wait in it for `land`.
        self.lock = threading.RLock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.zep = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def state(self):
        with self.lock:
            self._finish_deletes()
            return json.dumps(self.graphs, ensure_ascii=False)

    def land(self):
        late, self.late = self.late, None
        for request in late:
            self.answer(*request)

    def answer(self, method, url, headers, body):
        need(url.path.startswith("/api/v4/"), None, 404)
        need(headers["Authorization"] == f"Api-Key {KEY}", "unauthorized", 401)
        path = url.path.split("/")[3:]
        self.requests.append((method, path[-1]))
        need(not self.status, f"could not handle {body}", self.status)
        self.spent = [at for at in self.spent if at > self.clock() - 60]
        if self.per_minute and len(self.spent) >= self.per_minute:
            wait = int(self.spent[0] + 60 - self.clock()) + 1
            raise Refusal(429, "rate limit", {"Retry-After": str(wait)})
        self.spent.append(self.clock())
        if self.late is not None and path[-1] == "episodes":
            self.late.append((method, url, headers, body))
            raise Refusal(504, None, {})
        self._finish_deletes()
        key = headers["Idempotency-Key"] or object()
        if key not in self.replies:
            self.replies[key] = body, self._route(method, path, dict(parse_qsl(url.query)), body)
        need(self.replies[key][0] == body, "idempotency key reused", 409)
        return self.replies[key][1]

    def _route(self, method, path, query, body):
        if path[0] == "users":
            name = body["user_id"]
            if path == ["users"]:
                need(len(name) <= 500, "user_id is too long")
                need(name not in self.users, "exists", 409)
                self.users[name] = stamped(user_id=name, graph_uuid=str(uuid.uuid4()))
                self.graphs[self.users[name]["graph_uuid"]] = {"episodes": {}, "edges": {}}
            need(name in self.users, "no such user", 404)
            return types.User(**self.users[name])
        need(path[1] in self.graphs, "no such graph", 404)
        graph = self.graphs[path[1]]
        match method, *path[2:]:
            case "POST", "episodes":
                return self._add(graph, body)
            case "POST", "search", "episodes":
                words = set(body["query"].lower().split())
                found = sorted(
                    graph["episodes"].values(),
                    key=lambda each: -len(words & set(each["content"].lower().split())),
                )
                return types.EpisodePage(items=found)
            case "POST", kind, "list":
                return self._list(graph, kind, query, body.get("filters") or {})
        kind, key = path[2:]
        need(key in graph[kind], "not found", 404)
        if method == "DELETE":
            self.deletes.append((self.clock() + self.delete_s, graph, kind, key))
            return types.AsyncResult(task=types.Task(**stamped(status="pending")))
        if method == "PATCH":
            graph[kind][key]["metadata"] = checked(graph[kind][key]["metadata"] | body["metadata"])
        return (types.Episode if kind == "episodes" else types.Edge)(**graph[kind][key])

    def _add(self, graph, body):
        text = body["data"]
        need(0 < len(text.strip()) <= 10_000 and "\0" not in text, f"bad data: {text}")
        episode = stamped(content=text.strip(), metadata=checked(body.get("metadata") or {}))
        episode["reference_time"] = body.get("reference_time") or episode["created_at"]
        graph["episodes"][episode["uuid"]] = episode
        if episode["metadata"]:  # Zep draws facts from all; tests add those of plain episodes.
            edge = stamped(fact=f"It is said that {text[:80]}", episode_uuids=[episode["uuid"]])
            graph["edges"][edge["uuid"]] = edge
        return types.AddEpisodeResult(episode=types.Episode(**episode))

    def _list(self, graph, kind, query, filters):
        size, cursor = int(query.get("page_size", 50)), query.get("cursor", "")
        need(size <= 100, "page_size is too large")
        page = types.EpisodePage if kind == "episodes" else types.EdgePage
        if self.empty_pages and not cursor.endswith("."):
            return page(items=[], next_cursor=cursor + ".")
        found = [each for key, each in sorted(graph[kind].items()) if key > cursor]
        if kind == "episodes":
            asked = strict(types.EpisodeListFilters, filters)
            keys = asked.mentioned_node_uuids
            for test in asked.metadata_filters.filters if asked.metadata_filters else ():
                need(test.operator == "in", "the stand-in has no other operator")
                found = [e for e in found if e["metadata"].get(test.property_name) in test.value]
        else:
            asked = strict(types.EdgeListFilters, filters)
            keys = asked.edge_uuids
            if asked.episode_uuids:
                found = [e for e in found if {*asked.episode_uuids} & {*e["episode_uuids"]}]
        need(len(keys or ()) <= 256, "too many UUIDs")
        found = [each for each in found if not keys or each["uuid"] in keys]
        return page(
            items=found[:size], next_cursor=found[size - 1]["uuid"] if found[size:] else None
        )

    def _finish_deletes(self):
        due = [each for each in self.deletes if each[0] <= self.clock()]
        self.deletes = [each for each in self.deletes if each not in due]
        for _, graph, kind, key in due:
            graph[kind].pop(key, None)
            for edge in [each for each in graph["edges"].values() if key in each["episode_uuids"]]:
                edge["episode_uuids"].remove(key)
                if not edge["episode_uuids"]:
                    del graph["edges"][edge["uuid"]]


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        zep, status, headers = self.server.zep, 200, {}
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        try:
            with zep.lock:
                reply = zep.answer(self.command, urlsplit(self.path), self.headers, body)
        except Refusal as refusal:
            status, message, headers = refusal.args
            reply = message and types.ApiError(error=types.ErrorBody(message=message))
        data = reply.model_dump_json(by_alias=True, exclude_none=True) if reply else "{}"
        self.send_response(status)
        for name, value in {"Content-Length": len(data.encode()), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data.encode())

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass
