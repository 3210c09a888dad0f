"""A slot's model server: connecting to it, replaying a recording to it, and the reuse check."""
