"""Replace a module's functions as soon as it is imported, since scripts write `from x import y`."""

import functools
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import FunctionType, ModuleType
from typing import Any

_ABSENT = object()


class Patches:
    """An import finder that only adds to a module's import. All that it does can be undone."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[Callable[[ModuleType], None]]] = defaultdict(list)
        self._finding: set[str] = set()
        self._originals: list[tuple[Any, Any, Any]] = []

    def after_import(self, name: str, then: Callable[[ModuleType], None]) -> None:
        if module := sys.modules.get(name):
            then(module)
            return
        self._waiting[name].append(then)
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        if name not in self._waiting or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = find_spec(name)
        finally:
            self._finding.remove(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # a ZIP file has one loader for all its modules
                    for then in self._waiting.pop(name, ()):
                        then(module)

            spec.loader.exec_module = execute_then  # type: ignore[method-assign]
        return spec

    def wrap(self, owner: Any, key: Any, wrapper_of: Callable[[Any], Any]) -> None:
        """`owner` is a dict, or has an attribute of that name."""
        original = owner[key] if isinstance(owner, dict) else getattr(owner, key)
        wrapper = wrapper_of(original)
        if isinstance(original, FunctionType):
            functools.update_wrapper(wrapper, original)
            wrapper.__prepare_scriptable__ = lambda: original  # for torch.jit.script
        else:
            wrapper = _Builtin(wrapper, original, getattr(owner, "__name__", None))
        self._originals.append((owner, key, original))
        _put(owner, key, wrapper)

    def add(self, owner: Any, name: str, value: Any) -> None:
        self._originals.append((owner, name, _ABSENT))
        setattr(owner, name, value)

    def reach_aliases(self) -> None:
        """In modules that imported a function before it was replaced."""
        wrappers = {
            id(original): getattr(owner, key)
            for owner, key, original in self._originals
            if isinstance(owner, ModuleType)
        }
        for module in list(sys.modules.values()) if wrappers else ():
            names = vars(module) if type(module) is ModuleType else {}
            for name in [name for name, value in names.items() if id(value) in wrappers]:
                self._originals.append((names, name, names[name]))
                names[name] = wrappers[id(names[name])]

    def undo(self) -> None:
        self._waiting.clear()
        while self._originals:
            _put(*self._originals.pop())


class _Builtin:
    """Like a function of C, and unlike one of Python, it is no method when a class holds it."""

    def __init__(self, wrapper: Callable[..., Any], original: Any, module: str | None) -> None:
        functools.update_wrapper(self, original)
        self._wrapper, self.__module__ = wrapper, module or original.__module__

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._wrapper(*arguments, **options)

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])

    def __repr__(self) -> str:
        return repr(vars(self)["__wrapped__"])


def _put(owner: Any, key: Any, value: Any) -> None:
    if isinstance(owner, dict):
        owner[key] = value
    elif value is _ABSENT:
        delattr(owner, key)
    else:
        setattr(owner, key, value)
