"""Every operator against plain loops, under any partitioning."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpfdask.regions as gl
from gpfdask.regions.execution.plan import Execution
from tests.regions import brute_force as slow
from tests.regions import strategies as some
from tests.regions.strategies import FIELDS, assert_same, our_aggregates, ours, plain

pytestmark = pytest.mark.usefixtures("_on_a_cluster")

few = settings(max_examples=15)
many = settings(max_examples=3 * few.max_examples)
limits = st.integers(-6, 12)
stages = st.tuples(
    st.none() | st.tuples(st.sampled_from(["DLE", "DL"]), limits),
    st.none() | st.tuples(st.sampled_from(["DGE", "DG"]), limits),
    st.sampled_from([None, None, ("UP", None), ("DOWN", None)]),
).map(lambda atoms: list(filter(None, atoms)))
OUTPUTS = ["LEFT", "RIGHT", "CONTIG", "INTERSECTION", "BOTH", "LEFT_DISTINCT", "RIGHT_DISTINCT"]


@few
@given(some.datasets(), some.datasets(), some.keys, some.aggregates, some.partition_sizes)
def test_map(first, second, keys, wanted, size):
    gl.set_partition_size(size)
    query = ours(first).map(ours(second), our_aggregates(wanted), keys)
    assert_same(query, slow.map_(first, second, keys, wanted))


@many
@given(
    st.tuples(some.datasets(), some.datasets(), st.sampled_from([[], [], ["cell"]])),
    st.tuples(stages, st.just(0), st.just([])) | st.tuples(stages, st.integers(1, 3), stages),
    st.sampled_from(OUTPUTS),
    st.sampled_from([[], [], [], [0], [1], [0, 1]]),
    some.partition_sizes,
)
def test_join(sides, predicate, output, equal, size):
    gl.set_partition_size(size)
    (first, second, keys), (before, nearest, after) = sides, predicate
    named = [*before, *[("MD", nearest)] * bool(nearest), *after]
    atoms = [getattr(gl, name)(*[number] * (number is not None)) for name, number in named]
    on = [FIELDS[at] for at in equal]
    query = ours(first).join(ours(second), atoms, output, keys, left_on=on, right_on=on)
    assert_same(query, slow.join(first, second, keys, predicate, output, equal))


@many
@given(
    some.datasets(),
    some.keys,
    st.sampled_from(
        [(1, "ANY"), ("ANY", 1), (0, 2), (2, 3), (2, "ANY"), ("ALL", "ANY"), (1, "ALL")]
    ),
    st.sampled_from(["normal", "flat", "summit", "histogram"]),
    some.aggregates,
    some.partition_sizes,
)
def test_cover(dataset, keys, bounds, kind, wanted, size):
    gl.set_partition_size(size)
    query = ours(dataset).cover(*bounds, keys, our_aggregates(wanted), kind)
    assert_same(query, slow.cover(dataset, keys, bounds, kind, wanted))


@few
@given(some.datasets(), some.datasets(), some.keys, st.booleans(), some.partition_sizes)
def test_difference(first, second, keys, exact, size):
    gl.set_partition_size(size)
    second = [*second, (first[0][0], first[0][1][::2])] if exact else second
    query = ours(first).difference(ours(second), keys, exact)
    assert_same(query, slow.difference(first, second, keys, exact))


@few
@given(some.datasets(), st.sampled_from([[], [0], [1, 0]]), some.aggregates, some.partition_sizes)
def test_group_of_regions(dataset, keys, wanted, size):
    gl.set_partition_size(size)
    query = ours(dataset).merge().regs_group([FIELDS[at] for at in keys], our_aggregates(wanted))
    assert_same(query, slow.group_regions(slow.merge(dataset, []), keys, wanted))


@few
@given(some.datasets())
def test_group_of_samples(dataset):
    wanted = {"size": gl.COUNTSAMP(), "last": gl.MAX("id"), "ids": gl.BAG("id")}
    for metadata, _ in plain(ours(dataset).meta_group(["cell"], wanted)):
        cells = set(metadata.get("cell", []))
        ids = [own["id"][0] for own, _ in dataset if set(own.get("cell", [])) == cells]
        assert [metadata[name][0] for name in wanted] == [
            f"{len(ids)}",
            f"{ids[-1]}.0",
            ",".join(ids),
        ]
        assert (metadata["_group"] == ["0"]) == (not cells)


@few
@given(some.datasets(), some.datasets(), some.keys, some.partition_sizes)
def test_union_and_merge(first, second, keys, size):
    gl.set_partition_size(size)
    left = [(own | {"_provenance": ["LEFT"]}, rows) for own, rows in first]
    right = [
        (
            own | {"_provenance": ["RIGHT"]},
            [row._replace(values=(None, row.values[1])) for row in rows],
        )
        for own, rows in second
    ]
    union = ours(first).union(ours(second).reg_project(["name"]))
    assert_same(union, left + right)
    assert_same(union.merge(keys), slow.merge(left + right, keys))


@few
@given(some.datasets(), some.aggregates.filter(bool), some.partition_sizes)
def test_extend(dataset, wanted, size):
    gl.set_partition_size(size)
    results = plain(ours(dataset).extend(aggregates := our_aggregates(wanted)))
    for (metadata, _), (_, rows) in zip(results, dataset, strict=True):
        for name, value in zip(aggregates, slow.aggregates(wanted, rows), strict=True):
            if not rows:
                assert not metadata.get(name)
            elif isinstance(value, str | None):
                assert metadata[name] in ([[value]] if value else [["null"], ["NaN"]])
            else:
                assert float(*metadata[name]) == pytest.approx(value, abs=2e-8)


def selected(dataset, least):
    def holds(row):
        score, name = row.values
        start = row.right if row.strand == "-" else row.left
        is_high = score is not None and score != 2 and score > least
        return (is_high or name == "x") and not (start < 9 or row.chr != "chr2")

    return [(own, kept) for own, rows in dataset if (kept := list(filter(holds, rows)))]


def our_selected(ds, least):
    is_high = (ds.score != 2) & (ds.score > least)
    return ds.reg_select((is_high | ds.name.isin(["x"])) & ~((ds.start < 9) | (ds.chr != "chr2")))


@few
@given(some.datasets(), some.datasets(), st.integers(-2, 7), some.partition_sizes)
def test_select_drops_samples_for_all_later_operators(first, second, least, size):
    gl.set_partition_size(size)
    one, kept, other = ours(first), selected(second, least), our_selected(ours(second), least)
    partnered = [
        own for own in first if any(slow.are_partners(own[0], m, ["cell"]) for m, _ in kept)
    ]
    assert_same(other, kept)
    assert_same(one.map(other), slow.map_(first, kept, [], []))
    assert_same(other.merge(["cell"]), slow.merge(kept, ["cell"]))
    assert_same(one.difference(other, ["cell"]), slow.difference(first, kept, ["cell"], False))
    assert_same(one.select(semiJoinDataset=other, semiJoinMeta=["cell"]), partnered)


@few
@given(some.datasets(), st.integers(-9, 9), st.integers(-9, 9), some.partition_sizes)
def test_project_follows_the_strand(dataset, before, after, size):
    gl.set_partition_size(size)

    def moved(row):
        left, right = row.left - before, row.left + after
        if row.strand == "-":
            left, right = row.right - after, row.right + before
        half = None if row.values[0] is None else row.values[0] / 2
        values = row.values[1], row.right - row.left, half
        return row._replace(left=max(left, 0), right=right, values=values)

    ds = ours(dataset)
    new = {"start": ds.start - before, "stop": after + ds.start, "length": ds.stop - ds.start}
    query = ds.reg_project(all_but=["score"], new_field_dict=new | {"half": ds.score / 2})
    expected = [(own, [r for r in map(moved, rows) if r.left < r.right]) for own, rows in dataset]
    assert_same(query, expected)


@few
@given(
    some.datasets(),
    st.tuples(st.booleans(), st.booleans()),
    st.sampled_from([(None, None), ("top", 3), ("top", 0), ("topp", 40), ("topg", 1)]),
    some.partition_sizes,
)
def test_order_of_regions(dataset, ascending, limit, size):
    gl.set_partition_size(size)
    top, k = limit
    query = ours(dataset).order(None, None, None, None, ["name", "score"], ascending, top, k)
    for (_, result), (_, rows) in zip(plain(query), dataset, strict=True):
        values = [row.values for row in rows]
        values.sort(key=lambda own: (own[0] is not None, own[0] or 0), reverse=not ascending[1])
        values.sort(key=lambda own: own[1] or "", reverse=not ascending[0])
        if top in (None, "top"):
            values.sort(key=lambda own: own[1] is None)
        names = [name if top == "topg" else "" for _, name in values]
        ranked = [(*own, names[: at + 1].count(names[at])) for at, own in enumerate(values)]
        most = len(rows) * k // 100 if top == "topp" else k or len(rows)
        assert [row.values for row in result] == [own for own in ranked if own[2] <= most]
        assert {row._replace(values=row.values[:2]) for row in result} <= set(rows)


@few
@given(some.datasets(), some.datasets(), st.sampled_from([6, 11]))
def test_even_the_order_of_rows_is_that_of_any_partitioning(first, second, size):
    query = ours(first).flat_cover(1, 2).join(ours(second), [gl.DLE(5)], "RIGHT")
    gl.set_partition_size(None)
    whole = plain(query)
    gl.set_partition_size(size)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Execution, "is_at_hand", lambda *_: False)  # as among several workers
        assert plain(query) == whole
