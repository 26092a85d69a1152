"""The MCP tools. The user comes with the HTTP request, so the model can never pick one."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.types import Receive, Scope, Send

from earmark import __version__
from earmark.engine.engine import Engine
from earmark.errors import EarmarkError, NotFound, validating
from earmark.language.tokens import quotable
from earmark.server.service import Service
from earmark.shapes.fence import fenced
from earmark.shapes.fields import MAX_PAGE, Id, Text, not_blank
from earmark.shapes.models import Turn
from earmark.shapes.requests import ForgetRequest, RecallRequest, TurnsRequest
from earmark.stream.pools import run_on

_NAMING_CHARS = 48


@dataclass(frozen=True, slots=True)
class Asker:
    """Whose memory a request is for."""

    tenant: str
    user_id: str
    session_id: str | None
    by: str
    """For the audit log."""


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Remember(_Arguments):
    text: Annotated[Text, AfterValidator(not_blank)] = Field(
        description='One statement in the user\'s own words, such as "I am allergic to nuts."'
    )


class _Recall(_Arguments):
    text: Text | None = Field(
        default=None, description="What the user said or asked. Leave out for who the user is."
    )


class _Forget(_Arguments):
    ids: list[Id] = Field(
        min_length=1,
        max_length=MAX_PAGE,
        description="Of the ids that `recall` gave, only those of what is to be forgotten.",
    )


def _remember(engine: Engine, asker: Asker, given: _Remember) -> types.CallToolResult:
    session_id = asker.session_id or f"mcp-{datetime.now(UTC).date()}"
    turns = [Turn(text=given.text)]
    request = TurnsRequest(user_id=asker.user_id, session_id=session_id, turns=turns)
    [receipt] = engine.remember(asker.tenant, request)
    return _result("Remembered.", {"session_id": session_id, "turn_id": receipt.turn_id})


def _recall(engine: Engine, asker: Asker, given: _Recall) -> types.CallToolResult:
    request = RecallRequest(user_id=asker.user_id, session_id=asker.session_id, text=given.text)
    recall = engine.recall(asker.tenant, request)
    items = recall.items()
    # Items may share a line of the context, so their order alone would not tell the ids apart.
    named = [f'{item.id}: "{quotable(item.text[:_NAMING_CHARS])}"' for item in items]
    heading = ["Ids, each with its item's first words:"] if items else []
    block = fenced("\n".join([recall.context, *heading, *named]))
    # Some clients show the model this instead of the text, so it has no unfenced words either.
    data: dict[str, Any] = {"context": block, "ids": [item.id for item in items]}
    data |= {"style": recall.style, "confidence": recall.confidence, "partial": recall.partial}
    return _result(block, data)


def _forget(engine: Engine, asker: Asker, given: _Forget) -> types.CallToolResult:
    result = engine.control.forget(
        asker.tenant, ForgetRequest(user_id=asker.user_id, ids=given.ids), f"{asker.by} over MCP"
    )
    data = result.model_dump(mode="json", exclude={"reopened"})  # A model gets no unfenced words.
    return _result(f"Items forgotten: {result.forgotten}.", data)


@dataclass(frozen=True, slots=True)
class _Tool:
    description: str
    arguments: type[_Arguments]
    run: Callable[[Engine, Asker, Any], types.CallToolResult]
    pool: str
    read_only: bool = False
    destructive: bool = False


_TOOLS = {
    "remember": _Tool(
        "Store something that the user said, for later conversations.",
        _Remember,
        _remember,
        "writes",
    ),
    "recall": _Tool(
        "Find what is remembered of this user that bears on a text: past statements, "
        "preferences and feelings. It also gives their name, their constraints and what is due.",
        _Recall,
        _recall,
        "recalls",
        read_only=True,
    ),
    "forget": _Tool(
        "Erase memories for good, with the statements that they came from. "
        "Use it only when the user asks for that.",
        _Forget,
        _forget,
        "waits",
        destructive=True,
    ),
}


async def serve(service: Service, asker: Asker, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer one HTTP request. Nothing is kept between two, so any server can take the next."""
    server = Server(
        "earmark",
        version=__version__,
        on_list_tools=_list_tools,
        on_call_tool=partial(_call_tool, service, asker),
    )
    manager = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
    async with manager.run():
        await manager.handle_request(scope, receive, send)


async def _list_tools(
    _context: ServerRequestContext[Any], _page: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=tool.arguments.model_json_schema() | {"title": name},
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.read_only, destructive_hint=tool.destructive
                ),
            )
            for name, tool in _TOOLS.items()
        ]
    )


async def _call_tool(
    service: Service,
    asker: Asker,
    _context: ServerRequestContext[Any],
    call: types.CallToolRequestParams,
) -> types.CallToolResult:
    try:
        if (tool := _TOOLS.get(call.name)) is None:
            raise NotFound(f"the tools are {', '.join(_TOOLS)}")
        with validating():
            given = tool.arguments.model_validate(call.arguments or {})
        work = partial(tool.run, service.engine, asker, given)
        return await run_on(getattr(service.pools, tool.pool), work)
    except EarmarkError as error:
        said = types.TextContent(type="text", text=f"{error.code}: {error}")
        return types.CallToolResult(content=[said], is_error=True)


def _result(text: str, data: dict[str, Any]) -> types.CallToolResult:
    content = types.TextContent(type="text", text=text)
    return types.CallToolResult(content=[content], structured_content=data)
