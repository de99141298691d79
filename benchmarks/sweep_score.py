"""Judges one sample's VCF and gVCF by the haplotypes that they spell. It uses none of gpfdask."""

import itertools
from collections import Counter, defaultdict
from typing import NamedTuple

import pysam

RIGHT, UNSURE, WRONG = "right", "unsure", "wrong"
SURE_GQ = 20
NEAR, FAR = 10, 100  # bases between the changes that are judged together


class Edit(NamedTuple):
    """New bases for those from `start` to `end`, which count from 0."""

    start: int
    end: int
    bases: str

    @property
    def growth(self):
        return len(self.bases) - (self.end - self.start)


class Call(NamedTuple):
    """A record or a reference block."""

    span: range
    copies: tuple[Edit | None, ...]
    phase_set: int | None
    is_sure: bool
    line: str


class Verdict(NamedTuple):
    """On one stretch of a contig."""

    span: range
    outcome: str
    false: list[Call]  # sure, and not true
    missed: list[Edit]  # true, where something else is sure


def read_calls(path):
    calls = defaultdict(list)
    with pysam.VariantFile(str(path)) as file:
        for record in file:
            edits = (_edit(record.start, record.ref, one) for one in record.samples[0].alleles)
            calls[record.contig].append(_call(record, edits))
    return calls


def read_deletions(path):
    """The sure records of structural.vcf.gz that spell their bases: the precise deletions."""
    calls = defaultdict(list)
    with pysam.VariantFile(str(path)) as file:
        for record in file:
            if record.info["SVTYPE"] == "DEL" and not record.info["IMPRECISE"]:
                edit = Edit(record.pos, record.stop, record.info.get("SVINSSEQ", ""))
                call = _call(
                    record, [edit if allele else None for allele in record.samples[0]["GT"]]
                )
                calls[record.contig] += [call] * call.is_sure
    return calls


def _call(record, copies):
    sample = record.samples[0]
    is_sure = None not in sample["GT"] and (sample["GQ"] or 0) >= SURE_GQ
    return Call(
        range(record.start, record.stop),
        tuple(copies),
        sample.get("PS") if sample.phased else None,
        is_sure and set(record.filter) <= {"PASS"},
        str(record).rstrip(),
    )


def _edit(start, old, new):
    if new in (None, old, "*", "<NON_REF>"):
        return None
    while min(len(old), len(new)) > 1 and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    while old and new and old[0] == new[0]:
        start, old, new = start + 1, old[1:], new[1:]
    return Edit(start, start + len(old), new)


def spell(reference, edits):
    parts, done = [], 0
    for edit in edits:
        parts += [reference[done : edit.start], edit.bases]
        done = edit.end
    return "".join(parts) + reference[done:]


def is_true(reference, truth, call):
    """Do as many copies as a record says have edits in a row that spell its one ALT?"""
    edits = list(filter(None, call.copies))
    wanted = spell(reference, edits[:1])

    def has_it(own):
        runs = itertools.combinations(range(len(own) + 1), 2)
        return any(spell(reference, own[first:last]) == wanted for first, last in runs)

    return sum(map(has_it, truth)) == len(edits)


def leeway(reference, edit):
    """The positions that an edit covers in any of its spellings."""
    start, end = edit.start, edit.end
    if edit.growth:
        spelled = spell(reference, [edit])
        while (
            start
            and reference[start - 1 - min(edit.growth, 0)]
            == spelled[start - 1 + max(edit.growth, 0)]
        ):
            start -= 1
        lost = edit.end - edit.start
        while end < len(reference) and reference[end - lost] == spelled[end - lost]:
            end += 1
    return range(start, end)


def can_spell(reference, truth, calls):
    """Do the calls spell the true haplotypes, in some phase that they leave open?"""
    wanted = [spell(reference, edits) for edits in truth]
    # For each copy, how much of the reference and of the haplotype is used; and the phases chosen.
    states = {(((0, 0),) * len(truth), frozenset())}
    for call in calls:
        if len(call.copies) != len(truth):
            return False
        states = {after for state in states for after in _steps(reference, wanted, call, *state)}
    return any(
        all(reference[done:] == bases[at:] for bases, (done, at) in zip(wanted, used, strict=True))
        for used, _ in states
    )


