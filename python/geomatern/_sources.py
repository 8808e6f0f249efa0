"""Files, DataFrames and Datasets, as the library reads them. It alone decides what their columns mean."""

import glob
import json
import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from geomatern import _native
from geomatern._keywords import FilePath

Held: TypeAlias = "pd.DataFrame | pd.Series[Any] | xr.Dataset | xr.DataArray | Mapping[str, Any]"
Data: TypeAlias = "FilePath | Held | Iterable[FilePath | Held]"
Source = Path | _native.Table

# The cells from which the library learns how a column is spelled.
_SAMPLE = 200
_EPOCH = "seconds since 1970-01-01"
_PACKING = ("scale_factor", "add_offset", "_Unsigned")
_MOVED_TO_ENCODING = (*_PACKING, "_FillValue", "missing_value", "coordinates", "bounds")


def listed(data: Data) -> "list[Path | pd.DataFrame | xr.Dataset]":
    """Give each file and each table in some data."""
    if isinstance(data, str) and not Path(data).exists():
        matches = sorted(glob.glob(str(Path(data).expanduser())))  # noqa: PTH207 (the pattern may be absolute)
        return [Path(name) for name in matches or [data]]
    if isinstance(data, list | tuple) or (isinstance(data, Iterable) and not hasattr(data, "__len__")):
        return [item for part in data for item in listed(part)]
    return [single(data)]


def single(data: object) -> "Path | pd.DataFrame | xr.Dataset":
    """Give one file or table."""
    match data:
        case str() | os.PathLike():
            return Path(data).expanduser()
        case pd.DataFrame() | xr.Dataset():
            return data
        case pd.Series():
            return data.to_frame("value" if data.name is None else data.name)
        case xr.DataArray():
            return data.to_dataset(name="value" if data.name is None else data.name)
        case Mapping():
            is_one_row = not any(map(pd.api.types.is_list_like, data.values()))
            return pd.DataFrame([dict(data)] if is_one_row else dict(data))
    raise TypeError(
        f"expected a path, a DataFrame or a Dataset, not {type(data).__name__}; "
        "GaussianProcess is the one that takes arrays"
    )


def source(data: "Path | pd.DataFrame | xr.Dataset", name: str | None = None) -> Source:
    """Give what the library reads. A table is called `name` in messages."""
    return data if isinstance(data, Path) else table(data, name)


def table(data: "pd.DataFrame | xr.Dataset", name: str | None = None) -> _native.Table:
    """Lend the columns of a table. Only those that turn out to be needed are converted, or loaded."""
    is_table = isinstance(data, pd.DataFrame)
    sizes, cells, headings = _frame_parts(data) if isinstance(data, pd.DataFrame) else _dataset_parts(data)
    dimensions = [{"name": str(dimension), "size": size} for dimension, size in sizes.items()]
    outline = json.dumps({"is_table": is_table, "dimensions": dimensions, "columns": headings})
    return _native.Table(name or ("the DataFrame" if is_table else "the Dataset"), outline, _Store(cells))


def instants(seconds: NDArray[np.float64]) -> NDArray[np.datetime64]:
    """Turn the library's seconds since 1970 into dates."""
    return np.datetime64(0, "us") + durations(seconds)


def durations(seconds: NDArray[np.float64]) -> NDArray[np.timedelta64]:
    return np.round(seconds * 1e6).astype("timedelta64[us]")


_Cells: TypeAlias = "pd.Series[Any] | xr.Variable"
_Parts: TypeAlias = "tuple[Mapping[Hashable, int], list[_Cells], list[dict[str, Any]]]"


def _frame_parts(frame: pd.DataFrame) -> _Parts:
    columns = [(str(name), cells) for name, cells in frame.items()]
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if (
            name is not None or index.dtype.kind == "M" or isinstance(index, pd.PeriodIndex)
        ) and name not in frame.columns:
            columns.append((str("index" if name is None else name), pd.Series(index)))
    has_dates = any(_holds_dates(cells) for _, cells in columns)
    headings = []
    for name, cells in columns:
        first = _first(cells)
        heading = _heading(name, cells.dtype, first) | {"dimensions": [0]}
        if cells.dtype.kind in "iuf":
            heading["sample"] = _texts(first) or [""] * len(first)
        if cells.dtype.kind == "m" and has_dates:
            heading["kind"] = "time_of_day"
        headings.append(heading)
    return {"(row)": len(frame)}, [cells for _, cells in columns], headings


