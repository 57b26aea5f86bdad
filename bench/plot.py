"""Small bar charts, in colours that read on a light page and on a dark one."""

ACCENT, MUTED, INK = "#2f81f7", "#8b949e", "#747d88"
COLUMNS, WIDTH, HEIGHT = 3, 280, 124
LABEL, BAR = 70, 130


def draw(panels, names):
    """A panel is (title, hint, values by name, unit). The first of `names` stands out."""
    width, height = COLUMNS * WIDTH, -(-len(panels) // COLUMNS) * HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="system-ui, sans-serif" font-size="12" '
        f'fill="{INK}" role="img">',
        f"<title>{', '.join(names)}: compared</title>",
    ]
    for index, panel in enumerate(panels):
        row, column = divmod(index, COLUMNS)
        lines.append(f'<g transform="translate({column * WIDTH + 4} {row * HEIGHT})">')
        lines += [*_panel(*panel, names), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _panel(title, hint, values, unit, names):
    yield f'<text y="18" font-size="14" font-weight="600">{title}</text>'
    yield f'<text y="34" font-size="11">{hint}</text>'
    for row, name in enumerate(name for name in names if name in values):
        y, length = 44 + row * 21, max(1, round(BAR * values[name] / max(values.values())))
        colour = ACCENT if name == names[0] else MUTED
        yield f'<text y="{y + 11}">{name}</text>'
        yield f'<rect x="{LABEL}" y="{y}" width="{length}" height="14" rx="2" fill="{colour}"/>'
        yield f'<text x="{LABEL + length + 6}" y="{y + 11}">{unit(values[name])}</text>'
