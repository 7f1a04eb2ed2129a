"""The little that a store has to know of the mails and batches that it keeps."""

from typing import Generic, Protocol, TypeVar

import msgspec

ID_BYTES = 8


class StoredMail(Protocol):
    @property
    def id(self) -> bytes: ...


class StoredBatch(Protocol):
    @property
    def id(self) -> bytes: ...

    @property
    def revision(self) -> int: ...

    @property
    def exemplars(self) -> tuple[bytes, ...]:
        """The ids of the mails that are read with it."""


M = TypeVar("M", bound=StoredMail)
B = TypeVar("B", bound=StoredBatch)


class Codec(Generic[M, B]):
    """Between MessagePack and the caller's own types."""

    def __init__(self, mail: type[M], batch: type[B]) -> None:
        self.pack = msgspec.msgpack.Encoder().encode
        self.unpack_mail = msgspec.msgpack.Decoder(mail).decode
        self.unpack_batch = msgspec.msgpack.Decoder(batch).decode
