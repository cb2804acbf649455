"""Writes what follows from the declarations of settings: most of config/, their flags, and docs/reference.md."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast, get_args, get_origin

from pydantic.fields import FieldInfo

from liqnav.cli.flags import FLAGS_FILE, flagged
from liqnav.cli.parser import COMMANDS, add_options
from liqnav.training.balls.recipe import ROUGHEST, Recipe
from liqnav.training.goto.recipe import GotoRecipe
from liqnav.training.places.recipe import PlacesRecipe
from liqnav_adapt.settings import AdapterSettings
from liqnav_core.settings import Settings, declared
from liqnav_policy.autopilots.settings import VehicleSettings
from liqnav_policy.settings import GuardSettings, PolicySettings
from liqnav_sim.sensors.rig_file import CameraSpec, DepthSpec, ImuSpec, OdometrySpec, RigFile
from liqnav_sim.settings import Changes, Disturbances, SimSettings

ROOT = Path(__file__).resolve().parents[1]
DISTURBANCES = {*Disturbances.model_fields, *Changes.model_fields}
MADE = "`make generate` writes this from the declarations in the source."


class Config(NamedTuple):
    file: str
    node: str
    about: str
    defaults: Settings


CONFIGS = (
    Config("sim.yaml", "simulator", "The simulator's defaults, for the node and the liqnav command.", SimSettings()),
    Config("policy.yaml", "policy", "The policy node's defaults.", PolicySettings()),
    Config("guard.yaml", "guard", "The guard's defaults, which are an aircraft's.", GuardSettings()),
    Config("vehicle.yaml", "vehicle", "The vehicle node's defaults.", VehicleSettings()),
    Config("adapter.yaml", "adapter", "The adaptation node's defaults.", AdapterSettings()),
    Config(
        "train.yaml", "", "The recipe of `liqnav train`. Disturbances are drawn up to these.", Recipe(**dict(ROUGHEST))
    ),
    Config("train_goto.yaml", "", "The recipe of `liqnav train --task goto`.", GotoRecipe()),
    Config(
        "train_places.yaml",
        "",
        "The recipe of `liqnav train --task places`. `--minutes` plans its sizes.",
        PlacesRecipe(),
    ),
)
RIG_PARTS: dict[str, type[Settings]] = {
    "": RigFile,
    "cameras.NAME.": CameraSpec,
    "cameras.NAME.depth.": DepthSpec,
    "imu.": ImuSpec,
    "odometry.": OdometrySpec,
}


def fields_of(schema: type[Settings]) -> dict[str, FieldInfo]:
    """The disturbances last, although they are inherited."""
    return dict(sorted(schema.model_fields.items(), key=lambda item: item[0] in DISTURBANCES))


def choices_of(field: FieldInfo) -> tuple[str, ...]:
    return get_args(field.annotation) if get_origin(field.annotation) is Literal else ()


def meaning_of(field: FieldInfo) -> str:
    choices = choices_of(field)
    return f"{', '.join(choices[:-1])} or {choices[-1]}: {field.description}" if choices else str(field.description)


def as_yaml(value: Any) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"[a-z/][\w/]*", value)
    return value if plain else json.dumps("" if value is None else value)


def config_text(config: Config) -> str:
    values, indent = config.defaults.model_dump(mode="json"), "    " if config.node else ""
    lines = [f"# {config.about}", f"# {MADE}", *([f"{config.node}:", "  ros__parameters:"] if config.node else [])]
    for name, field in fields_of(type(config.defaults)).items():
        lines.append(f"{indent}{f'{name}: {as_yaml(values[name])}':26}  # {meaning_of(field)}")
    return "\n".join(lines) + "\n"


def flag_lines(defaults: Settings) -> Iterator[str]:
    values = defaults.model_dump(mode="json")
    for name, field in fields_of(type(defaults)).items():
        if declared(field, "flag"):
            flag = {"meaning": field.description, "default": values[name], "metavar": declared(field, "metavar")}
            flag |= {"switch": field.annotation is bool, "choices": choices_of(field)}
            yield f'"{name}": {json.dumps(flag | {"disturbance": name in DISTURBANCES})}'


def flags_text() -> str:
    """JSON, with a line for each flag."""
    tables = (
        f'"{Path(config.file).stem}": {{\n' + ",\n".join(flag_lines(config.defaults)) + "\n}"
        for config in CONFIGS
        if isinstance(config.defaults, SimSettings | Recipe)
    )
    return "{" + ", ".join(tables) + "}\n"


def settings_rows(schema: type[Settings], values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, field in fields_of(schema).items():
        value = values.get(name, field.default)
        default = "required" if field.is_required() else "" if value in (None, "", ()) else f"`{as_yaml(value)}`"
        yield f"| `{prefix}{name}` | {default} | {meaning_of(field)} |"


class Options:
    """Stands in for argparse's parser, groups and sub-parsers, and keeps what it is told as rows of a table."""

    def __init__(self, name: str, summary: str) -> None:
        self._name, self._summary = name, summary
        self._rows, self._settings, self._actions = list[str](), list[str](), list[Options]()

    def add_argument(self, *names: str, **options: Any) -> None:
        key, meaning = names[-1].lstrip("-").replace("-", "_"), options.get("help", "").replace("%%", "%")
        if key in (*flagged("sim"), *flagged("train")) and options.get("dest") == key:
            self._settings.append(f"`{names[-1]}`")
        elif key != "json":
            values = options.get("metavar") or "\\|".join(options.get("choices", ())) or key.upper()
            values = "" if options.get("action", "append") != "append" else values
            words = [", ".join(n for n in names if n[0] == "-"), *(values if isinstance(values, tuple) else [values])]
            self._rows.append(f"| `{' '.join(words).strip()}` | {meaning} |")

    def add_parser(self, name: str, help: str, **_: Any) -> "Options":
        self._actions.append(Options(f"{self._name} {name}", help))
        return self._actions[-1]

    def _same(self, *_: Any, **__: Any) -> "Options":
        return self

    add_argument_group = add_mutually_exclusive_group = add_subparsers = set_defaults = _same

    def lines(self) -> Iterator[str]:
        rows = self._rows + [f"| [Settings](#settings) | {' '.join(self._settings)} |"] * bool(self._settings)
        if not self._actions:
            yield from ("", f"### liqnav {self._name}", "", f"{self._summary[0].upper()}{self._summary[1:]}.")
            yield from ("", "| Option | |", "|---|---|", *rows) if rows else ()
        for action in self._actions:
            yield from action.lines()


