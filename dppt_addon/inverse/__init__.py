"""The inverse problem: one loss, the kinds of parameter, their solvers, and a schedule."""
