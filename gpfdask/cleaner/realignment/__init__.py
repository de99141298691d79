"""Indel realignment, after GATK 3.8's RealignerTargetCreator and IndelRealigner."""

from gpfdask.cleaner.realignment.limits import reach
from gpfdask.cleaner.realignment.realigner import Realigned, realign

__all__ = ["Realigned", "reach", "realign"]
