"""A Griffe extension that leaves out of the API reference what only structgen's own packages use."""

import runpy
from pathlib import Path

import griffe

INTERNAL = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "test_api.py"))["INTERNAL"]


class PublicMembers(griffe.Extension):
    def on_class(self, *, cls, **_):
        constructor = cls.members.get("__init__")
        for name, member in list(cls.members.items()):
            names = {f"{cls.name}()"} if member is constructor else {name, f"{cls.name}.{name}"}
            if names & INTERNAL:
                del cls.members[name]
            elif constructor and "instance-attribute" in member.labels:
                # The constructor's signature already shows a field and its default.
                member.value = None
                if not member.docstring:
                    del cls.members[name]