def help_text(name: str) -> Iterator[str]:
    add_options(cast(Any, options := Options(name, COMMANDS[name][1])), name)
    return options.lines()


def reference() -> str:
    lines = ["# Reference", "", f"Every setting and option. {MADE}", "", "## Settings", ""]
    lines += ["Each of a node's settings is one of its ROS parameters. A flag has its setting's name, with hyphens."]
    head = ("", "| Key | Default | |", "|---|---|---|")
    for config in CONFIGS:
        rows = settings_rows(type(config.defaults), config.defaults.model_dump(mode="json"))
        lines += ["", f"### config/{config.file}", "", config.about, *head, *rows]
    lines += [
        "",
        "### Rig files",
        *head,
        *(row for key, part in RIG_PARTS.items() for row in settings_rows(part, {}, key)),
    ]
    lines += ["", "## Commands", "", "Each also takes `--json`, and then prints one JSON object."]
    return "\n".join([*lines, *(line for name in COMMANDS for line in help_text(name))]) + "\n"


def generated() -> dict[Path, str]:
    configs = {ROOT / "config" / config.file: config_text(config) for config in CONFIGS}
    return configs | {FLAGS_FILE: flags_text(), ROOT / "docs/reference.md": reference()}


if __name__ == "__main__":
    FLAGS_FILE.write_text(flags_text(), "utf-8")  # the reference lists these flags
    for path, text in generated().items():
        path.write_text(text, "utf-8")
