"""From labelled tables to text, HTML, LaTeX, CSV and plots."""
