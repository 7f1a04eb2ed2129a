"""Numbers, times and sizes, as people write them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, GetCoreSchemaHandler, PlainSerializer, PlainValidator

_DAY = 86400
_AMOUNT = r"[0-9]*\.?[0-9]+"
_TERM = re.compile(rf"({_AMOUNT})\s*([A-Za-z]+)\s*")
# Far more than any value needs. The API takes times too, and a longer number could overflow.
_MAX_CHARS = 40


@dataclass(frozen=True)
class Quantity:
    """Reads an amount with its unit, and keeps it from `least` to `most`.

    A number without a unit is taken only from `bare_from` to `bare_to`, where no other unit can be meant.
    """

    least: str
    most: str
    bare_from: float = 0
    bare_to: float = math.inf

    UNITS: ClassVar[Mapping[str, Fraction | int]]
    """Each unit's spellings, with spaces between them. Messages use the first."""
    ADVICE: ClassVar[str]

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        reading = PlainValidator(self.read, json_schema_input_type=str | float)
        # It is written with its unit, so that what one process dumps, another can read.
        return handler(Annotated[source, reading, PlainSerializer(self.written)])

    def read(self, value: object) -> float:
        text = str(value).strip()[: _MAX_CHARS + 1]
        if len(text) > _MAX_CHARS:
            raise ValueError(f"it is too long; {self.ADVICE}")
        if not re.fullmatch(_AMOUNT, text):
            amount = self._amount(text)
        elif not self.bare_from <= (amount := Fraction(text)) <= self.bare_to:
            raise ValueError(f"{text} needs its unit; {self.ADVICE}")
        if not self._amount(self.least) <= amount <= self._amount(self.most):
            raise ValueError(
                f"it must be from {self.least} to {self.most}, not {self.written(amount)}; {self.ADVICE}"
            )
        return self._rounded(amount)

    def written(self, amount: float | Fraction) -> str:
        """Returns the amount in the largest unit that leaves it whole."""
        exact = Fraction(str(amount))
        units = sorted((size, names.split()[0]) for names, size in self.UNITS.items())
        size, name = max((each for each in units if exact % each[0] == 0), default=units[0])
        return f"{float(exact / size):.15g}{name}"

    def _amount(self, text: str) -> Fraction:
        if not re.fullmatch(f"(?>{_TERM.pattern})++", text):
            raise ValueError(f"{text!r} is not a number with a unit; {self.ADVICE}")
        return sum((Fraction(number) * self._unit(name) for number, name in _TERM.findall(text)), Fraction())

    def _unit(self, name: str) -> Fraction | int:
        for names, size in self.UNITS.items():
            if name.lower() in names.lower().split():
                return size
        raise ValueError(f"{name!r} is not a unit; {self.ADVICE}")

    def _rounded(self, amount: Fraction) -> float:
        return float(amount)


@dataclass(frozen=True)
class Time(Quantity):
    """Gives seconds. Below an hour, a bare number may well be meant as days, hours or minutes."""

    most: str = "3650d"
    bare_from: float = 3600

    UNITS: ClassVar = {
        "ms msec millisecond milliseconds": Fraction(1, 1000),
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": _DAY,
        "w week weeks": 7 * _DAY,
    }
    ADVICE: ClassVar = 'write a time as "500ms", "30s", "10m" (minutes), "12h", "7d" or "2w"'

    def _unit(self, name: str) -> Fraction | int:
        if name == "M":
            raise ValueError('M could be minutes or months; write minutes as "6m", and months as "180d"')
        return super()._unit(name)


@dataclass(frozen=True)
class Size(Quantity):
    """Gives bytes. A small bare number may well be meant as kilobytes or megabytes."""

    least: str = "1KB"
    most: str = "1024GB"
    bare_from: float = 2**16

    UNITS: ClassVar = {"B byte bytes": 1, "KB K KiB": 2**10, "MB M MiB": 2**20, "GB G GiB": 2**30}
    ADVICE: ClassVar = 'write a size as "500KB", "50MB" or "2GB"'

    def _rounded(self, amount: Fraction) -> int:
        return round(amount)


def _whole(value: object) -> int:
    # Pydantic would take `true` for 1, and 100.000, as much of the world writes it, for 100.
    if not re.fullmatch(r"[+-]?[0-9][0-9_]*+(?<!_)", str(value)):
        raise ValueError(f"{str(value)!r} is not a whole number; write only its digits")
    return int(str(value))


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        raise ValueError(f"{str(value)!r} is not a number, such as 0.5") from None


def _share(value: object) -> float:
    percent = str(value).removesuffix("%")
    share = _number(value) if percent == str(value) else _number(percent) / 100
    if not 0 <= share <= 1:
        raise ValueError(f'a share is from 0 to 1, not {value}; write a half as 0.5 or "50%"')
    return share


# Where the API shows a type, its bounds must stand before these, or the schema loses them.
AsWhole, AsShare = BeforeValidator(_whole), BeforeValidator(_share)
Whole = Annotated[int, AsWhole]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
# Past a minute, a bare number may well be meant as milliseconds.
Wait = Annotated[float, Time("50ms", "1h", bare_from=0, bare_to=60)]
Lifetime = Annotated[float, Time("1m")]
"""How long a verdict lasts, whether a rule, a command or a request gives it."""
