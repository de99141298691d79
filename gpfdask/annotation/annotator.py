"""All that a run adds to its variants: which fields, under which names, and their values."""

import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation import vcf_source
from gpfdask.annotation.genes import Genes, load_genes
from gpfdask.annotation.opening import Source, open_source
from gpfdask.annotation.predictions import MASKS, Predictor, parts_by_group
from gpfdask.annotation.requests import Request
from gpfdask.annotation.sites import Sites
from gpfdask.annotation.vcf_source import ID
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, shared, tasks
from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.variants.consequences import BCSQ, SUMMARY
from gpfdask.variants.frames import FIXED, KEYS
from gpfdask.variants.header import Field

# What a reader of VCF would misread, or a later step of a run would overwrite.
RESERVED = {*FIXED, KEYS, "END", "SVLEN", "QUAL", "FILTER", "DENOVO", "DENOVO_Q", "INHERITANCE"}


class Annotations(NamedTuple):
    """Texts for each record of a partition. Null is no value, and a flag's text is empty."""

    info: dict[str, pa.Array]
    ids: list[pa.Array]  # from each source whose ID is asked for
    masks: pa.Array | None  # FORMAT/BCSQ, with tabs between the samples

    def with_ids(self, given: pa.Array) -> pa.Array:
        """The IDs of the records, followed by the new ones. Null stands for none."""
        for ids in self.ids:
            ids = pc.replace_substring_regex(ids, r"^(\.,)+|(,\.)+(,|$)", ",")
            ids = pc.ascii_trim(pc.replace_substring_regex(ids, "[,&]", ";"), ";")
            both = pc.binary_join_element_wise(given, ids, ";")
            given = pc.coalesce(both, given, ids)
            has_several = pc.and_(ids.is_valid(), pc.match_substring(given, ";")).fill_null(False)
            lists = (text.split(";") for text in given.filter(has_several).to_pylist())
            distinct = pa.array([";".join(dict.fromkeys(own)) for own in lists], pa.string())
            given = pc.replace_with_mask(given, has_several, distinct)
        return given


class _Copy(NamedTuple):
    source: Source
    names: dict[str, str]  # of the fields that it fills, by the keys that they are asked for by
    gives_ids: bool


@dataclass(frozen=True)
class Annotator:
    """What each task needs. `fields` take the place of any that have their keys."""

    fields: Sequence[Field]
    copies: Sequence[_Copy]
    predictor: Predictor | None

    def predict(
        self, to_sites: Callable[[pa.Table], Sites], parts: Sequence[Task], run: Run
    ) -> list[tuple[int, tuple[int, ...]]]:
        """Find the consequences in all partitions, and return each one's ticket for them."""
        groups: list[list[int]] = [[] for _ in parts]
        if self.predictor and parts:
            predictor = shared(self.predictor)
            handing = tasks(
                "hand_in", _hand_in, predictor, shared(to_sites), range(len(parts)), parts
            )
            groups = run.gather("list the variants for csq", handing)
            if work := parts_by_group(groups):
                predicting = tasks(
                    "csq", Predictor.predict, predictor, work, map(tuple, work.values())
                )
                run.gather("predict consequences", predicting)
        return list(enumerate(map(tuple, groups)))

    def annotations(self, ticket: tuple[int, Sequence[int]], sites: Sites) -> Annotations:
        info = self.predictor.take(*ticket, sites) if self.predictor else {}
        masks, ids = info.pop(MASKS, None), []
        for source, names, gives_ids in self.copies:
            texts = source.copy(sites)
            info |= {name: texts[key] for key, name in names.items()}
            ids += [texts[ID]] if gives_ids else []
        return Annotations(info, ids, masks)


@dataclass(frozen=True)
class Inputs:
    """The files of genes and of fields, once they are opened and checked."""

    reference: Reference
    genes: Genes | None
    genes_name: str
    sources: Sequence[tuple[Request, Source]]
    folder: Path

    @staticmethod
    def open(
        reference: Reference, genes: Path | None, requests: Iterable[Request], run: Run
    ) -> "Inputs":
        """Several processes of a run share them."""

        def make() -> Inputs:
            folder = Path(tempfile.mkdtemp(prefix="annotation-", dir=run.scratch))
            sources = [(one, open_source(one, reference, folder, run)) for one in requests]
            if not genes:
                return Inputs(reference, None, "", sources, folder)
            run.protect(genes)
            reading = tasks("read_genes", load_genes, [genes], shared(reference), [folder])
            (loaded,) = run.gather(f"read {genes.name}", reading)
            for note in loaded.notes:
                run.note(note)
            return Inputs(reference, loaded, Request(str(genes), None, ()).name, sources, folder)

        return run.once(("annotation", reference, genes, requests := tuple(requests)), make)

    def annotator(self, given: Sequence[Field], samples: int, run: Run) -> Annotator:
        """For variants that already have the `given` INFO fields."""
        had = {field.key: field for field in given}
        fields = self._predicted_fields(had)
        copies = []
        for request, source in self.sources:
            names, gives_ids = {}, False
            for key, name in request.wanted:
                if key == ID and not name and isinstance(source, vcf_source.VcfSource):
                    gives_ids = True
                    continue
                field = vcf_source.as_copied(source.fields[key])
                names[key] = _name(request, field.key, name, had, fields, run)
                fields[names[key]] = field._replace(key=names[key], source=request.name)
            copies.append(_Copy(source, names, gives_ids))
        if replaced := [key for key in fields if key in had]:
            run.note(f"the variants' earlier {', '.join(replaced)} are replaced")
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        predictor = self.genes and Predictor(self.genes, self.reference, samples, folder)
        return Annotator(list(fields.values()), copies, predictor)

    def _predicted_fields(self, had: Mapping[str, Field]) -> dict[str, Field]:
        if not self.genes:
            return {}
        for field in SUMMARY:
            if had.get(field.key, field).description != field.description:
                raise InputError(
                    f"the variants have a field '{field.key}' of their own, which --genes would"
                    " overwrite; rename it with `bcftools annotate --rename-annots`"
                )
        return {field.key: field._replace(source=self.genes_name) for field in (*SUMMARY, BCSQ)}


def _name(
    request: Request,
    key: str,
    chosen: str | None,
    had: Mapping[str, Field],
    added: Mapping[str, Field],
    run: Run,
) -> str:
    """A field keeps its key if that is free, and is else named after its file too.

    One that was copied earlier gives way if it is from a file of this name, or is named anew.
    """

    def is_free(name: str) -> bool:
        source = had[name].source if name in had else request.name
        is_replaced = source == request.name or bool(source and chosen)
        return is_replaced and name not in added and name not in RESERVED

    stem = re.match(r"[A-Za-z][A-Za-z0-9_]*|", request.name)[0] or "source"  # type: ignore[index]
    own = re.sub(r"[^\w.]|^(?=[\d.])", "_", key, flags=re.ASCII)
    for name in [chosen] if chosen else [own, f"{stem}_{own}"]:
        if is_free(name):
            if name != (chosen or key):
                run.note(f"{request.name}: its {key} is copied as {name}")
            return name
    raise InputError(
        f"{request.name}: the name {chosen or key} is taken; choose another, as in"
        f" {request.name}:NEW_NAME={key}"
    )


def _hand_in(
    predictor: Predictor, to_sites: Callable[[pa.Table], Sites], number: int, part: pa.Table
) -> list[int]:
    return predictor.hand_in(number, to_sites(part))
