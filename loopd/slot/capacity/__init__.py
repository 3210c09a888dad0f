"""How many slots a host can run.

`watch` takes `samples` of the host. `controller` chooses the number of slots, from the `needs` of one slot and the
`pace` of the ticks. `needs` also says whether a slot must wait for memory. `turns` gives a drive sole use of a GPU.
"""
