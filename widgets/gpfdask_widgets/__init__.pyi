from .comparison import add_comparison_report
from .dashboard import Dashboard
from .report import add_report
from .views import BlockedTimeView, PlanView, ResultsView, SkewView, StructuralView

__all__ = [
    "BlockedTimeView",
    "Dashboard",
    "PlanView",
    "ResultsView",
    "SkewView",
    "StructuralView",
    "add_comparison_report",
    "add_report",
]
