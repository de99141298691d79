from . import arrays as arrays
from . import blast
from .aligner.process import BwaMemProcess
from .annotation.process import AnnotateProcess
from .blast.process import BlastProcess
from .bundles.loader import FileLoader
from .bundles.resources import FASTQPairBundle, PartitionInfoBundle, SAMBundle, VCFBundle
from .caller.joint_genotyping.process import GenotypeGVCFsProcess
from .caller.process import HaplotypeCallerProcess
from .caller.settings import CallSettings
from .caller.somatic.process import SomaticCallerProcess
from .cleaner.duplicates.process import MarkDuplicateProcess
from .cleaner.primers.process import PrimerClipProcess
from .cleaner.realignment.process import IndelRealignProcess
from .cleaner.recalibration.process import BaseRecalibrationProcess
from .clusters.batch import batch_client, job_script
from .clusters.local import local_client
from .comparison.process import CompareProcess
from .comparison.result import Comparison
from .consensus.process import ConsensusProcess
from .engine.cancellation import RunCancelledError
from .engine.handle import RunHandle, start
from .engine.pipeline import Pipeline
from .engine.process import Process
from .engine.record import RunRecord
from .engine.resource import Resource
from .errors import DiskFullError, GpfdaskError, InputError, PipelineError, WorkerLostError
from .families.candidates import family_candidates
from .families.process import FamilyProcess
from .partitions.partition import Partition
from .partitions.partition_info import PartitionInfo
from .qc.amplicons import AmpliconQualityProcess
from .qc.identity.process import IdentityProcess
from .qc.process import RawReadsProcess, ReadQualityProcess, VariantQualityProcess
from .qc.verdicts import Thresholds
from .reads.codecs import Codec, Packing
from .reads.schema import Reads
from .steps.chunk import Chunk, KeyGroup
from .steps.chunk_process import ChunkProcess
from .steps.key_process import KeyProcess
from .steps.parquet_writer import ParquetWriterProcess
from .steps.partition_process import PartitionCollector, PartitionProcess
from .steps.repartitioner import ReadRepartitioner
from .steps.sam_writer import SAMWriterProcess
from .steps.vcf_writer import VCFWriterProcess
from .storage.remote_files import Mirror
from .structural.process import StructuralCallerProcess
from .workflows.annotation import annotate
from .workflows.blast import UnmappedReadsProcess, identify_unmapped
from .workflows.blast_regions import hits_as_regions
from .workflows.comparison import compare
from .workflows.demo import DemoSample
from .workflows.demo_pair import DemoPair
from .workflows.demo_trio import DemoTrio
from .workflows.germline import germline
from .workflows.quality import quality_control
from .workflows.regions import CoverageRegionsProcess, RegionQueryProcess, variants_as_regions
from .workflows.settings import Settings
from .workflows.stages import align, call, genotype, index, markdup, realign, recalibrate

__all__ = [
    "AmpliconQualityProcess",
    "AnnotateProcess",
    "BaseRecalibrationProcess",
    "BlastProcess",
    "BwaMemProcess",
    "CallSettings",
    "Chunk",
    "ChunkProcess",
    "Codec",
    "CompareProcess",
    "Comparison",
    "ConsensusProcess",
    "CoverageRegionsProcess",
    "DemoPair",
    "DemoSample",
    "DemoTrio",
    "DiskFullError",
    "FASTQPairBundle",
    "FamilyProcess",
    "FileLoader",
    "GenotypeGVCFsProcess",
    "GpfdaskError",
    "HaplotypeCallerProcess",
    "IdentityProcess",
    "IndelRealignProcess",
    "InputError",
    "KeyGroup",
    "KeyProcess",
    "MarkDuplicateProcess",
    "Mirror",
    "Packing",
    "ParquetWriterProcess",
    "Partition",
    "PartitionCollector",
    "PartitionInfo",
    "PartitionInfoBundle",
    "PartitionProcess",
    "Pipeline",
    "PipelineError",
    "PrimerClipProcess",
    "Process",
    "RawReadsProcess",
    "ReadQualityProcess",
    "ReadRepartitioner",
    "Reads",
    "RegionQueryProcess",
    "Resource",
    "RunCancelledError",
    "RunHandle",
    "RunRecord",
    "SAMBundle",
    "SAMWriterProcess",
    "Settings",
    "SomaticCallerProcess",
    "StructuralCallerProcess",
    "Thresholds",
    "UnmappedReadsProcess",
    "VCFBundle",
    "VCFWriterProcess",
    "VariantQualityProcess",
    "WorkerLostError",
    "align",
    "annotate",
    "batch_client",
    "blast",
    "call",
    "compare",
    "family_candidates",
    "genotype",
    "germline",
    "hits_as_regions",
    "identify_unmapped",
    "index",
    "job_script",
    "local_client",
    "markdup",
    "quality_control",
    "realign",
    "recalibrate",
    "start",
    "variants_as_regions",
]
