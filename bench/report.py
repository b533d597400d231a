"""The table, and the chart."""

import statistics

from bench.targets import PEERS
from rich.markup import escape
from rich.table import Table


def duration(seconds):
    unit, scale = ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    number = seconds * scale
    return f"{number:.{(number < 100) + (number < 10)}f} {unit}"


def print_results(console, results, verdicts):
    missed = {verdict.subject for verdict in verdicts if not verdict.met}
    table = Table("case", "opweld", "fastest peer", "speed-up", "others", "", box=None)
    for result in sorted(results, key=lambda each: (each.group, each.speedup or 0)):
        subject, peer = f"{result.group}: {result.name}", result.fastest_peer
        others = [
            f"{name} {duration(time)}"
            for name, time in result.seconds.items()
            if name not in {*PEERS, "opweld"}
        ]
        table.add_row(
            escape(subject),
            duration(result.seconds["opweld"]),
            f"{peer} {duration(result.seconds[peer])}" if peer else "",
            f"{result.speedup:.2f}x" if peer else "",
            ", ".join(others),
            "[red]MISSED[/]" if subject in missed else "",
        )
    console.print(table)
    for verdict in verdicts:
        if not verdict.met or "geometric mean" in verdict.subject:
            mark = "met" if verdict.met else "[red]MISSED[/]"
            console.print(
                f"{mark} {escape(verdict.subject)}: {verdict.measure} is "
                f"{verdict.value:.3g}; the target is {verdict.relation} {verdict.limit}"
            )
    console.print(f"{sum(verdict.met for verdict in verdicts)} of {len(verdicts)} targets met")


def chart_label(result):
    """None for a case that the chart leaves out. Operators of one size share a label."""
    name, facts = result.name, result.facts
    match result.group:
        case "lamb" if name.endswith(" float32"):
            return f"LAMB step, {facts['model']}"
        case "multilabel" if facts["backward"]:
            return f"Multilabel loss {name}"
        case "poisson" if facts["dtype"] == "f32":
            return f"Poisson loss, {name}"
        case "graphs" if "bf16" not in name:
            return f"Graph: {name}"
        case "operators":
            _, size, _, *layout = name.split()
            return "Operators, other layouts" if layout else f"13 operators, {size} elements"
    return None


def chart_rows(results):
    """(label, group, geometric mean of the speed-ups)."""
    rows = {}
    for result in results:
        if result.speedup and (label := chart_label(result)):
            rows.setdefault((label, result.group), []).append(result.speedup)
    return [(*key, statistics.geometric_mean(each)) for key, each in rows.items()]


def draw_chart(results, title, path):
    import matplotlib.figure

    rows = chart_rows(results)[::-1]
    if not rows:
        return
    groups = list(dict.fromkeys(group for _, group, _ in rows))
    figure = matplotlib.figure.Figure(figsize=(8.5, 1.2 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    speedups = [speedup for _, _, speedup in rows]
    colours = [f"C{groups.index(group)}" for _, group, _ in rows]
    bars = axes.barh(
        [label for label, _, _ in rows], [each - 1 for each in speedups], left=1, color=colours
    )
    axes.bar_label(bars, [f"{each:.{each < 10:d}f}x" for each in speedups], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(
        xscale="log",
        xlim=(min(1, *speedups) / 1.8, max(speedups) * 2),
        xlabel="speed against the fastest peer of each case",
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(y=0.01)
    figure.suptitle(title, fontsize=10)
    figure.savefig(path, dpi=110)
