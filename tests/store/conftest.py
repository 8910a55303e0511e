from tests.store.places import disk, moto, place

__all__ = ["disk", "moto", "place"]
