"""The private machinery under every algorithm: compilation, threads, blocks and working units."""
