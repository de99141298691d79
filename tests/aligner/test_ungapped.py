"""Reads that unique k-mers place, against plain counts, a search of every place, and minibwa."""

from collections import Counter

import minibwa
import numpy as np
import pytest

from gpfdask.aligner import ungapped
from gpfdask.aligner.index import building, text, unique_kmers
from gpfdask.aligner.index.unique_kmers import UniqueKmers
from gpfdask.aligner.insert_size import InsertSize
from gpfdask.formats.fasta import Reference
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Ragged
from tests.aligner.test_minibwa import reverse_complement
from tests.sam import random_bases


def mutated(rng, bases, count):
    letters = list(bases)
    for at in rng.choice(len(letters), count, replace=False):
        letters[at] = rng.choice([base for base in "ACGT" if base != letters[at]])
    return "".join(letters)


def indexed(folder, *contigs):
    (path := folder / "ref.fa").write_text("".join(f">c{n}\n{c}\n" for n, c in enumerate(contigs)))
    reference = Reference.open(path)
    built = building.find_or_build_kmers(reference, building.Machine(2, 10**9, lambda *step: None))
    return reference, UniqueKmers.load(built, sum(map(len, contigs)))


def repetitive(rng):
    """Copies of one element, near and far from it, on both strands; STRs; and Ns."""
    element, parts = random_bases(rng, 400), []
    for differences in 0, 0, 2, 5, 10, 20, 40:
        copy = mutated(rng, element, differences)
        tandem = random_bases(rng, rng.integers(1, 5)) * 12
        parts += [reverse_complement(copy) if len(parts) % 2 else copy, tandem]
        parts.append(random_bases(rng, 200))
    return "".join(parts[:9]) + "NNRN" + "".join(parts[9:15]), "".join(parts[15:])


def draw(rng, contigs, length):
    contig = contigs[rng.integers(len(contigs))]
    start = rng.integers(len(contig) - length + 1)
    read = mutated(rng, contig[start : start + length], rng.integers(6))
    return reverse_complement(read) if rng.random() < 0.5 else read


