"""The DVC stages build datasets in a workspace, and record what they read and wrote."""
