"""Bar charts side by side, as SVG."""

from html import escape

_LABELS, _PANEL, _ROW = 190, 230, 30


def bars(names: list[str], panels: dict[str, list[tuple[float, str]]]) -> str:
    """Each panel has a (value, label) for each name. The first name is ours."""
    width, height = _LABELS + _PANEL * len(panels), 52 + _ROW * len(names)
    shapes = [f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>']
    for row, name in enumerate(names):
        shapes.append(f'<text x="14" y="{60 + _ROW * row}">{escape(name)}</text>')
    for column, (title, values) in enumerate(panels.items()):
        x, longest = _LABELS + _PANEL * column, max(value for value, _ in values)
        shapes.append(f'<text x="{x}" y="28" font-weight="600">{escape(title)}</text>')
        for row, (value, label) in enumerate(values):
            y, length = 46 + _ROW * row, round((_PANEL - 64) * value / longest)
            colour = "#aab1c2" if row else "#3f5bd9"
            shapes.append(f'<rect x="{x}" y="{y}" width="{length}" height="19" fill="{colour}"/>')
            shapes.append(f'<text x="{x + length + 6}" y="{y + 14}">{escape(label)}</text>')
    style = 'font-family="sans-serif" font-size="13" fill="#1b1f2b"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {style}>'
    return "\n".join([opening, *shapes, "</svg>\n"])
