"""The paper's tables and figure, from run folders."""
