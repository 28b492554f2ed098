"""Runs `rubert run` on Cloud TPUs or ssh hosts. Standard library only, so a bare checkout is enough."""
