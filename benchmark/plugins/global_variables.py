"""What a training leaves in its modules' global variables, which belongs to that one model."""

import types
from collections.abc import Iterator, Mapping
from typing import Any

Place = tuple[str, str]
"""A module's name, and the name of a dict, object or class in it; or an empty name for the module itself."""
Changes = dict[Place, dict[str, Any]]
_ABSENT = object()


class GlobalVariables:
    """Those of an entry's own modules, and the members of the dicts, plain objects and classes among them."""

    def __init__(self, modules: Mapping[str, types.ModuleType]) -> None:
        self._owners = dict(_owners(modules))
        self._imported = {place: dict(_members(owner)) for place, owner in self._owners.items()}
        values = (value for members in self._imported.values() for value in members.values())
        self._lists = {id(value): list(value) for value in values if type(value) is list}
        self._touched: set[tuple[Place, str]] = set()

    def changes(self) -> Changes:
        """Since the import."""
        found: Changes = {}
        for place, owner in self._owners.items():
            for key, value in _members(owner).items():
                items = self._lists.get(id(value))
                grown = items is not None and list(map(id, items)) != list(map(id, value))
                if (grown or value is not self._imported[place].get(key, _ABSENT)) and not str(key).startswith("__"):
                    found.setdefault(place, {})[key] = list(value) if grown else value
                    self._touched.add((place, key))
        return found

    def restore(self, changes: Changes) -> None:
        """Undo what any model has changed, and then make `changes`."""
        for place, key in self._touched:
            value = self._imported[place].get(key, _ABSENT)
            if id(value) in self._lists:
                value[:] = self._lists[id(value)]
            _assign(self._owners[place], key, value)
        self._touched = {(place, key) for place, members in changes.items() for key in members}
        for place, key in self._touched:
            _assign(self._owners[place], key, changes[place][key])


def _owners(modules: Mapping[str, types.ModuleType]) -> Iterator[tuple[Place, Any]]:
    for name, module in modules.items():
        yield (name, ""), module
        for key, value in vars(module).items():
            is_own = (value if isinstance(value, type) else type(value)).__module__ in modules
            is_plain = type(value) in (dict, types.SimpleNamespace) or (is_own and hasattr(value, "__dict__"))
            if is_plain and not key.startswith("__"):
                yield (name, key), value


def _members(owner: Any) -> Mapping[str, Any]:
    return owner if type(owner) is dict else vars(owner)


def _assign(owner: Any, key: str, value: Any) -> None:
    if isinstance(owner, type):
        if value is not _ABSENT:
            setattr(owner, key, value)
        elif key in vars(owner):
            delattr(owner, key)
        return
    members = owner if type(owner) is dict else vars(owner)
    if value is _ABSENT:
        members.pop(key, None)
    else:
        members[key] = value
