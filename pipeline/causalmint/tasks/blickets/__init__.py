"""The task is to tell from six trials which objects would light a blicket machine."""
