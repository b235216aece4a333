"""The input sizes that an export declares, and a choice of them to try."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

Point = dict[str, int]

_NAME = re.compile(r"[^\W\d]\w*")
_TIE = re.compile(rf"({_NAME.pattern}) [=>]= (.+)")
_SEARCH_STEPS = 256


class SizeSpace:
    """Reads `inputs` and `sizes` of the native program's JSON, whose formulas are Python's."""

    def __init__(self, details: dict[str, Any], example: Sequence[Sequence[int]]) -> None:
        self._shapes: list[list[int | str]] = [each["shape"] for each in details["inputs"]]
        self._conditions: list[str] = details["sizes"]
        self.example: Point = {}
        pairs = [
            (size, length)
            for shape, lengths in zip(self._shapes, example, strict=True)
            for size, length in zip(shape, lengths, strict=True)
            if isinstance(size, str)
        ]
        for size, length in sorted(pairs, key=lambda pair: not pair[0].isidentifier()):
            self._solve(size, length)
        # A target may rule out the example's sizes, as it may several tokens after a past.
        for name in self.example if self.objection(self.example) else ():
            if self.objection(admitted := self._changed(self.example, {name: 1})) is None:
                self.example = admitted
                break

    def shapes_at(self, point: Point) -> list[list[int]]:
        return [[_evaluate(str(size), point) for size in shape] for shape in self._shapes]

    def objection(self, point: Point) -> str | None:
        """A condition that the point breaks. Those on other sizes do not count."""
        broken = (each for each in self._conditions if _evaluate(each, point) is False)
        return next(broken, None)

    def others(self, far: bool) -> list[Point]:
        """All sizes at their smallest, all larger, and if `far`, each alone much larger."""
        smallest, larger = dict(self.example), dict(self.example)
        for index, (name, size) in enumerate(self.example.items()):
            smallest = self._moved(smallest, name, range(1, size))
            # Equal sizes would hide a graph that takes one for the other.
            larger = self._grown(larger, name, size + min(size + 1, 33) + 2 * index)
        points = [self.example, smallest, larger]
        if far:
            for name, size in self.example.items():
                points.append(self._grown(self.example, name, size + min(7 * size + 9, 129)))
        return [point for i, point in enumerate(points) if point not in points[:i]][1:]

    def emptied(self, axes: Iterable[tuple[int, int]]) -> Point:
        """The example with 0 for these axes of inputs, where they are dynamic."""
        sizes = (self._shapes[index][axis] for index, axis in axes)
        return self._changed(self.example, {str(size): 0 for size in sizes if size in self.example})

    def _changed(self, point: Point, changes: Point) -> Point:
        """Also moves a size that a condition ties to others, as in `total == past + length`."""
        point = {**point, **changes}
        for condition in self._conditions:
            tie = _TIE.fullmatch(condition)
            if tie and tie[1] not in changes and _evaluate(condition, point) is False:
                point[tie[1]] = _evaluate(tie[2], point)
        return point

    def _solve(self, size: str, length: int) -> None:
        unknown = set(_NAME.findall(size)) - set(self.example) - {"min", "max"}
        if len(unknown) == 1:
            (name,) = unknown
            for value in (length, *range(2 * length + _SEARCH_STEPS)):
                if _evaluate(size, {**self.example, name: value}) == length:
                    self.example[name] = value
                    return

    def _grown(self, point: Point, name: str, target: int) -> Point:
        beyond, short = range(target, target + _SEARCH_STEPS), range(target, point[name], -1)
        return self._moved(point, name, (*beyond, *short))

    def _moved(self, point: Point, name: str, values: Iterable[int]) -> Point:
        for value in values:
            moved = self._changed(point, {name: value})
            if self.objection(moved) is None and all(
                length > 0 or length == earlier
                for shape, before in zip(self.shapes_at(moved), self.shapes_at(point), strict=True)
                for length, earlier in zip(shape, before, strict=True)
            ):
                return moved
        return point


def label(point: Point) -> str:
    return ", ".join(f"{name}={size}" for name, size in point.items()) or "the example's sizes"


def _evaluate(formula: str, point: Point) -> Any:
    """None if the formula needs more than the point."""
    text = _NAME.sub(lambda name: str(point.get(name[0], name[0])), formula)
    try:
        return eval(text, {"__builtins__": {}, "min": min, "max": max})
    except (NameError, SyntaxError):
        return None
    except ZeroDivisionError:
        return False
