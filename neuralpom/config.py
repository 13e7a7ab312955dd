"""What to train and how: a TOML file, folder, record file or mapping, checked before any work."""

import difflib
import os
import reprlib
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import tomli
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from neuralpom.errors import InputError

RECORD_SUFFIXES = (".bin", ".npy", ".csv")
MAX_BATCH_SIZE = 2**24
MAX_CONFIG_BYTES = 2**20

_SOURCES = ("material", "records", "builtin")
_TABLES = ("data", "model", "train")
_WINDOWS_PATH_FIX = "Put a Windows path in single quotes, as in 'textures\\rock', or use / in it."


class Settings(BaseModel):
    """One table of a config. Each model kind subclasses it for its `[model]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _keep_booleans_apart(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        result = validate(value)
        if isinstance(value, bool) and not isinstance(result, bool):
            raise ValueError("should be a number")
        return result


SettingsT = TypeVar("SettingsT", bound=Settings)


def _check_path(value: Any) -> Any:
    if not isinstance(value, str | Path) or value == "":
        raise ValueError("should be a path, in quotes")
    if any(character < " " for character in str(value)):
        # TOML reads the \t of "maps\tiles" as a tab.
        raise ValueError(f"holds a backslash that was read as an escape.\n{_WINDOWS_PATH_FIX}")
    return value


_Path = Annotated[Path, BeforeValidator(_check_path)]
_MapEntry = Annotated[
    Path | Literal[False], BeforeValidator(lambda value: value is not False and _check_path(value))
]


class DataConfig(Settings):
    """The `[data]` table. In `maps`, a role names its file, or is False to be left out."""

    material: _Path | None = None
    records: _Path | None = None
    builtin: str | None = None
    depth_scale: float = Field(default=0.05, gt=0, le=1)
    shadow_softness: float = Field(default=0.2, gt=0, le=3.2)
    builtin_size: int = Field(default=256, ge=1, le=4096)
    maps: dict[str, _MapEntry] = Field(default_factory=dict)
    normal_convention: Literal["auto", "directx", "opengl"] = "auto"
    height_convention: Literal["auto", "height", "depth"] = "auto"
    validation_share: float = Field(default=0.05, ge=0, le=0.5)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = [f"data.{key}" for key in _SOURCES if getattr(self, key) is not None]
        if len(given) != 1:
            raise ValueError(
                f"needs exactly one source, but has {' and '.join(given) or 'none'}.\n"
                'Set one of material = "FOLDER", records = "FILE" or builtin = "bricks".'
            )
        if self.maps and self.material is None:
            raise ValueError("has maps but no material.\nSet data.material, or remove [data.maps].")
        return self


class TrainConfig(Settings):
    """The `[train]` table. None stands for the model kind's own default."""

    steps: int | None = Field(default=None, ge=1, le=10**9)
    batch_size: int | None = Field(default=None, ge=1, le=MAX_BATCH_SIZE)
    learning_rate: float | None = Field(default=None, ge=0)
    latent_learning_rate: float | None = Field(default=None, ge=0)
    l2: float | None = Field(default=None, ge=0)
    latent_l2: float | None = Field(default=None, ge=0)
    beta1: float | None = Field(default=None, ge=0, lt=1)
    beta2: float | None = Field(default=None, ge=0, lt=1)
    epsilon: float | None = Field(default=None, gt=0)
    skip_untouched: bool | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    precision: Literal["auto", "fp16", "fp32"] = "auto"
    deterministic: bool = False
    checkpoint_seconds: float = Field(default=30.0, ge=0)


@dataclass(frozen=True)
class Config:
    """A checked config. `origin` names it in messages, and `name` names its run folder."""

    data: DataConfig
    train: TrainConfig
    model: dict[str, Any]
    origin: str
    name: str

    @property
    def kind(self) -> str:
        return str(self.model.get("kind", "pom" if self.data.records else "relief"))

    def model_settings(self, cls: type[SettingsT]) -> SettingsT:
        """The `[model]` table, checked against the keys of one kind."""
        table = {key: value for key, value in self.model.items() if key != "kind"}
        return _validate(cls, table, self.origin, "model")


ConfigSource = str | os.PathLike[str] | Mapping[str, Any]


def load_config(source: ConfigSource, overrides: Iterable[str] = ()) -> Config:
    """Read a TOML file, material folder, record file or mapping, then apply `a.b=v` overrides.

    Paths in a file are relative to that file, and all others to the working directory.
    """
    name = None
    if isinstance(source, Mapping):
        origin, tables = "config", _with_absolute_paths(source, Path.cwd())
    else:
        path = Path(source)
        origin = str(path)
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            tables = {"data": {"material": _absolute(path)}}
        elif path.suffix.lower() in RECORD_SUFFIXES:
            tables = {"data": {"records": path.absolute()}}
        else:
            name, tables = path.stem, _with_absolute_paths(_read_toml(path), path.absolute().parent)
    for override in [overrides] if isinstance(overrides, str) else overrides:
        changes = _with_absolute_paths(_parse_override(override), Path.cwd(), under=tables)
        if isinstance(changes.get("data"), dict) and changes["data"].keys() & _SOURCES:
            tables = _merge(tables, {"data": dict.fromkeys(_SOURCES)})
        tables = _merge(tables, changes)

    for key, table in tables.items():
        if key not in _TABLES:
            raise InputError(f"{origin}: {_unknown_key(key, '', _TABLES)}")
        if not isinstance(table, dict):
            raise InputError(f"{origin}: {key} is not a table.\nPut its keys under [{key}].")
    data = _validate(DataConfig, tables.get("data", {}), origin, "data")
    train = _validate(TrainConfig, tables.get("train", {}), origin, "train")
    data_name = data.records.stem if data.records else data.material and data.material.name
    name = name or data_name or data.builtin or "model"
    return Config(data, train, tables.get("model", {}), origin, name)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or else all of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}."


