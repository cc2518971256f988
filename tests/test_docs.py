"""The manual's links lead somewhere, and its examples run."""

import re
import shutil

from tests.support.command import tracecap
from tests.support.logs import load
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert found
    return found


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_the_recorder_example():
    exec(blocks("recorder.md", "python")[0], {})
    assert load("pipeline.pftrace").summary().inference.count == 2


def test_the_sql_recipes_and_the_python_example(capsys):
    assert tracecap("demo", "-o", "demo", "--no-summary").status == 0
    shutil.copy("demo/baseline.pftrace", "run.pftrace")
    trace = load("run.pftrace")
    assert [len(trace.query(sql)) for sql in blocks("sql.md", "sql")] == [5, 5, 0, 200]
    exec(blocks("sql.md", "python")[0], {})
    assert "Conv" in capsys.readouterr().out
