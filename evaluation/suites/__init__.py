"""Query suites: making, running and scoring them."""