def _read_toml(path: Path) -> dict[str, Any]:
    fix = "Give a TOML config, a material folder, or a .bin, .npy or .csv record file."
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: is over 1 MiB, so it is not a config.\n{fix}")
        text = path.read_text(encoding="utf-8-sig")
        return tomli.loads(text)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).\n{fix}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text.\n{fix} Save a config as UTF-8.") from error
    except tomli.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1].strip()
        fix = _WINDOWS_PATH_FIX if "\\" in line else 'Write key = 0.5 or key = "text", once each.'
        raise InputError(f"{path}: is not valid TOML: {error}:\n  {line[:120]}\n{fix}") from error


def _parse_override(override: str) -> dict[str, Any]:
    dotted, equals, text = (part.strip() for part in override.partition("="))
    if not equals or not all(dotted.split(".")):
        raise InputError(f"--set {override}: not a key and a value.\nWrite --set train.steps=500.")
    keys = dotted.split(".")
    try:
        value = tomli.loads(f"value = {text}")["value"]
    except tomli.TOMLDecodeError:
        value = text
    if keys[0] == "data" and keys[-1] in _SOURCES and not isinstance(value, str):
        value = text  # A folder may be called 2024.
    for key in reversed(keys[1:]):
        value = {key: value}
    return {keys[0]: value}


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A deep copy of `base` with `changes` laid over it."""
    merged: dict[str, Any] = {}
    for key, value in (*base.items(), *changes.items()):
        if isinstance(value, Mapping):
            earlier = merged.get(key)
            value = _merge(earlier if isinstance(earlier, dict) else {}, value)
        merged[str(key)] = value
    return merged


def _absolute(path: Path) -> Path:
    """The path without any `..`. A link keeps its own name, which may say what map it is."""
    return Path(os.path.normpath(Path(os.path.realpath(path.parent), path.name)))


def _with_absolute_paths(
    tables: Mapping[str, Any], folder: Path, under: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Anchor paths at `folder`. A map is first sought in the material, which `under` may name."""

    def anchor(value: Any, *folders: Path) -> Any:
        try:
            text = os.path.expanduser(_check_path(value))  # noqa: PTH111 (Path's version raises)
        except ValueError:
            return value  # Validation reports it, with its key.
        paths = [base / form for base in folders for form in (text, text.replace("\\", "/"))]
        return _absolute(next(filter(os.path.exists, paths), paths[1]))

    tables = _merge({}, tables)
    if isinstance(data := tables.get("data"), dict):
        data |= {key: anchor(data[key], folder) for key in ("material", "records") if key in data}
        if isinstance(maps := data.get("maps"), dict):
            material = _merge(under or {}, tables)["data"].get("material")
            folders = (material, folder) if isinstance(material, Path) else (folder,)
            data["maps"] = {role: anchor(file, *folders) for role, file in maps.items()}
    return tables


def _validate(cls: type[SettingsT], table: dict[str, Any], origin: str, name: str) -> SettingsT:
    try:
        return cls.model_validate(table)
    except ValidationError as error:
        # A union fails once for each of its members: one complaint a key is enough.
        problems = {problem["loc"][:1]: problem for problem in reversed(error.errors())}
        lines = [f"{origin}: {_explain(problem, cls, name)}" for problem in problems.values()]
        raise InputError("\n".join(reversed(lines))) from error


def _explain(problem: ErrorDetails, cls: type[Settings], table: str) -> str:
    location = problem["loc"]
    complaint = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not location:
        return f"[{table}] {complaint}"
    key = str(location[0])
    if key not in cls.model_fields:
        return _unknown_key(key, f"{table}.", cls.model_fields)
    field = cls.model_fields[key]
    dotted = f"{table}.{key}"
    if problem["type"] == "missing":
        return f"{dotted} is missing.\nAdd it under [{table}]."
    if location[1:] and isinstance(location[1], int):
        dotted += f"[{location[1]}]"
    elif location[1:] and typing.get_origin(field.annotation) is dict:
        dotted += f".{location[1]}"
    if "\n" not in complaint:
        fix = "Change it." if field.is_required() else "Change it, or leave it out for the default."
        complaint = f"{complaint.rstrip('.')}.\n{fix}"
    return f"{dotted} = {reprlib.repr(problem['input'])}: {complaint}"


def _unknown_key(key: str, prefix: str, known: Iterable[str]) -> str:
    homes = {"data": DataConfig.model_fields, "train": TrainConfig.model_fields, "model": ["kind"]}
    home = next((table for table, keys in homes.items() if key in keys), None)
    choices = [*known, "kind"] if prefix == "model." else known
    fix = f"It belongs under [{home}]." if home else suggest(key, choices)
    return f"{prefix}{key} is not a known key.\n{fix}"
