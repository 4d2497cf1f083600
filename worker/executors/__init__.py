"""The two ways to get a job to a runner."""
