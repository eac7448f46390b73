"""Self-contained HTML reports. Every string is escaped unless it is `Markup`, which these functions return."""

from flinch_probes.pages.blocks import heading, page, paragraph, side_by_side, table
from flinch_probes.pages.plots import Plot

__all__ = ["Plot", "heading", "page", "paragraph", "side_by_side", "table"]
