"""The lazy dataset. Its methods build a plan, which `materialize` runs."""

# ruff: noqa: N802, N803 (the names are PyGMQL's)

import numbers
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gpfdask.regions.data.schema import ALIASES, COORDINATES, kind_of
from gpfdask.regions.dataframe import Frames
from gpfdask.regions.errors import QueryError, names_in
from gpfdask.regions.execution import results
from gpfdask.regions.execution.plan import Operator
from gpfdask.regions.language.aggregates import Aggregate
from gpfdask.regions.language.distances import DL, Atom
from gpfdask.regions.language.expressions import Attribute, Condition, Field, MetaField, Value
from gpfdask.regions.operators.closest import Closest
from gpfdask.regions.operators.combine import Merge, Union
from gpfdask.regions.operators.cover import Cover
from gpfdask.regions.operators.difference import Difference
from gpfdask.regions.operators.extend import Extend
from gpfdask.regions.operators.group import GroupRegions, GroupSamples
from gpfdask.regions.operators.join import join
from gpfdask.regions.operators.map import Map
from gpfdask.regions.operators.order import Ordering, OrderRegions, OrderSamples
from gpfdask.regions.operators.pairs import Sides
from gpfdask.regions.operators.project import ProjectMetadata, ProjectRegions
from gpfdask.regions.operators.select import SelectRegions, Semijoin, select_samples
from gpfdask.regions.operators.sources import Files
from gpfdask.regions.recognition import parser_of_folder
from gpfdask.regions.repository import get_remote_manager
from gpfdask.regions.settings import executing, mode_named
from gpfdask.regions.storage import gdm
from gpfdask.storage import stores, urls
from gpfdask.storage.files import PathLike

if TYPE_CHECKING:
    from distributed import Client

Names = Sequence[str] | None
Aggregates = Mapping[str, Aggregate] | None
Expressions = Mapping[str, Value | str | float] | None
Depth = int | str


