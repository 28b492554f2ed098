from rubert_jax.cli import main

main()
