"""All checks before a run. The module `checks` starts no simulator, and the module `doctor` starts one."""