class GMQLDataset:
    """Samples of regions with metadata. It is immutable, and reads nothing until it must.

    `ds.score` is a field of the regions, `ds["cell"]` an attribute of the metadata, and
    `ds[condition]` the samples whose metadata satisfy a condition.
    """

    def __init__(self, node: Operator) -> None:
        self._node = node

    @property
    def schema(self) -> list[str]:
        return [*self._node.schema, *ALIASES]

    def get_reg_attributes(self) -> list[str]:
        return self.schema

    def RegField(self, name: str) -> Field:
        return Field(name, kind_of(name, self._node.schema))

    def MetaField(self, name: str, t: str | None = None) -> Attribute:
        return MetaField(name, t)

    def __getattr__(self, name: str) -> Field:
        """A field that is named like a method is spelled in capitals."""
        if name == "_node" or name.startswith("__"):
            raise AttributeError(name)
        hidden = {field.upper(): field for field in self.schema if hasattr(GMQLDataset, field)}
        return self.RegField(hidden.get(name, name))

    def __getitem__(self, key: str | tuple[str, str] | Condition) -> Any:
        if isinstance(key, Condition):
            return self.meta_select(key)
        return MetaField(*key) if isinstance(key, tuple) else MetaField(key)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._node.schema, *COORDINATES]

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}: {kind}" for name, kind in self._node.schema.items())
        return f"<GMQLDataset of regions with {fields or 'no values'}>"

    def select(
        self,
        meta_predicate: Condition | None = None,
        region_predicate: Condition | None = None,
        semiJoinDataset: "GMQLDataset | None" = None,
        semiJoinMeta: Names = None,
    ) -> "GMQLDataset":
        """Samples by their metadata, then regions. Samples that are left no regions are dropped.

        A semijoin keeps the samples that share a value of each attribute with one of the other's.
        """
        node, attributes = self._node, names_in(semiJoinMeta, "semiJoinMeta")
        if (semiJoinDataset is None) == bool(attributes):
            raise QueryError("a semijoin needs both semiJoinDataset and semiJoinMeta")
        if meta_predicate is not None:
            node = select_samples(node, meta_predicate)
        if attributes:
            node = Semijoin(node, node_of(semiJoinDataset), attributes)
        if region_predicate is not None:
            node = SelectRegions(node, region_predicate)
        return GMQLDataset(node)

    def meta_select(
        self,
        predicate: Condition | None = None,
        semiJoinDataset: "GMQLDataset | None" = None,
        semiJoinMeta: Names = None,
    ) -> "GMQLDataset":
        return self.select(predicate, None, semiJoinDataset, semiJoinMeta)

    def reg_select(
        self,
        predicate: Condition | None = None,
        semiJoinDataset: "GMQLDataset | None" = None,
        semiJoinMeta: Names = None,
    ) -> "GMQLDataset":
        return self.select(None, predicate, semiJoinDataset, semiJoinMeta)

    def project(
        self,
        projected_meta: Names = None,
        new_attr_dict: Expressions = None,
        all_but_meta: Names = None,
        projected_regs: Names = None,
        new_field_dict: Expressions = None,
        all_but_regs: Names = None,
    ) -> "GMQLDataset":
        """Keep, drop and compute attributes and fields. Without arguments, drop all values."""
        of_meta = projected_meta, all_but_meta, new_attr_dict
        of_regs = projected_regs, all_but_regs, new_field_dict
        if not _any_given(*of_meta, *of_regs):
            return GMQLDataset(ProjectRegions(self._node, [], [], None))
        node = self._node
        if _any_given(*of_regs):
            node = ProjectRegions(node, *_kept_and_removed(*of_regs[:2]), new_field_dict)
        if _any_given(*of_meta):
            node = ProjectMetadata(node, *_kept_and_removed(*of_meta[:2]), new_attr_dict)
        return GMQLDataset(node)

    def meta_project(
        self, attr_list: Names = None, all_but: Names = None, new_attr_dict: Expressions = None
    ) -> "GMQLDataset":
        return self.project(attr_list, new_attr_dict, all_but)

    def reg_project(
        self, field_list: Names = None, all_but: Names = None, new_field_dict: Expressions = None
    ) -> "GMQLDataset":
        return self.project(None, None, None, field_list, new_field_dict, all_but)

    def extend(self, new_attr_dict: Aggregates) -> "GMQLDataset":
        """Add aggregates of each sample's regions to its metadata."""
        return GMQLDataset(Extend(self._node, new_attr_dict))

    def cover(
        self,
        minAcc: Depth,
        maxAcc: Depth,
        groupBy: Names = None,
        new_reg_fields: Aggregates = None,
        cover_type: str = "normal",
    ) -> "GMQLDataset":
        """For each group of samples, where so many regions lie. A bound may be "ANY" or "ALL"."""
        keys = names_in(groupBy, "groupBy")
        return GMQLDataset(Cover(self._node, minAcc, maxAcc, keys, new_reg_fields, cover_type))

    def normal_cover(
        self, minAcc: Depth, maxAcc: Depth, groupBy: Names = None, new_reg_fields: Aggregates = None
    ) -> "GMQLDataset":
        return self.cover(minAcc, maxAcc, groupBy, new_reg_fields, "normal")

    def flat_cover(
        self, minAcc: Depth, maxAcc: Depth, groupBy: Names = None, new_reg_fields: Aggregates = None
    ) -> "GMQLDataset":
        """Each stretch is widened to the ends of the regions that make it."""
        return self.cover(minAcc, maxAcc, groupBy, new_reg_fields, "flat")

    def summit_cover(
        self, minAcc: Depth, maxAcc: Depth, groupBy: Names = None, new_reg_fields: Aggregates = None
    ) -> "GMQLDataset":
        """Only the stretches where the depth peaks."""
        return self.cover(minAcc, maxAcc, groupBy, new_reg_fields, "summit")

    def histogram_cover(
        self, minAcc: Depth, maxAcc: Depth, groupBy: Names = None, new_reg_fields: Aggregates = None
    ) -> "GMQLDataset":
        """Stretches are cut wherever the depth changes."""
        return self.cover(minAcc, maxAcc, groupBy, new_reg_fields, "histogram")

    def closest(
        self,
        experiment: "GMQLDataset",
        joinBy: Names = None,
        refName: str = "REF",
        expName: str = "EXP",
        *,
        ignore_strand: bool = True,
    ) -> "GMQLDataset":
        """Each region with the experiment's nearest and its `distance`, as `bedtools closest -d`.

        Ties, and all overlaps, have a row each. A region that is alone on its chromosome has nulls.
        """
        return GMQLDataset(
            Closest(self._sides(experiment, joinBy, ignore_strand, refName, expName))
        )

    def intersect(
        self,
        experiment: "GMQLDataset",
        joinBy: Names = None,
        refName: str = "REF",
        expName: str = "EXP",
        *,
        ignore_strand: bool = True,
    ) -> "GMQLDataset":
        """A row for each pair of regions that overlap, as `bedtools intersect -wa -wb`."""
        names = refName, expName
        return self.join(experiment, [DL(0)], "BOTH", joinBy, *names, ignore_strand=ignore_strand)

    def join(
        self,
        experiment: "GMQLDataset",
        genometric_predicate: Sequence[Atom],
        output: str = "LEFT",
        joinBy: Names = None,
        refName: str = "REF",
        expName: str = "EXP",
        left_on: Names = None,
        right_on: Names = None,
        *,
        ignore_strand: bool = False,
    ) -> "GMQLDataset":
        """For each pair of samples, the pairs of regions that lie as the predicate asks."""
        sides = self._sides(experiment, joinBy, ignore_strand, refName, expName)
        equal = names_in(left_on, "left_on"), names_in(right_on, "right_on")
        return GMQLDataset(join(sides, genometric_predicate, output, *equal))

    def map(
        self,
        experiment: "GMQLDataset",
        new_reg_fields: Aggregates = None,
        joinBy: Names = None,
        refName: str = "REF",
        expName: str = "EXP",
        *,
        ignore_strand: bool = False,
    ) -> "GMQLDataset":
        """For each pair of samples, these regions with a count and aggregates of the overlaps."""
        sides = self._sides(experiment, joinBy, ignore_strand, refName, expName)
        return GMQLDataset(Map(sides, new_reg_fields))

    def order(
        self,
        meta: Names = None,
        meta_ascending: Sequence[bool] | None = None,
        meta_top: str | None = None,
        meta_k: int | None = None,
        regs: Names = None,
        regs_ascending: Sequence[bool] | None = None,
        region_top: str | None = None,
        region_k: int | None = None,
    ) -> "GMQLDataset":
        """Rank, and keep the first k ("top"), k percent ("topp") or k of each group ("topg")."""
        of_meta = Ordering.of(meta, meta_ascending, meta_top, meta_k)
        of_regs = Ordering.of(regs, regs_ascending, region_top, region_k)
        node = OrderSamples(self._node, of_meta) if of_meta.keys else self._node
        return GMQLDataset(OrderRegions(node, of_regs) if of_regs.keys else node)

    def difference(
        self,
        other: "GMQLDataset",
        joinBy: Names = None,
        exact: bool = False,
        *,
        ignore_strand: bool = False,
    ) -> "GMQLDataset":
        """The regions that overlap none of the other's or, if `exact`, that equal none."""
        keys = names_in(joinBy, "joinBy")
        return GMQLDataset(
            Difference(self._node, node_of(other), keys, bool(exact), bool(ignore_strand))
        )

    def union(
        self, other: "GMQLDataset", left_name: str = "LEFT", right_name: str = "RIGHT"
    ) -> "GMQLDataset":
        """The samples of both, with the fields of this one."""
        return GMQLDataset(Union(self._node, node_of(other), str(left_name), str(right_name)))

    def merge(self, groupBy: Names = None) -> "GMQLDataset":
        """One sample for each group, with all its regions and metadata."""
        return GMQLDataset(Merge(self._node, names_in(groupBy, "groupBy")))

    def group(
        self,
        meta: Names = None,
        meta_aggregates: Aggregates = None,
        regs: Names = None,
        regs_aggregates: Aggregates = None,
        meta_group_name: str = "_group",
    ) -> "GMQLDataset":
        """Number the groups of samples, and make one region of those that agree in `regs`."""
        node = self._node
        if _any_given(meta, meta_aggregates):
            node = GroupSamples(node, names_in(meta, "meta"), meta_aggregates, meta_group_name)
        if _any_given(regs, regs_aggregates) or node is self._node:
            node = GroupRegions(node, names_in(regs, "regs"), regs_aggregates)
        return GMQLDataset(node)

    def meta_group(self, meta: Names, meta_aggregates: Aggregates = None) -> "GMQLDataset":
        return self.group(meta, meta_aggregates)

    def regs_group(self, regs: Names, regs_aggregates: Aggregates = None) -> "GMQLDataset":
        return self.group(None, None, regs, regs_aggregates)

    reg_group = regs_group  # as the paper spells it

    def materialize(
        self,
        output_path: PathLike | None = None,
        output_name: str | None = None,
        all_load: bool = True,
        mode: str | None = None,
    ) -> Any:
        """Run the query, and give a GDataframe.

        The result is also written to `output_path`, a new folder, and in remote mode to the
        repository as `output_name`. Then, without `all_load`, it gives a lazy dataset of that.
        """
        targets = [] if output_path is None else [urls.address_of(output_path)]
        if output_name is not None and mode_named(mode) == "remote":
            targets.append(get_remote_manager().address_for(output_name))
        return materialized(self._node, targets, all_load, mode)

    def head(self, n: int = 5) -> "GDataframe":
        """The first regions, with the metadata of their samples."""
        if not isinstance(n, numbers.Integral) or n < 0:
            raise QueryError(f"head takes a whole number from 0 up, not {n!r}")
        with executing(self._node) as run:
            return GDataframe(*results.load_first(run, self._node, n).frames(self._node))

    def _sides(self, experiment: object, keys: Names, ignore_strand: bool, *names: str) -> Sides:
        sides = Sides.of(self._node, node_of(experiment), names_in(keys, "joinBy"), *names)
        return sides._replace(ignores_strand=bool(ignore_strand))


