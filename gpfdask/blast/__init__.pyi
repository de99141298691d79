from .database import Database
from .fasta import Record
from .hits import Hits
from .model import SpeedModel
from .process import BlastProcess, search

__all__ = ["BlastProcess", "Database", "Hits", "Record", "SpeedModel", "search"]
