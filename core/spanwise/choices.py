"""The values of options, apart from the modules that use them, which may be slow to import."""

LAYOUTS = ("pairs", "blocks")
MISSING = ("error", "drop", "median", "neighbors", "keep")
INVERTED = ("error", "swap")
DECIMALS = ("point", "comma")
DATE_ORDERS = ("dmy", "mdy", "ymd")
PERIODS = ("year", "season", "quarter", "month", "week", "day", "hour")
BOUNDS = ("extremes", "means")
KEY_CASES = ("ignore", "keep")
PLOT_KINDS = ("dendrogram", "boxes", "profiles", "heatmap", "tuning")
