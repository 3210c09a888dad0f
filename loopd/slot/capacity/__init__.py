"""How many slots a host can run.

`watch` takes `samples` of the host, and the rest is pure. `controller` decides on the number of slots, from the `needs`
of one slot and the `pace` of their ticks. `admission` says whether a slot must wait for memory.
"""
