"""What serving and evaluation share. Nothing here imports torch."""
