"""The comparators that the papers measure against, fitted by scikit-learn."""
