"""Lossless codecs for the three bulky columns of reads: names, bases and qualities."""

from dataclasses import dataclass

from gpfdask.errors import InputError
from gpfdask.reads.codecs.base import Codec
from gpfdask.reads.codecs.context_ans import ContextAns
from gpfdask.reads.codecs.delta_huffman import DeltaHuffman
from gpfdask.reads.codecs.two_bit import TwoBit
from gpfdask.reads.codecs.zstd import Zstd

__all__ = ["Codec", "ContextAns", "DeltaHuffman", "Packing", "TwoBit", "Zstd", "codec_named"]

BUILT_IN = {codec.name: codec for codec in (ContextAns(), DeltaHuffman(), TwoBit(), Zstd())}


@dataclass(frozen=True)
class Packing:
    """A codec for each column. The defaults measure best in benchmarks/packing.py."""

    names: Codec = BUILT_IN[Zstd.name]
    bases: Codec = BUILT_IN[TwoBit.name]
    qualities: Codec = BUILT_IN[ContextAns.name]

    @staticmethod
    def named(**codecs: str) -> "Packing":
        """With built-in codecs for some columns, as in `Packing.named(qualities="zstd")`."""
        return Packing(**{column: codec_named(name) for column, name in codecs.items()})


def codec_named(name: str) -> Codec:
    if name not in BUILT_IN:
        raise InputError(f"There is no codec {name!r}. Choose from: {', '.join(BUILT_IN)}.")
    return BUILT_IN[name]