def _steps(reference, wanted, call, used, phases):
    fixed = dict(phases).get(call.phase_set)
    for order in [fixed] if fixed else itertools.permutations(range(len(wanted))):
        after = []
        for copy, bases, (done, at) in zip(order, wanted, used, strict=True):
            if edit := call.copies[copy]:
                more = reference[done : edit.start] + edit.bases
                if edit.start < done or not bases.startswith(more, at):
                    break
                done, at = edit.end, at + len(more)
            after.append((done, at))
        else:
            yield tuple(after), phases | {(call.phase_set, order)} if call.phase_set else phases


def judge(reference, truth, records, gvcf, whole=()):
    """A verdict for each stretch with true edits (a list for each copy) or records.

    No stretch ends within one of the ranges in `whole`.
    """
    records = [call for call in records if any(call.copies)]
    spans = [*whole, *(call.span for call in records)]
    edits = [*itertools.chain(*truth), *(edit for call in records for edit in call.copies if edit)]
    spans += [leeway(reference, edit) for edit in set(edits)]
    blocks = [call for call in gvcf if not any(call.copies)]
    sure = {at for call in (*blocks, *records) if call.is_sure for at in call.span}
    sure -= {at for call in records if not call.is_sure for at in call.span}

    def judged(span):
        edits = [[edit for edit in copy if edit.start in span] for copy in truth]
        calls = [call for call in records if call.span.start in span]
        return _verdict(reference, span, edits, calls, sure)

    # Two spellings of a haplotype may put a change far apart, so a wide stretch can acquit.
    wide = [judged(span) for span in _joined(spans, FAR)]
    right = [verdict for verdict in wide if verdict.outcome == RIGHT]
    rest = [s for s in _joined(spans, NEAR) if not any(s.start in v.span for v in right)]
    return right + list(map(judged, rest))


def _joined(spans, gap):
    joined = []
    for span in sorted(spans, key=lambda span: span.start):
        if joined and span.start <= joined[-1].stop + gap:
            span = range(joined[-1].start, max(joined.pop().stop, span.stop + 1))
            joined.append(span)
        else:
            joined.append(range(span.start, span.stop + 1))
    return joined


def _verdict(reference, span, truth, calls, sure):
    sure_calls = [call for call in calls if call.is_sure]
    if can_spell(reference, truth, sure_calls):
        return Verdict(span, RIGHT, [], [])
    # The calls may spell some edits in another way, and leave out those where nothing is sure.
    told = [[e for e in copy if not sure.isdisjoint(_with_anchor(reference, e))] for copy in truth]
    if can_spell(reference, truth, calls) or can_spell(reference, told, calls):
        return Verdict(span, UNSURE, [], [])

    def alleles(edits):
        return Counter(spell(reference, [edit]) for edit in _single_bases(reference, edits))

    true = alleles(itertools.chain(*truth))
    called = alleles(edit for call in calls for edit in call.copies)
    false = [c for c in sure_calls if any(true[a] != called[a] for a in alleles(c.copies))]
    doubted = {at for call in calls if not call.is_sure for at in call.span}
    lost = {
        edit
        for edit in _single_bases(reference, itertools.chain(*truth))
        if not called[spell(reference, [edit])]
    }
    missed = [edit for edit in sorted(lost) if _is_denied(reference, edit, sure, doubted)]
    is_misphased = not lost and sure_calls == calls
    return Verdict(span, WRONG if false or missed or is_misphased else UNSURE, false, missed)


def _single_bases(reference, edits):
    """The edits, with each MNP as its SNPs."""
    for edit in filter(None, edits):
        if edit.growth:
            yield edit
        else:
            bases = enumerate(edit.bases, edit.start)
            yield from (Edit(at, at + 1, base) for at, base in bases if base != reference[at])


def _is_denied(reference, edit, sure, doubted):
    """Is the gVCF sure at the POS that the edit's record would have, with no doubtful one near?"""
    positions = _with_anchor(reference, edit)
    return positions.start in sure and doubted.isdisjoint(positions)


def _with_anchor(reference, edit):
    """An edit's leeway, from the POS that its record would have."""
    positions = leeway(reference, edit)
    return range(positions.start - bool(edit.growth), positions.stop)
