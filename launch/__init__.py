"""Runs `rubert run` on Cloud TPUs or ssh hosts. It loads no JAX, and needs only pydantic and PyYAML."""
