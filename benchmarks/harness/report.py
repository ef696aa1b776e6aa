"""The table of a suite, in Markdown, and its means."""

from statistics import geometric_mean, median

from .cases import PROJECT


def best_peer(row):
    return min((engine for engine in row.figures if engine != PROJECT), key=lambda engine: row.figures[engine].seconds)


def ratio(row):
    return row.figures[best_peer(row)].seconds / row.figures[PROJECT].seconds


def extra(row):
    """What the first call costs beyond that of the reference."""
    return row.figures[PROJECT].first_call - next(iter(row.figures.values())).first_call


def _figure(value):
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _cells(cells):
    return f"| {' | '.join(cells)} |"


def header(engines, restarts, with_memory):
    more = ["Over the best peer", "First call"] + ["From disk"] * restarts + ["Peak MB (NumPy's)"] * with_memory
    return _cells(["Milliseconds", *engines, *more]) + "\n|---" + "|--:" * (len(engines) + len(more)) + "|"


def line(row, engines):
    blank = {engine: "wrong" for engine, error in row.errors.items() if error == "wrong result"}
    times = [_figure(row.figures[e].seconds * 1e3) if e in row.figures else blank.get(e, "") for e in engines]
    if not (ours := row.figures.get(PROJECT)):
        return _cells([row.name, *times, row.errors.get(PROJECT, "")])
    more = [f"{ratio(row):.2f}×", *(_figure(each * 1e3) for each in (ours.first_call, ours.from_disk) if each)]
    if ours.peak_bytes is not None:
        numpy = row.figures.get("numpy")
        more.append(f"{ours.peak_bytes / 1e6:.2f}" + (f" ({numpy.peak_bytes / 1e6:.2f})" if numpy else ""))
    return _cells([row.name, *times, *more])


def summary(rows):
    rows = [row for row in rows if PROJECT in row.figures]
    groups = {name: [row for row in rows if name in row.groups] for row in rows for name in row.groups}
    for name, members in (groups | {"All": rows} if rows else {}).items():
        ratios, worst = [ratio(row) for row in members], min(members, key=ratio)
        yield (
            f"{name}: geometric mean {geometric_mean(ratios):.2f}× over {len(ratios)} cases, "
            f"{sum(each < 0.9 for each in ratios)} under 0.9×, worst {ratio(worst):.2f}× ({worst.name})"
        )
    for title, seconds in (
        ("First calls", [row.figures[PROJECT].first_call for row in rows]),
        ("Beyond the reference's", [extra(row) for row in rows]),
        ("The best peer's", [row.figures[best_peer(row)].first_call for row in rows]),
        ("From disk", [each for row in rows if (each := row.figures[PROJECT].from_disk)]),
    ):
        if seconds:
            yield f"{title}: median {median(seconds):.3f} s, worst {max(seconds):.3f} s"
