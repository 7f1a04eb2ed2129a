"""Common blocks, as they are added and shown."""

from datetime import UTC, date, datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from mailflock.engine.ids import ID_BYTES, public_id
from mailflock.features.common_blocks.blocks import BlockState, CommonBlock, TypedKind
from mailflock.reading.blocks import Kind, kind_of
from mailflock.server.web.schemas.facts import moment


class WantedBlock(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: TypedKind = "text"
    text: str = Field(description="A paragraph, a subject tag or a link's domain.")


class BlockFacts(BaseModel):
    block_id: str
    kind: Kind
    state: BlockState
    text: str = Field(description="Its start, or a picture's file name. Empty if no text may be kept.")
    since: datetime
    last_seen: date
    by: str = Field(description="Who added or struck it.")

    @classmethod
    def of(cls, key: bytes, block: CommonBlock, stream: str) -> Self:
        return cls(
            block_id=public_id(stream, key.rjust(ID_BYTES, b"\0")),
            kind=kind_of(key),
            state=block.state,
            text=block.text,
            since=moment(block.since),
            last_seen=datetime.fromtimestamp(block.last_seen * 86400, UTC).date(),
            by=block.by,
        )
