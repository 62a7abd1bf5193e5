"""Files in and out: tables, model folders, run folders and errors."""
