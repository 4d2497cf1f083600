"""What every HTTP interface shares: who is calling, deadlines, errors and metrics."""
