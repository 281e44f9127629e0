"""The values of options, apart from the modules that use them, which may be slow to import."""

MISSING = ("error", "drop", "median", "neighbors", "keep")
DECIMALS = ("point", "comma")
PERIODS = ("year", "season", "quarter", "month", "week", "day", "hour")
