"""Run folders: their config and learning curve, and the `Recorder` that writes one."""