class GDataframe(Frames):
    """A dataset in memory: `regs` has a row for each region, and `meta` one for each sample.

    Both are indexed by sample. In `regs`, start and stop are the left and the right end. Each
    cell of `meta` is a list of texts.
    """

    def to_dataset_files(
        self, local_path: PathLike | None = None, remote_path: str | None = None
    ) -> None:
        """Write a new flat GDM folder, with files named as the samples; or upload it by a name."""
        if local_path is None and remote_path is None:
            raise QueryError("give a local_path or a remote_path")
        if local_path is not None:
            address = urls.address_of(local_path)
            with stores.new_folder(address) as folder:
                self._write(folder, urls.name_of(address))
        if remote_path is not None:
            get_remote_manager().upload_dataset(self, remote_path)

    def to_GMQLDataset(
        self, local_path: PathLike | None = None, remote_path: str | None = None
    ) -> GMQLDataset:
        """A dataset of what the frames hold now. It is written only if a path is given."""
        if local_path is not None or remote_path is not None:
            self.to_dataset_files(local_path, remote_path)
        return GMQLDataset(self.as_source())


def node_of(dataset: object) -> Operator:
    if isinstance(dataset, GMQLDataset):
        return dataset._node
    hint = "; call its to_GMQLDataset()" if isinstance(dataset, GDataframe) else ""
    raise QueryError(f"expected a GMQLDataset, not {type(dataset).__name__}{hint}")


def materialized(
    node: Operator,
    targets: Sequence[str],
    loads: bool,
    mode: str | None = None,
    client: "Client | None" = None,
) -> GDataframe | GMQLDataset:
    """Run a plan. Its result is written to the first target, and copied to any others."""
    for target in targets:
        stores.check_new_folder(target)
    with executing(node, mode, client) as run:
        outcome = results.save(run, node, targets[0], loads) if targets else results.load(run, node)
    for target in targets[1:]:
        gdm.Folder.at(targets[0]).copy_to(target)
    if loads or not targets:  # the frames can take the memory that the run has freed
        return GDataframe(*outcome.frames(node))
    parser, folder = parser_of_folder(gdm.Folder.at(targets[0]))
    return GMQLDataset(Files(folder.samples, parser.layout))


def _any_given(*arguments: object) -> bool:
    return any(argument is not None for argument in arguments)


def _kept_and_removed(kept: Names, removed: Names) -> tuple[list[str] | None, list[str]]:
    if kept is not None and removed is not None:
        raise QueryError("give either the names to keep or the names to drop, not both")
    keeps = None if kept is None else names_in(kept, "what is kept")
    return keeps, names_in(removed, "what is dropped")
