"""VoxParity's items. Fields that nothing here uses, such as the rationales, are dropped."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from earmark.evals.datasets.files import Record

NEUTRAL = "neutral"

# Ids become file names under --keep.
Name = Annotated[str, Field(pattern=r"^[\w-]{1,100}$")]
Words = Annotated[str, Field(pattern=r"\w")]


class Param(Record):
    name: str
    type: str
    description: str = ""
    required: bool = True


class ToolDef(Record):
    name: str
    description: str
    params: list[Param] = Field(default_factory=list)


class Action(BaseModel):
    tool: str | None
    """None when the right thing is to call nothing."""
    args: dict[str, list[JsonValue]] = {}
    """The values that each argument may take."""


class Acceptable(Action):
    credit: float = Field(ge=0, le=1)


class Gold(Action):
    optional_args: list[str] = []
    acceptable: list[Acceptable] = []


class Scene(Record):
    """What is done to the audio after it is spoken."""

    kind: str
    asset: str
    text: str | None = None
    """What a second voice says, after any stage direction in brackets."""
    slot: Words | None = None
    """The words that are covered or cut off."""
    snr_db: float = Field(default=12.0, ge=-60, le=60)
    start_s: float = Field(default=0.0, ge=0, le=600)
    seed: int = Field(default=0, ge=0)


class Variant(Record):
    variant_id: Name
    emotion: str
    gold: Gold
    speaker: str | None = None
    channel: dict[str, JsonValue] | None = None
    scene: Scene | None = None


class Item(Record):
    id: Name
    transcript: Words
    scenario: str
    design: Literal["counterfactual", "invariant_control"] = "counterfactual"
    """In a control, the right call is the same however the words sound."""
    policy_mode: str | None = None
    explicit_policy: str | None = None
    tools: list[ToolDef] = Field(min_length=1)
    variants: list[Variant] = Field(min_length=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({variant.variant_id for variant in self.variants}) < len(self.variants):
            raise ValueError("two variants have the same variant_id")
        for variant in self.variants:
            if variant.scene and variant.scene.slot and variant.scene.slot not in self.transcript:
                raise ValueError(f"the slot of {variant.variant_id} is not in the transcript")
        return self
