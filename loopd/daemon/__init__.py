"""The daemon: scheduler, slots, rendezvous, child processes, ports, preflight and control socket."""
