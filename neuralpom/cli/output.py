"""Printing results, for people or as JSON. Users' text is never read as markup."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def report(result: Any, *, as_json: bool) -> None:
    """Print a dict's plain values as lines and its rows as tables, with its summary last."""
    if as_json:
        print(json.dumps(result, indent=2, default=str))
        return
    entries = dict(result) if isinstance(result, Mapping) else {"": result}
    summary = entries.pop("summary", None)
    tables = {key: rows for key, value in entries.items() if (rows := _as_rows(value))}
    lines = {_label(key): value for key, value in entries.items() if key not in tables}
    for label, value in lines.items():
        print(f"{label:<{max(map(len, lines))}}  {_text(value)}")
    for key, rows in tables.items():
        print_table(_label(key), rows)
    if summary:
        print("\n" * bool(tables) + summary)


def report_files(paths: Sequence[Path], *, as_json: bool) -> None:
    print(
        json.dumps({"files": paths}, indent=2, default=str)
        if as_json
        else "\n".join(map(str, paths))
    )


def print_table(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(title=title or None, title_justify="left", box=box.SIMPLE_HEAD)
    columns = list({key: None for row in rows for key in row})
    for key in columns:
        numeric = any(type(row.get(key)) in (int, float) for row in rows)
        table.add_column(_label(key), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_text(row.get(key)) for key in columns))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    with console.capture() as capture:
        console.print(table)
    print("", *filter(None, map(str.rstrip, capture.get().splitlines())), sep="\n")


def _as_rows(value: Any) -> list[Mapping[str, Any]]:
    if isinstance(value, Mapping) and all(isinstance(row, Mapping) for row in value.values()):
        return [{"": name, **row} for name, row in value.items()]
    if isinstance(value, list) and all(isinstance(row, Mapping) for row in value):
        return value
    return []


def _label(key: str) -> str:
    return key.replace("_", " ")


def _text(value: Any) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case list() | tuple():
            return ", ".join(map(_text, value))
        case dict():
            return ", ".join(f"{_label(key)} {_text(item)}" for key, item in value.items())
    return str(value)
