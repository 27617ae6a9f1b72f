"""One function per job, shared by the page, the command line and Python."""
