"""The Hugging Face Hub: publishing a release to it, and fetching a fixed version from it."""
