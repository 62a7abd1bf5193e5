"""What people see: terminal output, the web viewer and plots."""
