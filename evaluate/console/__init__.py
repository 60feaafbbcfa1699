"""What the commands share: flags, errors, tables and progress bars."""
