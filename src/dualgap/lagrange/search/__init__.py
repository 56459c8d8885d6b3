"""Two ways to find candidate points: by algebra, and numerically."""
