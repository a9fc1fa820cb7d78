"""File formats: `readers/`, `writers/` and `config/`. The top level holds what they share."""