@pytest.mark.parametrize("piece", [text.PIECE, 500])
def test_a_marked_kmer_occurs_once_and_most_that_do_are_marked(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(text, "PIECE", piece)
    monkeypatch.setattr(unique_kmers, "BATCH", 170)
    reference, kmers = indexed(tmp_path, *repetitive(np.random.default_rng(1)), "ACGT")
    file, k = reference.fasta.read_text(), kmers.k
    words = {last: file[last + 1 - k : last + 1] for last in range(k, len(file))}
    words = {at: min(w, reverse_complement(w)) for at, w in words.items() if set(w) <= set("ACGT")}
    counts = Counter(words.values())
    unique = {last for last, word in words.items() if counts[word] == 1}
    marked = set(np.flatnonzero(np.unpackbits(kmers.marks, bitorder="little")))
    assert set(kmers.anchors) - {0} <= marked <= unique
    assert len(marked) > 0.6 * len(unique)


@pytest.mark.parametrize("length", [36, 100, 250])
def test_every_other_place_has_as_many_more_mismatches_as_the_margin_says(tmp_path, length):
    rng = np.random.default_rng(length)
    reference, kmers = indexed(tmp_path, *(contigs := repetitive(rng)))
    reads = [draw(rng, contigs, length) for _ in range(200)]
    hits, margins = ungapped.place(Ragged.of(reads), reference.genome, kmers)
    windows = np.lib.stride_tricks.sliding_window_view(reference.genome.bases, length)
    assert len(margins) > 20
    for read, contig, pos, is_reverse, margin in zip(
        hits.read, hits.contig, hits.pos, hits.is_reverse, margins, strict=True
    ):
        strands = reads[read], reverse_complement(reads[read])
        found = np.array([(windows != np.frombuffer(s.encode(), "u1")).sum(1) for s in strands])
        own = int(is_reverse), reference.genome.starts[contig] + pos
        mismatches, found[own] = found[own], length
        assert mismatches <= ungapped.MOST_MISMATCHES
        assert found.min() >= mismatches + margin


def test_no_read_is_placed_that_minibwa_would_clip_or_give_a_gap(tmp_path):
    rng = np.random.default_rng(2)
    units = (random_bases(rng, rng.integers(1, 7)) for _ in range(60))
    contig = "".join(random_bases(rng, 170) + unit * rng.integers(2, 9) for unit in units)
    reference, kmers = indexed(tmp_path, contig)
    reads = []
    for start in rng.integers(len(contig) - 200, size=6000):
        at, size = rng.integers(1, 25), rng.integers(1, 13)
        at, bases = rng.choice([at, 150 - at]), contig[start : start + 200]
        edited = bases[:at] + rng.choice([bases[at + size :], bases[max(at - size, 0) :]])
        reads.append(mutated(rng, edited[:150], rng.integers(3)))
    hits = ungapped.proven_hits(Ragged.of(reads), reference.genome, kmers, None)
    minibwa.Index.build(reference.path, tmp_path / "theirs")
    index, placed = minibwa.Index.load(tmp_path / "theirs"), [reads[read] for read in hits.read]
    theirs = minibwa.map_many(index, minibwa.Opts(), ["read"] * len(placed), placed)
    assert len(placed) > 200
    assert [(hit.ref_start, hit.cigar_string, hit.mapq) for (hit,) in theirs] == [
        (pos, "150M", 60) for pos in hits.pos
    ]


def test_a_narrow_margin_is_enough_only_with_a_mate_at_a_usual_distance(tmp_path):
    reference, kmers = indexed(tmp_path, contig := random_bases(np.random.default_rng(3), 9000))

    def share_of_short_reads(distance):
        starts = range(100, 4000, 20)
        mates = (reverse_complement(contig[at + distance :][:150]) for at in starts)
        reads = [
            r for at, mate in zip(starts, mates, strict=True) for r in (contig[at:][:60], mate)
        ]
        hits = ungapped.proven_hits(Ragged.of(reads), reference.genome, kmers, InsertSize())
        return np.count_nonzero(hits.read % 2 == 0) / len(starts)

    assert share_of_short_reads(InsertSize().high - 150) > 0.6
    assert share_of_short_reads(InsertSize().high - 149) == 0


def test_a_read_over_the_edge_of_a_contig_is_left_to_the_search(tmp_path):
    rng = np.random.default_rng(4)
    contigs = [random_bases(rng, 150) for _ in range(40)]
    reference, kmers = indexed(tmp_path, *contigs)
    reads = [*contigs, *("A" + c[:-1] for c in contigs), *(c[1:] + "A" for c in contigs), "", "N"]
    hits, _ = ungapped.place(Ragged.of(reads), reference.genome, kmers)
    assert len(hits.read) > 30
    assert hits.contig.tolist() == hits.read.tolist()


def test_anchors_find_their_kmers_beyond_four_gigabases(tmp_path):
    reference, kmers = indexed(tmp_path, contig := random_bases(np.random.default_rng(5), 3000))
    near, beyond = reference.genome, 2**32

    def moved(name, values, by):
        sparse = np.memmap(tmp_path / name, np.uint8, "w+", shape=by + len(values))
        sparse[by:] = values
        return np.asarray(sparse)

    far = Genome(moved("bases", near.bases, beyond), near.starts + beyond, near.lengths)
    far.bases.flags.writeable = False
    far_kmers = kmers._replace(marks=moved("marks", kmers.marks, beyond // 8))
    reads = Ragged.of([contig[at : at + 150] for at in range(100, 2800, 50)])
    expected, found = ungapped.place(reads, near, kmers), ungapped.place(reads, far, far_kmers)
    assert len(expected[1]) > 45
    assert found[0].pos.tolist() == expected[0].pos.tolist()
    assert found[1].tolist() == expected[1].tolist()
