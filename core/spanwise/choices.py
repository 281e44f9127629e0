"""The values of the options of `tables` and `plots`, which are slow to import."""

LAYOUTS = ("pairs", "blocks")
MISSING = ("error", "drop", "median")
INVERTED = ("error", "swap")
DECIMALS = ("point", "comma")
DATE_ORDERS = ("dmy", "mdy", "ymd")
PERIODS = {"year": 12, "quarter": 3, "month": 1}
"""With their lengths in months."""
PLOT_KINDS = ("dendrogram", "boxes", "profiles", "heatmap", "tuning")
