"""Why a schema matches nothing, in words that lead to the contradiction."""

from __future__ import annotations

from structgen.errors import SchemaError
from structgen.schema.algebra import objects
from structgen.schema.algebra.operations import Algebra
from structgen.schema.shapes import Array, Intersection, Number, Object, Ref, Shape, String, child_pointer


def explain_emptiness(algebra: Algebra, shape: Shape) -> SchemaError:
    """Follows required keys and items down to the value that cannot be written."""
    pointer = place = ""
    seen = set()
    while shape not in seen:
        seen.add(shape)
        if isinstance(shape, Ref):
            pointer = shape.pointer
            shape = shape.target
        elif isinstance(shape, Intersection):
            shape = next((part for part in shape.parts if algebra.is_empty(part)), shape)
        elif isinstance(shape, Object):
            for key in shape.required:
                if algebra.is_empty(value := objects.value_of(algebra, shape, key)):
                    place = child_pointer(place, key)
                    pointer = (
                        child_pointer(f"{pointer}/properties", key) if key in shape.properties else pointer
                    )
                    shape = value
                    break
        elif (
            isinstance(shape, Array) and shape.min_items > len(shape.prefix) and algebra.is_empty(shape.items)
        ):
            pointer, place = f"{pointer}/items", child_pointer(place, len(shape.prefix))
            shape = shape.items
    subject = f"the value required at {place}" if place else "it"
    return SchemaError(f"the schema matches nothing: {_cause(algebra, shape, subject)}", pointer=pointer)


def _cause(algebra: Algebra, shape: Shape, subject: str) -> str:
    if not algebra.is_empty(shape):
        return "no finite value fits; if it refers to itself, make that property optional or nullable"
    if isinstance(shape, Number):
        return f"no number within its bounds fits {subject}; widen them"
    if isinstance(shape, String):
        return f"no string of the allowed lengths fits {subject}; widen them"
    if isinstance(shape, Array | Object):
        return f"the counts and the members of {subject} contradict each other; relax one of them"
    return f"the keywords for {subject} allow no value; relax or remove one of them"
