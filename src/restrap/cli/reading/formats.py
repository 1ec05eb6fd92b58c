"""Tell formats apart by their first bytes, and read workbooks and Parquet."""

import io
import sys
from pathlib import Path

import polars as pl

from restrap.cli.reading.columns import Request, fold
from restrap.cli.reading.delimited import contents, read_delimited
from restrap.cli.reading.layout import SAMPLE_ROWS, find_layout, has_names
from restrap.cli.reading.options import Reading, ReadOptions
from restrap.cli.reading.table import filled_rows, interpret, tabulate
from restrap.cli.reading.values import without_codes
from restrap.streams.parquet import PANDAS_INDEX, Parquet

ARCHIVE_SIGNATURES = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9")
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_source(name: str, request: Request, options: ReadOptions) -> Reading:
    """Read a file, a folder of Parquet files, a pipe or standard input."""
    path = Path(name)
    try:
        source: Path | bytes
        if name == "-":
            source = sys.stdin.buffer.read()
        elif path.is_dir():
            return _read_parquet(Parquet.at(path).scan(), request, options)
        else:
            source = path if path.is_file() else path.read_bytes()  # a pipe can be read only once
        signature = contents(source, 5)
        if signature == b"PAR1\x15":
            if isinstance(source, Path):
                return _read_parquet(Parquet.at(source).scan(), request, options)
            piped = pl.scan_parquet(source).select(pl.exclude(PANDAS_INDEX))
            return _read_parquet(piped, request, options)
        if signature.startswith(WORKBOOK_SIGNATURES):
            return _read_workbook(contents(source), request, options)
        if signature.startswith(ARCHIVE_SIGNATURES):
            raise ValueError("The file is compressed. Unpack it, or pipe it in and name '-'.")
        return read_delimited(source, request, options)
    except (OSError, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise ValueError(f"Cannot read {name!r}: {reason}.") from None


def _read_parquet(frame: pl.LazyFrame, request: Request, options: ReadOptions) -> Reading:
    schema = frame.collect_schema()
    positions, problems = request.locate(schema.names())
    columns = {}
    for name, position in positions.items():
        column = pl.nth(position)
        dtype = schema.dtypes()[position]
        if name not in request.labels and (dtype.is_numeric() or dtype == pl.Boolean):
            numbers = without_codes(column.cast(pl.Float64), options)
            whole = column if dtype.is_integer() else column.cast(pl.Int64)
            is_whole = dtype.is_integer() or dtype == pl.Boolean
            columns[name] = pl.when(numbers.is_not_null()).then(whole) if is_whole else numbers
        elif name in (request.numbers or ()) or dtype.is_nested():
            problems[name] = f"Column {name!r} is stored as {dtype}, not as numbers."
        else:
            label = (column.fill_nan(None) if dtype.is_float() else column).cast(pl.String)
            columns[name] = pl.when(~label.is_in(["", *options.missing])).then(label)
    reading = Reading(frame.select(**columns), "Parquet", problems)
    reading.require(request.typed)
    return reading


def _read_workbook(data: bytes, request: Request, options: ReadOptions) -> Reading:
    """Read the sheet named, else the only one with data or with the typed columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            if options.sheet is None or fold(name) == fold(options.sheet):
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                grid = sheet.to_python(skip_empty_area=False)
                cells = ([_as_text(value, options) for value in row] for row in grid)
                sheets[name] = list(filled_rows(enumerate(cells, 1), options))
    except CalamineError as error:
        raise ValueError(f"The file is not a workbook that can be read: {error}.") from None
    candidates = [
        name
        for name, rows in sheets.items()
        if any(has_names(row, request.typed) for _, row in rows[:SAMPLE_ROWS])
    ] or [name for name, rows in sheets.items() if rows or len(sheets) == 1]
    if len(candidates) != 1:
        cause = "Several sheets hold data" if candidates else "No sheet of that name holds data"
        listing = ", ".join(map(repr, candidates or book.sheet_names))
        raise ValueError(f"{cause}. Choose one of {listing} with --sheet.")
    rows = sheets[candidates[0]]
    layout = find_layout(rows[:SAMPLE_ROWS], request.typed, options)
    return interpret(tabulate(rows, layout), layout, request, options, f"sheet {candidates[0]!r}")


def _as_text(value: object, options: ReadOptions) -> str:
    """Write stored numbers exactly, with the decimal mark that text cells are said to have."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", options.decimal or ".")
    return str(value)
