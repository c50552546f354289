"""Importing an entry and reading what it declares."""

import contextlib
import importlib
import importlib.util
import inspect
import sys
import types
import typing
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from ..access import Access
from ..errors import BadInput, suggest
from ..files import locate
from ..hashing import digest
from ..store.records import Declaration
from ..tasks import TASKS
from .entry import Entry
from .registry import EntrySpec
from .sources import dependencies, existing_files, source_hash

_helpers: dict[Path, dict[str, types.ModuleType]] = {}


class EntryError(Exception):
    """An entry breaks its contract. The message says how, and no traceback would add to it."""


@contextlib.contextmanager
def own_imports(spec: EntrySpec) -> Iterator[None]:
    """Lets an entry import the files beside it, without meeting another folder's files of the same names."""
    if spec.file is None:
        yield
        return
    folder = locate(spec.file).parent
    helpers = _helpers.setdefault(folder, {})
    sys.modules.update(helpers)
    before = set(sys.modules) - set(helpers)
    # Python's bytecode cache misses an edit that keeps a file's size and second; the entry's hash does not.
    wrote, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = wrote
        for name in set(sys.modules) - before:
            top = name.partition(".")[0]
            if top not in before and ((folder / f"{top}.py").is_file() or (folder / top).is_dir()):
                where = getattr(sys.modules[name], "__file__", None)
                if where is None or Path(where).is_relative_to(folder / top) or Path(where).parent == folder:
                    helpers[name] = sys.modules.pop(name)


def import_file(file: Path) -> types.ModuleType:
    """Import `file` as a member of a package made of its folder, so that relative imports work too."""
    package = f"_entries_{digest(str(file.parent))}"
    name = f"{package}.{file.stem if file.stem.isidentifier() else digest(file.stem)}"
    if name not in sys.modules:
        sys.modules.setdefault(package, types.ModuleType(package)).__path__ = [str(locate(file).parent)]
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__, module.__package__ = str(locate(file)), package
        try:
            exec(compile(locate(file).read_bytes(), module.__file__, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def forget_files() -> None:
    """Make the next import of each entry file, and of its helpers, read them again."""
    _helpers.clear()
    entry_class.cache_clear()
    for name in [name for name in sys.modules if name.startswith("_entries_")]:
        del sys.modules[name]


def only_subclass(module: types.ModuleType, base: type, what: str) -> type:
    """The one class of `module` that derives from `base` and that no other class there derives from or hides."""
    own = [
        c
        for c in vars(module).values()
        if isinstance(c, type) and issubclass(c, base) and c.__module__ == module.__name__
    ]
    found = {c for c in own if not c.__name__.startswith("_") and not any(o is not c and issubclass(o, c) for o in own)}
    if not found:
        raise EntryError(f"{module.__file__} defines no subclass of {what}. Add one.")
    if len(found) > 1:
        names = ", ".join(sorted(c.__name__ for c in found))
        raise EntryError(f"{module.__file__} defines {names}. Keep one in a file, or start the others' names with _.")
    return found.pop()


@cache
def entry_class(spec: EntrySpec) -> type[Entry]:
    module = import_file(spec.file) if spec.file else importlib.import_module(str(spec.module))
    return only_subclass(module, Entry, "benchmark.Detector or benchmark.Receiver")


def build_entry(spec: EntrySpec) -> Entry:
    cls = entry_class(spec)
    return cls(**_arguments(spec, cls))


def entry_files(spec: EntrySpec) -> set[Path]:
    """Every file that the entry's results depend on, beyond the harness and the libraries."""
    values = [value for value in spec.parameters.values() if isinstance(value, str)]
    named = [file for value in values for file in existing_files(value, [Path.cwd()])]
    return dependencies([Path(inspect.getfile(entry_class(spec))), *named])


def declaration(spec: EntrySpec) -> Declaration:
    cls = entry_class(spec)
    try:
        build_entry(spec)
    except BadInput as error:
        raise BadInput(f"--entry {spec.label}: {error}") from None
    if cls.access not in list(Access) or not 0 < cls.frame_share <= 1:
        raise EntryError(f"{cls.__name__} needs an access among {', '.join(Access)}, and a frame_share in (0, 1].")
    defaults = {name: p.default for name, p in inspect.signature(cls).parameters.items() if p.default is not p.empty}
    description = sys.modules[cls.__module__].__doc__ or vars(cls).get("__doc__") or ""
    return Declaration(
        label=spec.label,
        name=spec.name,
        task=cls.task,
        summary=" ".join(description.strip().split("\n\n")[0].split()),
        parameters=to_jsonable_python(defaults | _arguments(spec, cls), fallback=lambda value: type(value).__name__),
        access=Access(cls.access),
        bound=cls.bound and Access(cls.access).is_genie,
        whole_frame=cls.whole_frame,
        frame_share=cls.frame_share,
        uses_source=cls._uses_source(),
        uses_budget=cls._uses_budget(),
        author=cls.author,
        paper=cls.paper,
        outside_data=cls.outside_data,
        source_hash=source_hash(entry_files(spec)),
    )


def _arguments(spec: EntrySpec, cls: type[Entry]) -> dict[str, Any]:
    accepted = inspect.signature(cls, eval_str=True).parameters
    arguments = {}
    for key, value in spec.parameters.items():
        if key not in accepted:
            remedy = suggest(key, accepted) if accepted else "It takes none; the fields of a @dataclass would count."
            if key in TASKS[cls.task].domain.model_fields:
                remedy = f"It is a scenario key: use --set {key}={value}."
            raise BadInput(f"unknown parameter '{key}'. {remedy}")
        if isinstance(value, str) and locate(value) != Path(value) and locate(value).is_file():
            value = str(locate(value))
        kind = accepted[key].annotation
        adapter: TypeAdapter[Any] = TypeAdapter(
            typing.Any if kind is inspect.Parameter.empty else kind,
            config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True),
        )
        try:
            arguments[key] = adapter.validate_python(value)
        except ValidationError as error:
            raise BadInput(f"{key}: {value!r} is not allowed. {error.errors()[0]['msg']}.") from None
    for key, parameter in accepted.items():
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if key not in arguments and parameter.default is parameter.empty and not variadic:
            raise BadInput(f"parameter '{key}' has no default. Give it, as in {spec.name}[{key}=...].")
    return arguments
