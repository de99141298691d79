"""GMQL's operators as plain loops. A dataset is a list of (metadata, rows)."""

import statistics
from collections import Counter, namedtuple
from itertools import groupby, pairwise

Row = namedtuple("Row", "chr left right strand values")  # values: a tuple, with None for null
RADIUS = 100_000


def compatible(a, b):
    return a.chr == b.chr and {a.strand, b.strand} != {"+", "-"}


def overlap(a, b):
    return compatible(a, b) and a.left < b.right and b.left < a.right


def distance(a, b):
    least = min(abs(a.left - b.right), abs(b.left - a.right))
    return -least if overlap(a, b) else least


def aggregate(name, values):
    known = sorted(value for value in values if value is not None)
    size, half = len(known), len(known) // 2
    if name == "COUNT":
        return len(values)
    if name in ("BAG", "BAGD"):
        words = ["."] * (len(values) - size) + list(map(str, known))
        return ",".join(words if name == "BAG" else dict.fromkeys(words)) or None
    if size < 1 + (name == "STD"):
        return None
    if name in ("Q1", "Q3"):
        at = half // 2 + half * (name == "Q3")
        return (known[at - 1] + known[at]) / 2 if size % 2 == 0 and at else known[at]
    functions = {
        "SUM": sum,
        "MIN": min,
        "MAX": max,
        "AVG": statistics.mean,
        "STD": statistics.stdev,
    }
    return functions.get(name, statistics.median)(known)


def aggregates(wanted, rows):
    """`wanted` has names of aggregates, each with the number of its value."""
    return tuple(aggregate(name, [row.values[at] for row in rows]) for name, at in wanted)


def are_partners(one, other, keys):
    return all(set(one.get(key, ())) & set(other.get(key, ())) for key in keys)


def pairs(first, second, keys):
    for one, anchors in first:
        for other, experiments in second:
            if are_partners(one, other, keys):
                metadata = {f"REF.{name}": values for name, values in one.items()}
                metadata |= {f"EXP.{name}": values for name, values in other.items()}
                yield metadata, (one, other), anchors, experiments


def groups(dataset, keys):
    found = {}
    for sample in dataset:
        key = tuple(frozenset(sample[0].get(name, ())) for name in keys)
        if any(key) or not keys:
            found.setdefault(key, []).append(sample)
    for members in found.values():
        names = {name for metadata, _ in members for name in metadata}
        united = {name: {v for own, _ in members for v in own.get(name, ())} for name in names}
        yield united, [rows for _, rows in members]


def merge(dataset, keys):
    return [
        (own, [row for rows in members for row in rows]) for own, members in groups(dataset, keys)
    ]


def map_(first, second, keys, wanted):
    def mapped(row, experiments):
        hits = [other for other in experiments if overlap(row, other)]
        return row._replace(values=(*row.values, len(hits), *aggregates(wanted, hits)))

    return [
        (metadata, [mapped(row, experiments) for row in anchors])
        for metadata, _, anchors, experiments in pairs(first, second, keys)
    ]


def difference(first, second, keys, exact):
    def removes(a, b):
        return compatible(a, b) and a[1:3] == b[1:3] if exact else overlap(a, b)

    result = []
    for metadata, rows in first:
        partners = [own for other, own in second if are_partners(metadata, other, keys)]
        if partners or not keys:
            kept = {a for a in rows if not any(removes(a, b) for own in partners for b in own)}
            result.append((metadata, list(kept)))
    return result


def satisfies(atom, a, b):
    name, limit = atom
    if name in ("UP", "DOWN"):
        return b.right <= a.left if (name == "UP") == (a.strand != "-") else b.left >= a.right
    gap = distance(a, b)
    return {"DLE": gap <= limit, "DL": gap < limit, "DGE": gap >= limit, "DG": gap > limit}[name]


