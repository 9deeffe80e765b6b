"""A table as LaTeX that compiles under pdflatex, whatever its text."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

from pylatexenc.latexencode import get_builtin_uni2latex_dict

from offloom.study.output.content import MISSING, Cell, Sheet, cell_text, is_number, one_line

_PREAMBLE = r"% Needs \usepackage{array,booktabs,graphicx}"
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"

# Widths are in characters.
_COLUMN_WIDTH, _PAGE_WIDTH, _GAP = 55, 105, 3
_NARROWEST_TEXT, _NARROWEST_HEADING, _LONGEST_WORD = 20, 11, 16
_EM_PER_CHARACTER = 0.5
_LINES_PER_PAGE = 40

# What needs no package: most of Latin and Greek, and the usual signs.
_LATIN_AND_GREEK = {*map(chr, range(0x20, 0x180)), *map(chr, range(0x391, 0x3CA))}
_SIGNS = "\u2010\u2013\u2014\u2018\u2019“”†‡•…‰€™←↑↓↔⇐⇒⇔∀∂∃∆∇∈∉∏∑∓√∝∞∩∫\u223c≃≅≈≠≡≤≥≪≫⊂⊆⊕⊗⋅"
_SETTABLE = {*_LATIN_AND_GREEK, *_SIGNS} - {*"«»ÐÞðþĄąĐđĘęĦħĮįĸŉŊŋŦŧŲų"}
# The default font encoding lacks these, or takes them from fonts that may be bitmaps.
_OWN_COMMANDS = {
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "|": r"\textbar{}",
    "$": r"\ensuremath{\mathdollar}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "\N{MICRO SIGN}": r"$\mu$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MINUS SIGN}": "$-$",
    "\N{RIGHTWARDS ARROW}": r"$\rightarrow$",
    "\N{SUPERSCRIPT TWO}": "$^2$",
    "\N{SUPERSCRIPT THREE}": "$^3$",
    "\N{REPLACEMENT CHARACTER}": "?",
}
_LIGATURE = re.compile(r"([-',])(?=\1)")


def latex_table(sheet: Sheet) -> str:
    """A booktabs table. One too long for a page goes on in further floats of the same number."""
    numeric = sheet.numeric
    texts = [[cell_text(cell) for cell in row] for row in sheet.rows]
    natural = [max((_length(row[at]) for row in texts), default=0) for at in range(len(numeric))]
    widths = _widths(natural, numeric)
    sides = ["r" if is_numeric else "l" for is_numeric in numeric]
    headings = [
        textwrap.wrap(one_line(heading), max(width, _NARROWEST_HEADING), break_long_words=False)
        for heading, width in zip(sheet.columns, widths, strict=True)
    ]
    layout = "".join(map(_column, sides, widths, natural))
    total = sum(
        max([width, *map(len, lines)]) + _GAP for width, lines in zip(widths, headings, strict=True)
    )
    environment = "table*" if total > _COLUMN_WIDTH else "table"
    heights = [max(map(_height, row, widths), default=1) for row in texts]

    lines = [_PREAMBLE]
    for page, rows in enumerate(_pages(sheet.rows, heights)):
        caption = [rf"\caption{{{escape(sheet.caption)}}}", rf"\label{{tab:{sheet.name}}}"]
        if page:
            # LaTeX holds only so many floats back.
            lines.append(r"\clearpage")
            caption = [r"\addtocounter{table}{-1}", r"\caption[]{Continued.}"]
        lines += [
            rf"\begin{{{environment}}}[tp]",
            r"\centering\small",
            *caption,
            r"\medskip",
            _SHRINK_TO_FIT,
            rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}",
            r"\toprule",
            " & ".join(map(_heading, headings, sides)) + r" \\",
            r"\midrule",
            *(" & ".join(map(_cell, row, numeric)) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\end{{{environment}}}",
        ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    """`text` in ASCII. A character that plain LaTeX cannot set shows as its code point."""
    words = unicodedata.normalize("NFC", one_line(text)).split(" ")
    return " ".join(_LIGATURE.sub(r"\1{}", _word(word)) for word in words)


def _word(word: str) -> str:
    step = 4 if len(word) > _LONGEST_WORD else _LONGEST_WORD
    pieces = (word[start : start + step] for start in range(0, len(word), step))
    return r"\allowbreak{}".join("".join(map(_character, piece)) for piece in pieces)


@cache
def _character(character: str) -> str:
    if character in _OWN_COMMANDS:
        return _OWN_COMMANDS[character]
    code = ord(character)
    command = get_builtin_uni2latex_dict().get(code)
    if command and character in _SETTABLE:
        return command + "{}" if command[-1].isalpha() else command
    return character if character.isascii() else f"{{[}}U+{code:04X}]"


def _cell(cell: Cell, numeric: bool) -> str:
    text = cell_text(cell)
    if text == MISSING:
        return "--"
    if not (numeric and is_number(cell)):
        return escape(text)
    signed = "".join(map(_character, text.replace("-", "\N{MINUS SIGN}")))
    return re.sub(r"e(?:\+|\$(-)\$)0*(\d+)", r"$\\times10^{\1\2}$", signed)


def _widths(natural: Sequence[int], numeric: Sequence[bool]) -> list[int]:
    """Narrow the widest columns of text until the table fits a page, or they can go no further."""
    for limit in range(_PAGE_WIDTH // 2, _NARROWEST_TEXT - 1, -1):
        widths = [
            min(width, _PAGE_WIDTH // 3 if is_numeric else limit)
            for width, is_numeric in zip(natural, numeric, strict=True)
        ]
        if sum(widths) + _GAP * len(widths) <= _PAGE_WIDTH:
            break
    return widths


def _column(side: str, width: int, natural: int) -> str:
    if width == natural:
        return side
    ragged = r"\raggedleft" if side == "r" else r"\raggedright"
    return rf">{{{ragged}\arraybackslash}}p{{{width * _EM_PER_CHARACTER:g}em}}"


def _heading(lines: Sequence[str], side: str) -> str:
    text = r"\\".join(map(escape, lines))
    if len(lines) < 2:
        return text
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _length(text: str) -> int:
    """About how wide `text` is set, in lower-case letters."""
    return math.ceil(sum(map(_breadth, text)))


@cache
def _breadth(character: str) -> float:
    if "U+" in _character(character):
        return 10
    return 2 if character in "MW" else 1.5 if character.isupper() else 1


def _height(text: str, width: int) -> int:
    return max(1, math.ceil(_length(text) / max(width, 1)))


def _pages(
    rows: Sequence[Sequence[Cell]], heights: Sequence[int]
) -> Iterator[Sequence[Sequence[Cell]]]:
    start = used = 0
    for at, height in enumerate(heights):
        if used and used + height > _LINES_PER_PAGE:
            yield rows[start:at]
            start, used = at, 0
        used += height
    yield rows[start:]
