"""The arguments that earn a status. Each either proves its claim or declines."""
