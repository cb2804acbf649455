"""A folder of results. Earlier files are replaced only once all the new ones are ready."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from liqnav_core.files import atomic_output, check_writable

Content = Figure | str | dict[str, Any] | Callable[[Path], object]


def check_folder(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        check_writable(folder / name)


def write_folder(folder: Path, contents: Mapping[str, Content]) -> None:
    with ExitStack() as outputs:
        for name, content in contents.items():
            partial = outputs.enter_context(atomic_output(folder / name))
            if isinstance(content, Figure):
                content.savefig(partial, dpi=110, format="png")
            elif callable(content):
                content(partial)
            else:
                text = content if isinstance(content, str) else json.dumps(content, indent=2)
                partial.write_text(text + "\n", "utf-8")
