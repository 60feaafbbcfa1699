"""Every way that a round can go, as arrays of nodes and edges. The solver works on this."""
