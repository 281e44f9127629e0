"""The metrics: their definitions, and data prepared to be measured by them."""
