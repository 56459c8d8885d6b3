"""The working, as text, Markdown or LaTeX."""