def neighbours(a, experiments, before, nearest, after):
    """A stage has at most one atom of each sort: upper limit, lower limit and side."""
    found = [b for b in experiments if compatible(a, b) and all(satisfies(x, a, b) for x in before)]
    if (before or nearest) and not any(name in ("DLE", "DL") for name, _ in before):
        found = [b for b in found if distance(a, b) <= RADIUS]
    if nearest and found:
        limit = sorted(distance(a, b) for b in found)[:nearest][-1]
        found = [b for b in found if distance(a, b) <= limit]
    return [b for b in found if all(satisfies(atom, a, b) for atom in after)]


def joined(a, b, output):
    left, right, values = min(a.left, b.left), max(a.right, b.right), a.values + b.values
    common = max(a.left, b.left), min(a.right, b.right), a.strand if a.strand == b.strand else "*"
    return {
        "LEFT": a._replace(values=values),
        "RIGHT": b._replace(values=values),
        "CONTIG": Row(a.chr, left, right, a.strand, values),
        "INTERSECTION": Row(a.chr, *common, values) if overlap(a, b) else None,
        "BOTH": a._replace(values=a.values + b[:4] + b.values),
        "LEFT_DISTINCT": a,
        "RIGHT_DISTINCT": b,
    }[output]


def join(first, second, keys, predicate, output, equal):
    result = []
    for metadata, sides, anchors, experiments in pairs(first, second, keys):
        rows = []
        for a in anchors:
            alike = [
                b
                for b in experiments
                if all(None is not a.values[at] == b.values[at] for at in equal)
            ]
            rows += filter(None, (joined(a, b, output) for b in neighbours(a, alike, *predicate)))
        if output.endswith("DISTINCT"):
            metadata, rows = sides[output.startswith("RIGHT")], list(set(rows))
        result.append((metadata, rows))
    return result


def runs(rows, least, most, kind):
    """(left, right, depth), of rows on one chromosome and strand."""
    edges = sorted({edge for row in rows for edge in (row.left, row.right)})
    steps = [(a, b, sum(row.left <= a < row.right for row in rows)) for a, b in pairwise(edges)]

    def inside(step):
        return max(least, 1) <= step[2] <= most

    def joined_by(key):
        alike = [list(own) for _, own in groupby(steps, key)]
        return [(own[0][0], own[-1][1], max(step[2] for step in own)) for own in alike]

    if kind in ("normal", "flat"):
        return list(filter(inside, joined_by(inside)))
    levels = joined_by(lambda step: step[2])
    depths = [0, *(level[2] for level in levels), 0]
    return [
        level
        for level, before, depth, after in zip(levels, depths, depths[1:], depths[2:], strict=False)
        if inside(level)
        if kind == "histogram"
        or (after < depth and (before < depth or before > most))
        or (before < depth and after > most)
    ]


def cover(dataset, keys, bounds, kind, wanted):
    is_stranded = all(row.strand != "*" for _, rows in dataset for row in rows)
    result = []
    for metadata, members in groups(dataset, keys):
        rows = [row if is_stranded else row._replace(strand="*") for own in members for row in own]
        everyone = len(members) if keys else sum(map(bool, members))
        least, most = (everyone if bound == "ALL" else bound for bound in bounds)
        least, most = 1 if least == "ANY" else least, len(rows) if most == "ANY" else most
        covered = []
        for name, strand in Counter((row.chr, row.strand) for row in rows):
            own = [row for row in rows if (row.chr, row.strand) == (name, strand)]
            for left, right, depth in runs(own, least, most, kind):
                hits = [row for row in own if row.left < right and left < row.right]
                lefts, rights = [row.left for row in hits], [row.right for row in hits]
                span, common = max(rights) - min(lefts), max(min(rights) - max(lefts), 0)
                if kind == "flat":
                    left, right = min(lefts), max(rights)
                values = depth, (right - left) / span, common / span, *aggregates(wanted, hits)
                covered.append(Row(name, left, right, strand, values))
        result.append((metadata, covered))
    return result


def group_regions(dataset, keys, wanted):
    def grouped(rows):
        alike = {}
        for row in rows:
            key = row._replace(values=tuple(row.values[at] for at in keys))
            alike.setdefault(key, []).append(row)
        return [
            key._replace(values=key.values + aggregates(wanted, own)) for key, own in alike.items()
        ]

    return [(metadata, grouped(rows)) for metadata, rows in dataset]
