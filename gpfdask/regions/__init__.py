"""Queries over samples of regions, in PyGMQL's language: `import gpfdask.regions as gl`."""

from gpfdask.regions.importing import collector_paused

with collector_paused():
    from gpfdask.regions import parsers
    from gpfdask.regions.dataset import GDataframe, GMQLDataset
    from gpfdask.regions.errors import QueryError
    from gpfdask.regions.examples import get_example_dataset
    from gpfdask.regions.language.aggregates import (
        AVG,
        BAG,
        BAGD,
        COUNT,
        COUNTSAMP,
        MAX,
        MEDIAN,
        MIN,
        Q1,
        Q2,
        Q3,
        STD,
        SUM,
    )
    from gpfdask.regions.language.distances import DG, DGE, DL, DLE, DOWN, MD, UP
    from gpfdask.regions.language.expressions import SQRT, MetaField
    from gpfdask.regions.loading import (
        from_pandas,
        load_from_file,
        load_from_path,
        load_from_remote,
    )
    from gpfdask.regions.repository import (
        RemoteManager,
        get_remote_address,
        get_remote_manager,
        login,
        logout,
        set_remote_address,
    )
    from gpfdask.regions.settings import (
        get_configuration,
        set_master,
        set_mode,
        set_partition_size,
        set_progress,
        without_effect,
    )

# Scripts for PyGMQL call these, and are to run as they are.
get_session_manager = get_remote_manager
set_backend_path = set_local_java_options = set_py4j_path = without_effect
set_meta_profiling = set_spark_configs = without_effect

__all__ = [
    "AVG",
    "BAG",
    "BAGD",
    "COUNT",
    "COUNTSAMP",
    "DG",
    "DGE",
    "DL",
    "DLE",
    "DOWN",
    "MAX",
    "MD",
    "MEDIAN",
    "MIN",
    "Q1",
    "Q2",
    "Q3",
    "SQRT",
    "STD",
    "SUM",
    "UP",
    "GDataframe",
    "GMQLDataset",
    "MetaField",
    "QueryError",
    "RemoteManager",
    "from_pandas",
    "get_configuration",
    "get_example_dataset",
    "get_remote_address",
    "get_remote_manager",
    "get_session_manager",
    "load_from_file",
    "load_from_path",
    "load_from_remote",
    "login",
    "logout",
    "parsers",
    "set_backend_path",
    "set_local_java_options",
    "set_master",
    "set_meta_profiling",
    "set_mode",
    "set_partition_size",
    "set_progress",
    "set_py4j_path",
    "set_remote_address",
    "set_spark_configs",
]
