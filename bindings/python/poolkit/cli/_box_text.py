"""Boxes as people type them and spreadsheets save them."""

import csv
import re
import unicodedata
from collections.abc import Sequence

_SYNONYMS = {
    "batch": "batch(idx|index|id)?|b|n|(image|img)(idx|index|id)?",
    "x1": "xmin|left",
    "y1": "ymin|top",
    "z1": "zmin",
    "x2": "xmax|right",
    "y2": "ymax|bottom",
    "z2": "zmax",
    "cx": "xc|xcent(er|re)|cent(er|re)x",
    "cy": "yc|ycent(er|re)|cent(er|re)y",
    "w": "width",
    "h": "height",
    "angle": "a|theta",
}
# None stands for any run of blanks.
_DELIMITERS = (";", "\t", ",", None)
_ANY_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_PLAIN = str.maketrans("\N{MINUS SIGN}", "-", "[]")  # Brackets are those of a printed list.
_SWAP_MARKS = str.maketrans(",.", ".,")


def _cells(line: str, delimiter: str | None) -> list[str]:
    line = unicodedata.normalize("NFKC", line).translate(_PLAIN).lstrip("# ")
    if delimiter is None:
        line, delimiter = " ".join(line.split()), " "
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(_ANY_NUMBER.fullmatch(cell)) for cell in cells)


def _column_named(cell: str) -> str | None:
    word = re.sub(r"\(.*\)|[^a-z\d]", "", cell.lower())
    return next(
        (name for name, more in _SYNONYMS.items() if re.fullmatch(f"{name}|{more}", word)), None
    )


def _positions(
    header: Sequence[str], rows: Sequence[list[str]], columns: Sequence[str]
) -> list[int]:
    """Where each of `columns` is: by name if the header has the names, and else in order."""
    names = [_column_named(cell) for cell in header]
    width = max(map(len, rows))
    filled = [i for i in range(width) if any(row[i : i + 1] > [""] for row in rows)]
    if width <= len(names) and all(names.count(name) == 1 for name in columns):
        return [names.index(name) for name in columns]
    # From the end, since a header may leave the batch index without a name.
    named = [name for name, cell in zip(names, header, strict=True) if cell]
    pairs = zip(named[::-1], columns[::-1], strict=False)
    if sum(map(bool, named)) > 1 and any(name not in (None, column) for name, column in pairs):
        raise ValueError(f"has the columns {', '.join(header)}, but a box is {', '.join(columns)}")
    if len(filled) != len(columns):
        raise ValueError(f"has {len(filled)} columns, but a box is {', '.join(columns)}")
    return filled


def _has_decimal_commas(cells: Sequence[str], delimiter: str | None) -> bool:
    commas, points = ([cell for cell in cells if mark in cell] for mark in ",.")
    if not all(map(_THOUSANDS.fullmatch, commas)):
        return True
    doubtful = [] if points else commas
    # Semicolons come from where a point marks thousands, and then most numbers have none.
    if delimiter == ";" and not commas and 2 * len(points) < len(cells):
        grouped = all(_THOUSANDS.fullmatch(cell.translate(_SWAP_MARKS)) for cell in points)
        doubtful = points if grouped else []
    if doubtful:
        raise ValueError(
            f"has {doubtful[0]!r}, whose mark may be that of decimals or of thousands; "
            "add a 0 to a decimal, and write thousands without a mark"
        )
    return False


def _number(cell: str, decimal_commas: bool) -> float:
    plain = cell.translate(_SWAP_MARKS) if decimal_commas else cell
    return float(plain.replace(",", "") if _THOUSANDS.fullmatch(plain) else plain)


def parse_boxes(text: str, columns: Sequence[str]) -> list[list[float]]:
    """One box a line. Titles and a header may precede them, and # starts a line of comment."""
    if "\0" in text:
        raise ValueError("is not UTF-8 text; save it as that, or name a raw dump .bin")
    lines = dict(enumerate(text.splitlines(), 1))
    data = [line for line in lines.values() if not line.lstrip().startswith("#")]
    delimiter = max(_DELIMITERS, key=lambda d: sum(_count_numbers(_cells(one, d)) for one in data))

    header: list[str] = []
    rows: dict[int, list[str]] = {}
    for number, line in lines.items():
        cells = _cells(line, delimiter)
        # With three numbers it is a box, even a mistyped one, and not a title.
        if line.lstrip().startswith("#") or (not rows and _count_numbers(cells) < 3):
            header = cells if not rows and sum(map(bool, cells)) >= 3 else header
        elif any(cells) and cells != header:
            rows[number] = cells
    if not rows:
        raise ValueError(f"has no line with a box, which is {', '.join(columns)}")
    (first_line, first), *more = rows.items()
    if more and not header and first == [str(i) for i in range(len(columns))]:
        raise ValueError(
            f"line {first_line} may be a box, or the columns' numbers as pandas writes them; "
            f"put the header {','.join(columns)} above it, or in its place"
        )

    if not header and len({sum(map(bool, row)) for row in rows.values()}) > 1:
        number = next(n for n, row in rows.items() if sum(map(bool, row)) != len(columns))
        raise ValueError(f"line {number} is {lines[number]!r}, but a box is {', '.join(columns)}")
    positions = _positions(header, list(rows.values()), columns)
    table = {n: [row[i] if i < len(row) else "" for i in positions] for n, row in rows.items()}
    decimal_commas = _has_decimal_commas(
        [cell for row in table.values() for cell in row], delimiter
    )
    boxes = []
    for number, row in table.items():
        try:
            boxes.append([_number(cell, decimal_commas) for cell in row])
        except ValueError:
            raise ValueError(
                f"line {number} is {lines[number]!r}, but must have a number for each of "
                f"{', '.join(columns)}, with the file's one decimal mark"
            ) from None
    return boxes
