"""Random datasets, in the plain form of brute_force and as the product's."""

import pandas as pd
from hypothesis import strategies as st

import gpfdask.regions as gl
from tests.regions.brute_force import Row

FIELDS = ["score", "name"]
CHROMOSOME = 250_000_000


def random_dataset(random, strands, lengths):
    """Crowded, so that regions touch, nest and repeat. Some samples have none."""
    samples = []
    for number in range(random.randint(1, 3)):
        metadata = {"id": [str(number)], "cell": random.sample("abc", random.randint(0, 2))}
        rows = []
        for _ in range(random.choice([0, 3, 8, 14])):
            left, length = random.choice([0, *range(40)]), random.choice(lengths)
            values = random.choice([None, -1.5, 0.0, 2.0, 7.0]), random.choice([None, *"xyZ"])
            name = random.choice(["chr2", "chr2", "chr2", "chr10", "a_scaffold_with_a_long_name"])
            rows.append(Row(name, left, left + length, random.choice(strands), values))
            rows += rows[-1:] * (random.random() < 0.1)
        samples.append(({name: own for name, own in metadata.items() if own}, rows))
    return samples


def datasets(lengths=(0, 1, 1, 2, 3, 5, 8, 20, CHROMOSOME), strands=("+-*", "+-", "*")):
    randoms = st.randoms(use_true_random=True)
    return st.builds(random_dataset, randoms, st.sampled_from(strands), st.just(lengths))


partition_sizes = st.sampled_from([3, 5, 11, None])
keys = st.sampled_from([[], ["cell"], ["cell", "id"]])
aggregates = st.lists(
    st.sampled_from(
        [(name, 0) for name in ("COUNT", "SUM", "MIN", "MAX", "AVG", "STD", "MEDIAN", "Q1", "Q3")]
        + [(name, at) for name in ("BAG", "BAGD") for at in (0, 1)]
    ),
    max_size=5,
)


def ours(dataset):
    rows = [(at, *row[:4], *row.values) for at, (_, own) in enumerate(dataset) for row in own]
    regs = pd.DataFrame(rows, columns=["sample", "chr", "start", "stop", "strand", *FIELDS])
    meta = pd.DataFrame([metadata for metadata, _ in dataset])
    regs = regs.astype({"score": float, "name": "string"})
    return gl.from_pandas(regs, meta, sample_name="sample").to_GMQLDataset()


def our_aggregates(wanted):
    return {
        f"new{number}": gl.COUNT() if name == "COUNT" else getattr(gl, name)(FIELDS[at])
        for number, (name, at) in enumerate(wanted)
    }


def plain(query):
    result = query.materialize()
    regs = result.regs.astype(object).where(result.regs.notna(), None)
    rows = {sample: [] for sample in result.meta.index}
    for sample, *row in regs.itertuples():
        rows[sample].append(Row(*row[:4], tuple(row[4:])))
    return [(dict(result.meta.loc[sample]), own) for sample, own in rows.items()]


def canonical(dataset):
    """Without the order of samples and rows, or the last digits of numbers."""

    def cell(value):
        return f"{value + 0.0:.10g}" if isinstance(value, int | float) else repr(value)

    return sorted(
        (
            sorted((name, sorted(values)) for name, values in metadata.items() if values),
            sorted((*row[:4], *map(cell, row.values)) for row in rows),
        )
        for metadata, rows in dataset
    )


def assert_same(query, expected):
    assert canonical(plain(query)) == canonical(expected)
