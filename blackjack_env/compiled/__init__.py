"""Support for compiled code: the JIT and its cache, threads and hashing."""
