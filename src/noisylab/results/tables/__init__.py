"""A table as CSV, text, Markdown and LaTeX."""
