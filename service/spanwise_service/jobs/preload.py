"""Imported by the fork server, so that each job's process starts with its kernels loaded."""

import gc

import spanwise

spanwise.warm_up(backwards=True)  # a worker begins at the other end
gc.freeze()  # or a collection would copy every page that the processes share
