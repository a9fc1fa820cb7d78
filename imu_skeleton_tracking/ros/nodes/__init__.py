"""The node classes and their components. The executables are in the parent package."""
