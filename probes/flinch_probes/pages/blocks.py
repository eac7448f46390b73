"""A report's page, and its text and tables."""

from collections.abc import Iterable

from markupsafe import Markup

_PAGE = Markup("""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 64rem; margin: 2rem auto;
       padding: 0 1rem; }}
h2 {{ margin-top: 2.5rem; border-bottom: 1px solid #d9dee7; }}
p {{ max-width: 48rem; }}
.table {{ overflow-x: auto; margin: 1rem 0; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .25rem .7rem; border-bottom: 1px solid #e8ebf0; text-align: left; vertical-align: top; }}
th {{ background: #f4f6f9; }}
.row {{ display: flex; flex-wrap: wrap; gap: 1rem; }}
img {{ width: 31rem; max-width: 100%; }}
</style>
<h1>{title}</h1>
{body}
</html>
""")


def page(title: str, blocks: Iterable[Markup]) -> str:
    return str(_PAGE.format(title=title, body=Markup("\n").join(blocks)))


def heading(text: str) -> Markup:
    return Markup("<h2>{}</h2>").format(text)


def paragraph(text: str) -> Markup:
    return Markup("<p>{}</p>").format(text)


def side_by_side(*blocks: Markup) -> Markup:
    return Markup('<div class="row">{}</div>').format(Markup().join(blocks))


def table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> Markup:
    body = Markup("\n").join([_row("th", columns), *(_row("td", row) for row in rows)])
    return Markup('<div class="table"><table>{}</table></div>').format(body)


def _row(tag: str, cells: Iterable[object]) -> Markup:
    return Markup("<tr>{}</tr>").format(Markup().join(Markup("<{0}>{1}</{0}>").format(tag, cell) for cell in cells))
