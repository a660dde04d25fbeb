"""Everything that stands in the way of a conversion, gathered in one walk."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from mxops._base.errors import MXNetError, UnsupportedError

_PLACES_SHOWN = 8


class Report:
    """`missing` maps each qualified name to its reasons, and those to the places they apply to."""

    def __init__(self) -> None:
        self.missing: dict[str, dict[str, list[str]]] = {}

    @property
    def ok(self) -> bool:
        return not self.missing

    def add(self, name: str, place: str, reason: str) -> None:
        self.missing.setdefault(name, {}).setdefault(reason, []).append(place)

    @contextlib.contextmanager
    def noting(self, name: str, place: str) -> Iterator[None]:
        """Note a refusal of the node at `place`, and let the walk go on."""
        try:
            yield
        except MXNetError as error:
            self.add(name, place, str(error))

    def require(self) -> None:
        """Raise unless nothing is missing."""
        if not self.ok:
            raise ConversionError(self)

    def as_dict(self) -> dict[str, Any]:
        missing = [
            {"name": name, "reason": reason, "places": places}
            for name, reasons in sorted(self.missing.items())
            for reason, places in reasons.items()
        ]
        return {"ok": self.ok, "missing": missing}

    def text(self, most_places: int | None = None) -> str:
        lines = [f"{len(self.missing)} unsupported:" if self.missing else "nothing is missing"]
        for item in self.as_dict()["missing"]:
            places = item["places"][:most_places]
            rest = len(item["places"]) - len(places)
            lines.append(f"  {item['name']}: {item['reason']}")
            lines.append(f"    at {', '.join(places)}" + f" and {rest} more" * (rest > 0))
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.text(_PLACES_SHOWN)


class ConversionError(UnsupportedError):
    """A graph cannot be converted. `report` has all the reasons."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
