from coimport.build.building import missing_for

__all__ = ["missing_for"]