def _first(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """The first cells, or if they are all missing, the first that are not."""
    first = cells.iloc[:_SAMPLE]
    present = cells.dropna() if first.isna().all() else first
    return present.iloc[:_SAMPLE] if len(present) else first


def _holds_dates(cells: "pd.Series[Any]") -> bool:
    return cells.dtype.kind == "M" or pd.api.types.infer_dtype(_first(cells)) in ("date", "datetime")


def _dataset_parts(dataset: xr.Dataset) -> _Parts:
    headings = []
    for name, variable in dataset.variables.items():
        first = _first(_series(variable)) if variable.dtype.kind not in "biufmM" else pd.Series([])
        heading = _heading(str(name), variable.dtype, first)
        heading["dimensions"] = [list(dataset.sizes).index(dimension) for dimension in variable.dims]
        attributes, encoding = dict(variable.attrs), variable.encoding
        if variable.dtype.kind in "iuf" and "dtype" in encoding:
            attributes |= {key: encoding[key] for key in _MOVED_TO_ENCODING if key in encoding}
            heading["stored_as"] = np.dtype(encoding["dtype"]).name
            heading["is_unpacked"] = any(key in encoding for key in _PACKING)
        else:
            # Arithmetic drops the encoding but keeps the attributes, whose valid range may then be stale.
            attributes = {
                key: value for key, value in attributes.items() if not str(key).startswith("valid_")
            }
        if any(key in attributes for key in _PACKING[:2]) and heading["kind"] in ("real", "integer"):
            heading |= {"kind": "real", "rounded": True}
        written = {str(key): _attribute(key, value) for key, value in attributes.items()}
        heading["attributes"] = written | heading["attributes"]
        headings.append(heading)
    return dataset.sizes, list(dataset.variables.values()), headings


def _heading(name: str, dtype: Any, first: "pd.Series[Any]") -> dict[str, Any]:
    """Describe a column by its type. What is of no type that the library knows goes to it as text."""
    kinds = {"f": "real", "m": "real", "i": "integer", "u": "integer", "b": "integer", "M": "date"}
    kind = kinds.get(dtype.kind, "text")
    attributes = {"m": {"units": "s"}, "b": {"flag_meanings": "false true"}}.get(dtype.kind, {})
    if calendar := _calendar(first):
        kind, attributes = "real", {"units": _EPOCH, "calendar": calendar}
    is_single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8
    return {
        "name": name,
        "kind": kind,
        "attributes": attributes,
        "rounded": is_single,
        "sample": _texts(first) if kind == "text" else [],
        "stored_as": "float32" if is_single else None,
        "is_unpacked": False,
    }


def _attribute(key: Hashable, value: object) -> object:
    if isinstance(value, str):
        return value
    numbers = (
        np.ravel(value) if isinstance(value, int | float | np.generic | np.ndarray | list | tuple) else None
    )
    if numbers is None or numbers.dtype.kind not in "iuf":
        return None
    # A factor in single precision stands for the decimal that was meant: 0.01, not 0.0099999998.
    numbers = numbers.astype(str).astype(float) if key in _PACKING else numbers
    return numbers[np.isfinite(numbers)].tolist()


def _calendar(cells: "pd.Series[Any]") -> str | None:
    """The calendar of a column of cftime dates."""
    return getattr(next(iter(cells.dropna()), None), "calendar", None) if cells.dtype == object else None


def _series(cells: _Cells) -> "pd.Series[Any]":
    if isinstance(cells, pd.Series):
        return cells
    values = cells.to_numpy().reshape(-1)
    return pd.Series(values.astype(values.dtype.newbyteorder("="), copy=False), copy=False)


def _texts(cells: "pd.Series[Any] | pd.Index[Any]") -> list[str]:
    present = cells.dropna().tolist()
    return [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in present]


class _Store:
    """Converts whole columns when the library asks for them."""

    def __init__(self, columns: list[_Cells]) -> None:
        self._columns = columns

    def numbers(self, column: int) -> NDArray[np.float64]:
        cells = _series(self._columns[column])
        if cells.dtype.kind == "M":
            utc = pd.to_datetime(pd.DatetimeIndex(cells), utc=True).tz_localize(None).to_numpy()
            return (utc - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if cells.dtype.kind == "m":
            return pd.TimedeltaIndex(cells).to_numpy() / np.timedelta64(1, "s")
        if calendar := _calendar(cells):
            import cftime

            codes, dates = pd.factorize(cells)
            return np.append(cftime.date2num(list(dates), _EPOCH, calendar), np.nan)[codes]
        return cells.to_numpy(np.float64, na_value=np.nan)

    def labels(self, column: int) -> tuple[list[str], NDArray[np.uint32]]:
        cells = _series(self._columns[column])
        codes, distinct = pd.factorize(
            cells.replace([np.inf, -np.inf], np.nan) if cells.dtype.kind == "f" else cells
        )
        # The code of a missing cell is -1.
        return ["", *_texts(distinct)], (codes + 1).astype(np.uint32)
