import shutil
import subprocess

import pytest

from offloom.study.output.content import Sheet
from offloom.study.output.latex import escape, latex_table
from tests.study.output import samples

MINUS = "\N{MINUS SIGN}"


@pytest.fixture
def typeset(tmp_path):
    """Compile tables in a two-column paper, require that they fit it, and return its text."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not installed")

    def run(*sheets, text=""):
        (tmp_path / "tables.tex").write_text("".join(map(latex_table, sheets)), encoding="ascii")
        (tmp_path / "paper.tex").write_text(
            r"\documentclass[twocolumn]{article}\usepackage{array,booktabs,graphicx}"
            rf"\begin{{document}}{text}\input{{tables}}\end{{document}}",
            encoding="ascii",
        )
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="latin-1")
        assert done.returncode == 0, done.stdout[-1500:]
        assert "Overfull" not in done.stdout
        assert "Float too large" not in done.stdout
        command = ["pdftotext", "-layout", "paper.pdf", "-"]
        return subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")

    return run


def test_numbers_are_set_as_numbers():
    table = latex_table(Sheet("s", "c", ["a", "b"], [["x-1", samples.estimate(-2, 0.1)]]))
    assert r"\begin{tabular}{@{}lr@{}}" in table
    assert r"x-1 & $-$2.00 $\pm$ 0.20 \\" in table
    assert r"2.5$\times10^{-7}$ & --" in latex_table(Sheet("s", "c", "ab", [[2.5e-7, None]]))


def test_names_stay_text(typeset):
    names = [*samples.HOSTILE, "δ λ ≥ 1", "a--b !` ''"]
    text = typeset(*(Sheet(f"s{at}", n, [n], [[n], [n]]) for at, n in enumerate(names)))
    # The default fonts draw an underscore as a rule, and curl or raise these others.
    alike = str.maketrans("\u2019\u02c6\u02dc", "'^~", "_ \n")
    for name in names:
        assert text.translate(alike).count(name.translate(alike)) >= 3, name


def test_no_character_stops_it(typeset):
    characters = map(chr, [*range(0x2300), 0x4E2D, 0xD800, 0x1F600])
    commands = {escape(character) for character in characters}
    settable = sorted(command for command in commands if "U+" not in command)
    text = typeset(Sheet("s", "c", ["a"], [["中 Ж\x00"]]), text="\n\n".join(settable))
    assert "[U+4E2D] [U+0416]?" in text


def test_wide_and_wordy_tables_fit_the_page(typeset):
    wide = Sheet("wide", "c", ["Mean latency (ms)"] * 14, [[samples.estimate(-1234.5, 1)] * 14])
    wordy = Sheet("wordy", "c", ["Claim", "Name"], [["some words " * 30, "W" * 200]] * 12)
    text = typeset(wide, wordy, samples.claims(), samples.sheet())
    assert text.count(f"{MINUS}1,234.5") == 14
    assert text.count("words") == 30 * 12
    assert max(line.count("words") for line in text.splitlines()) < 10


def test_a_long_table_goes_on_over_pages_under_one_number(typeset):
    rows = [[f"row{at}", at] for at in range(2400)]
    text = typeset(Sheet("long", "Long.", ["Name", "Value"], rows), samples.claims())
    assert text.count("row") == 2400
    assert "Table 2: The paper" in text
