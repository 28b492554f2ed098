"""The step, the optimizer, the mesh, checkpoints and the loop."""
