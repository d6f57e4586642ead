from tests.support.folder import folder

__all__ = ["folder"]
