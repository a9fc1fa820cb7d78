"""One self-contained HTML page on a tracked recording."""
