"""Who won a table, by how much, and whether the seeds can tell."""

from statistics import fmean

from noisylab.results.captions import line_name
from noisylab.results.layout import Table
from noisylab.results.recipe_differences import own_recipes
from noisylab.results.rows import Row, group, headline, telling_settings, variant_name
from noisylab.results.statistics.intervals import CONFIDENCE, BySeed, beats_all, paired_difference


def verdict(table: Table, rows: list[Row]) -> str:
    """Rows compete by their mean over the columns, so only those that ended well in every column can."""
    name = headline(table, rows)
    measure, rows = table.measure(name), [row for row in rows if not row.quoted]
    variants, columns = group(rows, variant_name), group(rows, lambda row: row.column)
    if len(variants) < 2 or measure.higher_is_better is None:
        return ""
    if any(row.pending for row in rows):
        return "No winner yet: runs are pending."
    sign = 1 if measure.higher_is_better else -1
    names = {variant: line_name(own, telling_settings(own[0])) for variant, own in variants.items()}
    whole = {
        variant: own
        for variant, own in variants.items()
        if len(own) == len(columns) and all(row.values[name] and not row.diverged for row in own)
    }
    if len(whole) < 2:
        return f"No winner: fewer than two rows have a result for {measure.label} in every column."
    merits = {variant: _by_seed(own, name, sign) for variant, own in whole.items()}
    first, second, *others = sorted(merits, key=lambda variant: -fmean(merits[variant].values()))
    margin = fmean(merits[first].values()) - fmean(merits[second].values())
    what = f"{measure.label} test accuracy" if measure.is_accuracy else measure.label
    what += f", as a mean over the {len(columns)} columns" * (len(columns) > 1)
    if not round(margin, measure.digits):
        sentences = [f"{names[first]} and {names[second]} are level at the top in {what}."]
    else:
        doubted = [names[one] for one in others if not beats_all(merits[first], [merits[one]])]
        wins = not doubted and beats_all(merits[first], [merits[second]])
        amount = f"{margin:.{measure.digits}f}{' points' * measure.is_accuracy}"
        sentences = [
            f"{names[first]} {'wins' if wins else 'leads'}, {amount} ahead of {names[second]} in {what}.",
            _significance(merits[first], merits[second], doubted, measure.digits),
        ]
        if len(columns) > 1:
            led = sum(_is_best(row, columns[row.column], name, sign) for row in whole[first])
            sentences.append(f"It is best in {led} of them.")
    recipes = own_recipes([*whole[first], *whole[second]])
    if {row.column: recipes.get(id(row.cell)) for row in whole[first]} != {
        row.column: recipes.get(id(row.cell)) for row in whole[second]
    }:
        sentences.append("The two were not trained alike: the table says how their recipes differ.")
    if apart := [names[variant] for variant in variants if variant not in whole]:
        sentences.append(f"Not compared, for lack of some results: {'; '.join(apart)}.")
    return " ".join(sentences)


def _by_seed(rows: list[Row], name: str, sign: int) -> BySeed:
    seeds = dict.fromkeys(seed for row in rows for seed in row.values[name])
    return {seed: sign * fmean(row.values[name][seed] for row in rows if seed in row.values[name]) for seed in seeds}


def _is_best(row: Row, rivals: list[Row], name: str, sign: int) -> bool:
    means = (sign * fmean(one.values[name].values()) for one in rivals if one.values[name])
    return sign * fmean(row.values[name].values()) >= max(means)


def _significance(first: BySeed, second: BySeed, doubted: list[str], digits: int) -> str:
    lead = paired_difference(first, second)
    if lead is None or lead.count < 2:
        return "One seed cannot tell whether that lead is significant."
    if lead.interval is None:
        return f"The lead is the same at all {lead.count} seeds, which gives no interval."
    low, high = lead.interval
    interval = f"paired {100 * CONFIDENCE:g} % interval {low:+z.{digits}f} to {high:+z.{digits}f}, {lead.count} seeds"
    if low <= 0:
        return f"That lead is not significant ({interval})."
    return f"That lead is significant ({interval})" + (f", but the one over {doubted[0]} is not." if doubted else ".")
