from markdown_it import MarkdownIt

from benchmarks.markdown import markdown_page
from offloom.study.output.content import Report, Section, Sheet
from tests.study.output import samples

NAMES = [*samples.HOSTILE, "1. one", "- item", "---", "> quote", "# head #", "__a__ ~~b~~", "a\\|"]


def test_names_stay_text_in_every_place():
    sections = [Section(name, [name, Sheet("s", name, [name], [[name]])]) for name in NAMES]
    page = markdown_page(Report("Title", sections), {})
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(page)
    texts = [
        "".join(child.content for child in token.children if child.type == "text")
        for token in tokens
        if token.type == "inline"
    ]
    assert texts == ["Title", *(name for name in NAMES for _ in range(5))]


def test_a_table_aligns_numbers_and_marks_verdicts():
    page = markdown_page(Report("Title", [Section("", [samples.claims()])]), {})
    assert "| Claim | Paper | Ours | Verdict |\n| --- | --: | --: | --- |\n" in page
    assert "| It decides in 40 µs | 40 | 95.0 ± 4.1 | **fails** |\n" in page


def test_a_prices_dollar_signs_start_no_formula():
    assert r"\$1 or \$2" in markdown_page(Report("$1 or $2", []), {})
