"""What `loopd report` says about a run, or about plain results files."""
