r"""Users' text in LaTeX, a plot or a spreadsheet. It stays text, but for formulas in \( \)."""

import re
import unicodedata
from functools import cache, lru_cache

_NUMBER = r"[+-]?(?:(?:\d[\d,]*(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?%?|inf|nan)"
# A number, perhaps with stars and its error or interval: "-1.5", "-1.5** (0.2)", "-1.5 [-2, -1]".
_FIGURE = re.compile(
    rf"{_NUMBER}\**( ?[(\[]{_NUMBER}([,;] ?{_NUMBER})?[)\]]\**| ?± ?{_NUMBER})?",
)
_NEGATIVE = re.compile(r"(?<![\w.])-\d+(\.\d+)?(?![\w.,%])")
_FORMULA = re.compile(r"\\\((.+?)\\\)")
_ACTIVE = re.compile(r"(?<!\\)[%&#$]|\^\^|\\\\")  # TeX would act on these even within a formula


def is_figure(text: str) -> bool:
    return bool(_FIGURE.fullmatch(text))


def for_latex(text: str) -> str:
    if is_figure(text):  # with a minus sign, and not a hyphen
        return _NEGATIVE.sub(r"$\g<0>$", text).translate(_latex_table() | {ord("$"): "$"})
    return "".join(f"${p}$" if math else p.translate(_latex_table()) for p, math in _pieces(text))


def for_matplotlib(text: str) -> tuple[str, bool]:
    """The text, and its `parse_math`."""
    if not any(math for _, math in _pieces(text)):
        return text, False
    return "".join(f"${p}$" if math else p.replace("$", r"\$") for p, math in _pieces(text)), True


def for_spreadsheet(text: str) -> str:
    is_formula = text.startswith(tuple("=+-@\t\r")) and not is_figure(text)
    return f"'{text}" if is_formula else text


def _pieces(text: str) -> list[tuple[str, bool]]:
    """Each with whether it is mathematics."""
    pieces = []
    for index, piece in enumerate(_FORMULA.split(text)):
        is_marked = index % 2 == 1
        is_math = is_marked and _is_mathematics(piece)
        pieces.append((rf"\({piece}\)" if is_marked and not is_math else piece, is_math))
    return pieces


@lru_cache(maxsize=1024)
def _is_mathematics(formula: str) -> bool:
    r"""By matplotlib's parser, which knows TeX's mathematics but no command such as \input."""
    from matplotlib.mathtext import MathTextParser

    try:
        MathTextParser("path").parse(f"${formula}$")
    except ValueError:
        return False
    return not _ACTIVE.search(formula)


@cache
def _latex_table() -> dict[int, str]:
    table = {character: "\\" + character for character in "&%$#_{}"}
    table |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    table |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    table |= {
        "[": "{[}",
        "*": "{*}",
    }  # at the start of a row, the line break before would take them
    # pdfLaTeX stops at these characters.
    symbols = {"\N{MINUS SIGN}": "-", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "∞": r"\infty"}
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ":
        name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        symbols[letter] = "\\" + (name.title() if letter.isupper() else name)
    return str.maketrans(table | {k: rf"\ensuremath{{{name}}}" for k, name in symbols.items()})
