"""Runs the engine's functions as compiled code, or as plain Python for a small job.

A *kernel* is a compiled function that Python calls. A *helper* is a function that only kernels
call. Start with jit.py, which has the decorators for both.
"""
