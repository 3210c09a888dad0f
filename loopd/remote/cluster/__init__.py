"""Slots in Slurm jobs.

The daemon's side is `slot` (what the scheduler sees), `job_pool`, `job` and `slurm`. The job's side is `host`.
"""
