"""Pure decisions about one attempt: who drove, why it stalled, and how it ended."""
