"""The run folder: what it holds, who may write to it, and whether it fits a config."""
