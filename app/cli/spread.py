from bedside.parallel import spread

__all__ = ["spread"]
