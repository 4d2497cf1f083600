"""One router for each subject. They translate forms into use cases, and decide nothing."""
