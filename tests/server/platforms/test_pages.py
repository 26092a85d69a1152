"""The settings that the manual gives to copy are ones that the makers' types know."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.extras

PAGES = Path(__file__).parents[3] / "docs/integrations"


def unknown_fields(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [name for part in parts for name in unknown_fields(part)]
    known = [getattr(value, name) for name in getattr(type(value), "model_fields", ())]
    return [*(getattr(value, "model_extra", None) or ()), *(unknown_fields(known) if known else ())]


@pytest.mark.parametrize(
    ("page", "module", "name"),
    [
        ("vapi", "vapi.types", "CreateAssistantDto"),
        ("elevenlabs", "elevenlabs", "PromptAgentApiModelInput"),
        ("deepgram", "deepgram.agent.v1.types", "AgentV1SettingsAgentContext"),
    ],
)
def test_the_settings_on_a_page_are_valid(page, module, name):
    shape = getattr(pytest.importorskip(module, reason=f"{page}'s SDK is not installed"), name)
    text = re.search(r"```json\n(.*?)```", (PAGES / f"{page}.md").read_text(), re.DOTALL)[1]
    settings = shape.model_validate(json.loads(text if text[0] == "{" else f"{{{text}}}"))
    assert unknown_fields(settings) == []
