"""The base of every part of a recipe."""

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    """Settings that refuse a misspelt key."""

    model_config = ConfigDict(extra="forbid", frozen=True)
