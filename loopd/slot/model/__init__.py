"""A slot's model server: meeting it, replaying a recording to it, and the reuse check."""
