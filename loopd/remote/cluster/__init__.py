"""Slots in Slurm jobs.

The daemon's side is `slot` (what the scheduler sees), `pool` (all the jobs), `job` (one of them), `nodes` and `slurm`.
The job's side is `host`. `link` joins the two.
"""
