"""Other hosts: Slurm jobs, and model servers that were started by hand."""
