"""Number a dataset's classes by its folders, as ImageFolder does."""

import warnings
from collections.abc import Collection, Iterable
from typing import NamedTuple

from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.listing import is_hidden
from imread_benchmark.layouts.splits import split_word


class Classes(NamedTuple):
    prefix: str
    """The folders that wrap all the classes, as a ZIP's top folder does; with a final slash."""
    names: list[str]
    """Even an empty folder is one, or the numbers after it would shift."""

    def of(self, name: str) -> str | None:
        folder, separator, _ = name.removeprefix(self.prefix).partition("/")
        return folder if separator else None


def find_classes(folders: Iterable[str], with_images: Collection[str]) -> Classes:
    """`with_images` are the folders that hold an image themselves. The root is ""."""
    every = {f"{name}/" for name in (*folders, *with_images) if name}
    every = {name for name in every if not is_hidden(name) and name != "lost+found/"}

    def level(prefix: str) -> list[str]:
        inside = (name[len(prefix) :] for name in every if name.startswith(prefix))
        return sorted({name.partition("/")[0] for name in inside if name})

    prefix = ""
    while prefix[:-1] not in with_images:
        if len(names := level(prefix)) != 1:
            return Classes(prefix, names)
        prefix += f"{names[0]}/"
    return Classes("", level(""))


def hidden_classes(classes: Classes, folders: Iterable[str]) -> list[str]:
    """The folders that ImageFolder takes for classes, and we do not."""
    inside = (name for name in folders if name.startswith(classes.prefix))
    top = {name.removeprefix(classes.prefix).partition("/")[0] for name in inside}
    return sorted(classes.prefix + name for name in top - {"", *classes.names})


def number_classes(
    root: str, names: list[str], folders: Collection[str]
) -> tuple[list[str], list[int]]:
    """The classes in order, and each image's number."""
    classes = find_classes(folders, {name.rpartition("/")[0] for name in names})
    if loose := [name for name in names if classes.of(name) is None]:
        message = f"{root}: not in a class's folder: {listed(loose)}"
        raise LayoutError(message, "move each into one")
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(classes.names)}
    labels = [numbers[classes.of(name)] for name in names]
    if classes.prefix:
        warnings.warn(f"{root}: the classes are the folders in {classes.prefix}", stacklevel=2)
    if all(map(split_word, classes.names)):
        message = f"{root}: {listed(classes.names)} are taken for classes. Give one split's folder."
        warnings.warn(message, stacklevel=2)
    if hidden := hidden_classes(classes, folders):
        message = f"{root}: ImageFolder would number these as classes too: {listed(hidden)}"
        warnings.warn(message, stacklevel=2)
    if len(classes.names) == 1:
        warnings.warn(f"{root}: {classes.names[0]} is the only class", stacklevel=2)
    if empty := [classes.names[n] for n in sorted({*numbers.values()} - {*labels})]:
        message = f"{root}: these classes have no image, and keep their numbers: {listed(empty)}"
        warnings.warn(message, stacklevel=2)
    return classes.names, labels
